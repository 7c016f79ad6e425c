#include "saving.h"

#include "base/compiler.h"
#include "report/files.h"

#include <ctype.h>
#include <stdio.h>

const char *cli_default_recording(const char *program, uint32_t pid)
{
    static char name[NAME_MAX];
    const char *base = basename(program);
    base += strspn(base, "-.");
    snprintf(name, sizeof name, "%.100s.%u.nmt", base[0] != '\0' ? base : "process", pid);
    for (char *c = name; *c != '\0'; c++) {
        if (!isalnum((unsigned char)*c) && strchr("+-.", *c) == NULL)
            *c = '_';
    }
    return name;
}

struct nmt_timeline *cli_start_timeline(const char *interval)
{
    if (interval == NULL)
        return NULL;
    struct nmt_timeline *timeline = nmt_timeline_new(cli_parse_duration_ns("--interval", interval));
    if (timeline == NULL)
        cli_fail("not enough memory");
    return timeline;
}

int64_t cli_next_sample_ns(const struct nmt_timeline *timeline, int64_t began_ns)
{
    int64_t took_ns = nmt_clock_ns(CLOCK_MONOTONIC) - began_ns;
    /* However short the interval, sampling takes at most half of one CPU. */
    return began_ns + NMT_MAX(nmt_timeline_interval_ns(timeline), 2 * took_ns);
}
