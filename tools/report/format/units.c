#include "report/format/units.h"

#include "base/compiler.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

const char *const nmt_scale_names[NMT_SCALES] = {"auto", "B", "KB", "MB", "GB"};

static uint64_t magnitude(int64_t number)
{
    return number < 0 ? -(uint64_t)number : (uint64_t)number;
}

char *nmt_put_decimal(char *at, int64_t number)
{
    char digits[NMT_DECIMAL_BYTES];
    size_t count = 0;
    uint64_t rest = magnitude(number);
    do {
        digits[count++] = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest != 0);
    if (number < 0)
        *at++ = '-';
    while (count > 0)
        *at++ = digits[--count];
    return at;
}

struct nmt_figure nmt_bytes(int64_t bytes, enum nmt_scale scale)
{
    static const struct {
        const char *name;
        int decimals;
    } units[] = {{" B", 0}, {"KiB", 1}, {"MiB", 1}, {"GiB", 2}, {"TiB", 2}, {"PiB", 2}, {"EiB", 2}};

    size_t unit = scale != NMT_SCALE_AUTO ? scale - NMT_SCALE_B : 0;
    while (scale == NMT_SCALE_AUTO && magnitude(bytes) >> 10 * unit >= 1000)
        unit++;
    struct nmt_figure figure;
    if (unit == 0) /* exact, beyond a double's 53 bits too */
        stpcpy(nmt_put_decimal(figure.text, bytes), units[unit].name);
    else
        snprintf(figure.text, sizeof figure.text, "%.*f %s", units[unit].decimals,
                 (double)bytes / (double)(UINT64_C(1) << 10 * unit), units[unit].name);
    return figure;
}

struct nmt_figure nmt_count(int64_t count)
{
    char plain[NMT_DECIMAL_BYTES];
    const char *end = nmt_put_decimal(plain, count);
    struct nmt_figure figure;
    char *at = figure.text;
    for (const char *digit = plain; digit < end;) {
        *at++ = *digit++;
        if (digit < end && (end - digit) % 3 == 0 && digit[-1] != '-')
            *at++ = ',';
    }
    *at = '\0';
    return figure;
}

struct nmt_figure nmt_share(int64_t part, int64_t whole)
{
    struct nmt_figure figure = {""};
    if (part <= 0 || whole < part)
        return figure;
    double percent = 100.0 * (double)part / (double)whole;
    if (percent < 1)
        return (struct nmt_figure){"<1%"};
    int rounded = part == whole ? 100 : NMT_MIN((int)(percent + 0.5), 99);
    snprintf(figure.text, sizeof figure.text, "%d%%", rounded);
    return figure;
}

struct nmt_figure nmt_duration(int64_t ns)
{
    struct nmt_figure figure;
    int64_t ms = NMT_MAX(ns, 0) / 1000000, s = ms / 1000, min = s / 60, h = min / 60;
    if (s == 0)
        snprintf(figure.text, sizeof figure.text, "%d ms", (int)ms);
    else if (min == 0)
        snprintf(figure.text, sizeof figure.text, "%.1f s", (double)ms / 1000);
    else if (h == 0)
        snprintf(figure.text, sizeof figure.text, "%d min %d s", (int)min, (int)(s % 60));
    else if (h < 48)
        snprintf(figure.text, sizeof figure.text, "%d h %d min", (int)h, (int)(min % 60));
    else
        snprintf(figure.text, sizeof figure.text, "%d days %d h", (int)(h / 24), (int)(h % 24));
    return figure;
}

struct nmt_figure nmt_date(int64_t unix_ns)
{
    struct nmt_figure figure = {""};
    time_t seconds = unix_ns / 1000000000;
    struct tm parts;
    if (localtime_r(&seconds, &parts) != NULL)
        strftime(figure.text, sizeof figure.text, "%Y-%m-%d %H:%M:%S %Z", &parts);
    return figure;
}
