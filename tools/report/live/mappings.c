#include "report/live/mappings.h"

#include "report/files.h"
#include "report/proc.h"

#include <errno.h>
#include <stdio.h>

static char *after_field(char *at)
{
    at += strcspn(at, " ");
    return at + strspn(at, " ");
}

/* "START-END rwxp OFFSET DEVICE INODE    NAME". False if there is no memory. */
static bool add_mapping(struct nmt_mappings *mappings, char *line)
{
    struct nmt_mapping mapping = {.start = strtoull(line, &line, 16)};
    mapping.end = strtoull(line + 1, NULL, 16);
    line = after_field(line);
    snprintf(mapping.permissions, sizeof mapping.permissions, "%.4s", line);
    line = after_field(line);
    mapping.file_offset = strtoull(line, NULL, 16);
    mapping.device = strtoull(after_field(line), &line, 16) << 32;
    mapping.device |= strtoull(line + (*line == ':'), NULL, 16);
    line = after_field(line);
    mapping.inode = strtoull(line, NULL, 10);
    mapping.name = nmt_texts_intern(&mappings->names, after_field(line));
    /* A mapping that changes while we read can be listed again. */
    while (mappings->all.count > 0 && mappings->all.at[mappings->all.count - 1].end > mapping.start)
        mappings->all.count--;
    return mapping.name != NULL && nmt_array_push(&mappings->all, mapping);
}

static void add_fact(struct nmt_mapping *mapping, char *line)
{
    const int64_t bytes = strtoll(after_field(line), NULL, 10) * 1024;
    if (nmt_has_prefix(line, "Rss:")) {
        mapping->resident_bytes = bytes;
    } else if (nmt_has_prefix(line, "Pss:")) {
        mapping->proportional_bytes = bytes;
    } else if (nmt_has_prefix(line, "SwapPss:")) {
        mapping->proportional_swapped_bytes = bytes;
    } else if (nmt_has_prefix(line, "Anonymous:")) {
        mapping->anonymous_bytes = bytes;
    } else if (nmt_has_prefix(line, "Swap:")) {
        mapping->swapped_bytes = bytes;
    } else if (nmt_has_prefix(line, "Shared_Clean:") || nmt_has_prefix(line, "Shared_Dirty:")) {
        mapping->shared_bytes += bytes;
    } else if (nmt_has_prefix(line, "Shared_Hugetlb:") ||
               nmt_has_prefix(line, "Private_Hugetlb:")) {
        mapping->hugetlb_bytes += bytes;
    } else if (nmt_has_prefix(line, "VmFlags:")) {
        mapping->no_reserve = strstr(line, " nr") != NULL;
        mapping->no_huge_pages = strstr(line, " nh") != NULL;
        mapping->is_dropped_by_fork = strstr(line, " dc") != NULL || strstr(line, " wf") != NULL;
        mapping->shares_writes = strstr(line, " sh") != NULL;
        mapping->is_device = strstr(line, " io") != NULL || strstr(line, " pf") != NULL;
        mapping->has_userfaults = strstr(line, " um") != NULL || strstr(line, " uw") != NULL ||
                                  strstr(line, " ui") != NULL;
    }
}

bool nmt_mappings_read(struct nmt_mappings *mappings, pid_t live_thread,
                       enum nmt_mappings_depth depth)
{
    *mappings = (struct nmt_mappings){.live_thread = live_thread, .depth = depth};
    FILE *file = fopen(
        NMT_PATH("/proc/%d/%s", live_thread, depth == NMT_MAPPINGS_MEASURED ? "smaps" : "maps"),
        "re");
    if (file == NULL)
        return false;
    bool has_room = true;
    char *line = NULL;
    for (size_t capacity = 0; has_room && getline(&line, &capacity, file) > 0;) {
        line[strcspn(line, "\n")] = '\0';
        if (line[strspn(line, "0123456789abcdef")] == '-')
            has_room = add_mapping(mappings, line);
        else if (mappings->all.count > 0)
            add_fact(&mappings->all.at[mappings->all.count - 1], line);
    }
    free(line);
    fclose(file);
    errno = has_room ? ESRCH : ENOMEM; /* a process that is ending has no mappings */
    return has_room && mappings->all.count > 0;
}

void nmt_mappings_restore_fractions(struct nmt_mappings *mappings)
{
    int64_t missing = nmt_proc_proportional_bytes(mappings->live_thread), rounded = 0;
    NMT_EACH (mapping, mappings->all) {
        missing -= mapping->proportional_bytes;
        rounded += mapping->shared_bytes > 0;
    }
    if (missing < 0 || missing > rounded * 1024) /* the process has changed in between */
        missing = rounded * 512;
    NMT_EACH (mapping, mappings->all) {
        const int64_t part = mapping->shared_bytes > 0 && rounded > 0 ? missing / rounded-- : 0;
        mapping->proportional_bytes += part;
        missing -= part;
    }
}

void nmt_mappings_free(struct nmt_mappings *mappings)
{
    free(mappings->all.at);
    nmt_texts_free(&mappings->names);
}
