#include "resident/mappings.h"

#include "base/compiler.h"
#include "cli.h"
#include "report/files.h"

#include <fcntl.h>
#include <gelf.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char *after_field(char *at)
{
    at += strcspn(at, " ");
    return at + strspn(at, " ");
}

/* "START-END rwxp OFFSET DEVICE INODE    NAME" */
static void add_mapping(struct cli_mappings *mappings, char *line)
{
    struct cli_mapping mapping = {.start = strtoull(line, &line, 16)};
    mapping.end = strtoull(line + 1, NULL, 16);
    line = after_field(line);
    snprintf(mapping.permissions, sizeof mapping.permissions, "%.4s", line);
    line = after_field(line);
    mapping.file_offset = strtoull(line, NULL, 16);
    mapping.name = nmt_texts_intern(&mappings->names, after_field(after_field(after_field(line))));
    /* A mapping that changes while we read can be listed again. */
    while (mappings->all.count > 0 && mappings->all.at[mappings->all.count - 1].end > mapping.start)
        mappings->all.count--;
    if (mapping.name == NULL || !nmt_array_push(&mappings->all, mapping))
        cli_fail("not enough memory to list the mappings");
}

static void add_fact(struct cli_mapping *mapping, char *line)
{
    if (nmt_has_prefix(line, "Rss:")) {
        mapping->resident_bytes = strtoll(after_field(line), NULL, 10) * 1024;
    } else if (nmt_has_prefix(line, "Swap:")) {
        mapping->swapped_bytes = strtoll(after_field(line), NULL, 10) * 1024;
    } else if (nmt_has_prefix(line, "VmFlags:")) {
        mapping->no_reserve = strstr(line, " nr") != NULL;
        mapping->no_huge_pages = strstr(line, " nh") != NULL;
    }
}

void cli_mappings_read(struct cli_mappings *mappings, pid_t pid)
{
    *mappings = (struct cli_mappings){.pid = pid};
    FILE *smaps = fopen(NMT_PATH("/proc/%d/smaps", pid), "re");
    if (smaps == NULL)
        cli_fail("cannot read /proc/%d/smaps: %m", pid);
    mappings->pagemap = open(NMT_PATH("/proc/%d/pagemap", pid), O_RDONLY | O_CLOEXEC);
    if (mappings->pagemap < 0)
        cli_fail("cannot read /proc/%d/pagemap: %m", pid);
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, smaps) > 0;) {
        line[strcspn(line, "\n")] = '\0';
        if (line[strspn(line, "0123456789abcdef")] == '-')
            add_mapping(mappings, line);
        else if (mappings->all.count > 0)
            add_fact(&mappings->all.at[mappings->all.count - 1], line);
    }
    free(line);
    fclose(smaps);
    if (mappings->all.count == 0)
        cli_fail("process %d has no mappings: it is ending", pid);
}

void cli_mappings_free(struct cli_mappings *mappings)
{
    free(mappings->all.at);
    nmt_texts_free(&mappings->names);
    close(mappings->pagemap);
}

int64_t cli_present_bytes(const struct cli_mappings *mappings, uint64_t start, uint64_t end)
{
    enum { PRESENT_BIT = 63 };
    uint64_t entries[4096], page_bytes = (uint64_t)getpagesize(), present = 0;
    /* A page counts for the range that holds its first byte. */
    uint64_t page = NMT_ROUND_UP(start, page_bytes) / page_bytes;
    for (uint64_t limit = NMT_ROUND_UP(end, page_bytes) / page_bytes; page < limit;) {
        size_t wanted = NMT_MIN(limit - page, NMT_COUNT_OF(entries));
        ssize_t got = pread(mappings->pagemap, entries, wanted * sizeof *entries,
                            (off_t)(page * sizeof *entries));
        if (got < (ssize_t)sizeof *entries)
            break;
        for (size_t i = 0; i < (size_t)got / sizeof *entries; i++, page++)
            present += entries[i] >> PRESENT_BIT;
    }
    return (int64_t)(present * page_bytes);
}

uint64_t cli_bss_bytes(const struct cli_mappings *mappings, const struct cli_mapping *data)
{
    struct stat status;
    int fd = nmt_open_regular(NMT_PATH("/proc/%d/root%s", mappings->pid, data->name), &status);
    if (fd < 0)
        return 0;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    uint64_t page_bytes = (uint64_t)getpagesize(), bytes = 0;
    uint64_t end_offset = data->file_offset + (data->end - data->start);
    GElf_Phdr segment;
    for (int i = 0; elf != NULL && gelf_getphdr(elf, i, &segment) != NULL; i++) {
        if (segment.p_type == PT_LOAD && segment.p_memsz > segment.p_filesz &&
            NMT_ROUND_UP(segment.p_offset + segment.p_filesz, page_bytes) == end_offset)
            bytes = NMT_ROUND_UP(segment.p_offset + segment.p_memsz, page_bytes) - end_offset;
    }
    elf_end(elf);
    close(fd);
    return bytes;
}
