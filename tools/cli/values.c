/* Option values, as people type them. */
#include "api/config.h"
#include "base/compiler.h"
#include "base/size.h"
#include "cli.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *const cli_level_names[] = {NMT_LEVEL_NAMES};

uint64_t cli_parse_number(const char *what, const char *text, uint64_t min, uint64_t max)
{
    char *end;
    errno = 0;
    uint64_t number = strtoull(text, &end, 10);
    if (errno != 0 || end == text || end[strspn(end, " \t\r\n")] != '\0' ||
        strchr(text, '-') != NULL || number < min || number > max)
        cli_usage_error("%s must be a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'", what,
                        min, max, text);
    return number;
}

nmt_process_id cli_parse_process(const char *text)
{
    const nmt_process_id id = text != NULL ? nmt_id_parse(text) : 0;
    if (text != NULL && id == 0)
        cli_usage_error(
            "--process must be a PID as a report lists it, such as 4242 or 1@3fa9c2, not '%s'",
            text);
    return id;
}

int64_t cli_parse_duration_ns(const char *what, const char *text)
{
    static const struct {
        const char *name;
        double ns;
    } units[] = {{"", 1e9},   {"ms", 1e6},   {"s", 1e9},    {"sec", 1e9},
                 {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}, {"d", 86400e9}};
    char *end, unit[8] = "", extra;
    double number = strtod(text, &end);
    if (sscanf(end, "%7s %c", unit, &extra) < 2) {
        for (size_t i = 0; i < NMT_COUNT_OF(units); i++) {
            double ns = number * units[i].ns;
            if (strcasecmp(unit, units[i].name) == 0 && ns >= 1e6 && ns <= 365 * 86400e9)
                return (int64_t)ns;
        }
    }
    cli_usage_error("%s must be a time from 1ms to 365d, such as 500ms, 10s or 5m, not '%s'", what,
                    text);
}

int64_t cli_parse_size(const char *what, const char *text)
{
    uint64_t bytes;
    if (!nmt_parse_size(text, &bytes) || bytes > INT64_MAX)
        cli_usage_error("%s must be a size, such as 4096, 64M or 1.5 GiB, not '%s'", what, text);
    return (int64_t)bytes;
}
