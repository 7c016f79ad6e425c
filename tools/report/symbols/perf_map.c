#include "report/symbols/perf_map.h"

#include "report/files.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_LINE_BYTES = 4096 };

FILE *nmt_perf_map_open(const struct nmt_process *process, struct nmt_loader loader)
{
    struct stat status;
    const char *root = nmt_loader_root(loader, (char[PATH_MAX]){0});
    int fd = nmt_open_regular(NMT_PATH("%s/tmp/perf-%u.map", root, process->pid), &status);
    if (fd < 0)
        fd = nmt_open_regular(NMT_PATH("/tmp/perf-%u.map", process->pid), &status);
    if (fd < 0)
        return NULL;
    /* File times are coarse. After an attach, the start of the process itself is not known. */
    bool stale = !(process->flags & NMT_LEDGER_ATTACHED) &&
                 nmt_timespec_ns(status.st_mtim) + NMT_NS_PER_SECOND < process->started_unix_ns;
    FILE *map = stale ? NULL : fdopen(fd, "r");
    if (map == NULL)
        close(fd);
    return map;
}

/* "START SIZE name", with the numbers in hexadecimal. */
static void apply_line(char *line, struct nmt_place *places, size_t count,
                       struct nmt_findings *findings)
{
    char *size, *name;
    uint64_t start = strtoull(line, &size, 16), bytes = strtoull(size, &name, 16);
    if (name == size || (*name != ' ' && *name != '\t'))
        return;
    name += strspn(name, " \t");
    name[strcspn(name, "\r\n")] = '\0';
    for (size_t i = nmt_first_place(places, count, start);
         i < count && places[i].address - start < bytes; i++)
        places[i].symbol = nmt_findings_text(findings, name);
}

void nmt_perf_map_find(FILE *map, struct nmt_place *places, size_t count,
                       struct nmt_findings *findings)
{
    char line[MAX_LINE_BYTES];
    for (bool at_start = true; fgets(line, sizeof line, map) != NULL;) {
        bool at_end = strchr(line, '\n') != NULL;
        if (at_start)
            apply_line(line, places, count, findings);
        at_start = at_end;
    }
}
