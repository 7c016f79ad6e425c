/* Option values and environment variables of arbitrary text. A value means the same in capitals and
 * between blanks, and one that is accepted lies within its bounds. */
#include "api/budgets.h"
#include "api/config.h"
#include "api/lifecycle.h"
#include "base/size.h"
#include "cli.h"
#include "stack.h"
#include "target.h"

#include <ctype.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define REFUSED UINT64_MAX

static jmp_buf on_refusal;
static unsigned warnings;

void cli_usage_error(const char *format, ...)
{
    (void)format;
    longjmp(on_refusal, 1);
}

void __wrap_nmt_os_warn(const char *const parts[]); /* NOLINT */
void __wrap_nmt_os_warn(const char *const parts[])  /* NOLINT */
{
    for (; *parts != NULL; parts++)
        warnings += strlen(*parts) > 0;
}

static uint64_t within(uint64_t value, uint64_t least, uint64_t most)
{
    if (value < least || value > most)
        abort();
    return value;
}

static uint64_t as_size(const char *text)
{
    uint64_t bytes;
    if (!nmt_parse_size(text, &bytes))
        return REFUSED;
    const char *number = nmt_past_blanks(text), *unit = strpbrk(number, "kKmMgGtT");
    if (unit != NULL && tolower(unit[-1]) == 'y') /* the t of "bytes" */
        unit = NULL;
    int bits =
        unit != NULL ? 10 * (1 + (int)strcspn("kmgt", (char[]){(char)tolower(*unit), 0})) : 0;
    uint64_t expected = (uint64_t)(strtold(number, NULL) * (long double)(UINT64_C(1) << bits));
    return within(bytes, expected - (expected > 0), expected + 1);
}

static uint64_t as_number(const char *text)
{
    if (setjmp(on_refusal) != 0)
        return REFUSED;
    return within(cli_parse_number("a number", text, 1, 512), 1, 512);
}

static uint64_t as_duration(const char *text)
{
    if (setjmp(on_refusal) != 0)
        return REFUSED;
    return within((uint64_t)cli_parse_duration_ns("a time", text), 1000000,
                  365 * UINT64_C(86400000000000));
}

static uint64_t as_settings(const char *text)
{
    static const char *const names[] = {"NMT_LEVEL", "NMT_DEPTH", "NMT_KEEP", "NMT_MEMORY"};
    char *entries[NMT_COUNT_OF(names) + 1] = {NULL}, **usual = environ;
    for (size_t i = 0; i < NMT_COUNT_OF(names); i++)
        if (asprintf(&entries[i], "%s=%s", names[i], text) < 0)
            abort();
    warnings = 0;
    environ = entries;
    struct nmt_config config = nmt_config_read();
    environ = usual;
    for (size_t i = 0; i < NMT_COUNT_OF(names); i++)
        free(entries[i]);
    return within(config.level, NMT_LEVEL_OFF, NMT_LEVEL_DETAIL) << 48 |
           within(config.depth, 1, NMT_MAX_DEPTH) << 32 | warnings << 1 | config.keeps_ledger;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static uint64_t (*const parsers[])(const char *) = {as_size, as_number, as_duration,
                                                        as_settings};
    char *text = strndup((const char *)data, size), *variant;
    if (!nmt_start() || asprintf(&variant, " %s\r\n", text) < 0)
        abort();
    for (char *letter = variant; *letter != '\0'; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    for (size_t i = 0; i < NMT_COUNT_OF(parsers); i++)
        if (parsers[i](text) != parsers[i](variant))
            abort();
    nmt_limits_apply(text);
    free(text);
    free(variant);
    return 0;
}
