/* Warns of each embedded allocator whose blocks are not all counted. The ledger tells of those that
 * had a plan. Any other shows only in the process's files, so the reader looks there. */
#include "report/files.h"
#include "report/ledger/reading.h"
#include "report/symbols/allocators.h"

#include <stdio.h>
#include <unistd.h>

enum { REMEMBERED_FILES = 128, MOST_FILES = 4096 };

struct finding {
    uint64_t file; /* a hash of its identity */
    uint64_t key;
    unsigned families;
    bool is_shared;
};

/* A recording of a build reads the same few files for thousands of processes. */
static struct finding examine(const char *path)
{
    static _Thread_local struct finding remembered[REMEMBERED_FILES];
    struct stat status;
    int fd = nmt_open_regular(path, &status);
    if (fd < 0)
        return (struct finding){0};
    const uint64_t file = nmt_hash_word(nmt_hash_word(status.st_dev, status.st_ino),
                                        (uint64_t)nmt_timespec_ns(status.st_mtim));
    struct finding *finding = &remembered[file % REMEMBERED_FILES];
    if (finding->file != file) {
        elf_version(EV_CURRENT);
        Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
        const unsigned families = nmt_elf_families(elf);
        *finding = (struct finding){file, nmt_elf_key(elf), families,
                                    families != 0 && nmt_elf_is_shared_allocator(elf)};
        elf_end(elf);
    }
    close(fd);
    return *finding;
}

static const char *next_line(const char *line)
{
    const char *end = strchrnul(line, '\n');
    return end + (*end != '\0');
}

static bool had_plan(const char *lines, uint64_t key)
{
    for (const char *line = lines; *line != '\0'; line = next_line(line))
        if (strtoull(line, NULL, 10) == key)
            return true;
    return false;
}

static void check_file(struct nmt_reading *reading, const char *path, const char *name)
{
    const struct nmt_process *process = &reading->snapshot->process;
    const struct finding found = examine(path);
    if (found.families == 0 || (found.is_shared && strcmp(name, process->executable) != 0) ||
        had_plan(nmt_reading_text(reading, reading->header.embedded_allocators), found.key))
        return;
    nmt_snapshot_warn(reading->snapshot,
                      "The %s in %s is not counted: nmt follows an embedded allocator only on "
                      "x86-64, in the very program that `nmt run` starts, and in what is loaded at "
                      "an `nmt attach`. Start the program that way, or run `nmt attach` on it now.",
                      nmt_family_names[__builtin_ctz(found.families)], basename(name));
}

static void check_mapped_files(struct nmt_reading *reading, pid_t pid)
{
    FILE *maps = fopen(NMT_PATH("/proc/%d/maps", pid), "re");
    char line[PATH_MAX + 128], mode[5];
    while (maps != NULL && fgets(line, sizeof line, maps) != NULL) {
        *strchrnul(line, '\n') = '\0';
        const char *path = strchr(line, '/');
        if (path != NULL && sscanf(line, "%*s %4s", mode) == 1 && strchr(mode, 'x') != NULL)
            check_file(reading, NMT_PATH("/proc/%d/root%s", pid, path), path);
    }
    if (maps != NULL)
        fclose(maps);
}

void nmt_read_embedded_allocators(struct nmt_reading *reading)
{
    const char *lines = nmt_reading_text(reading, reading->header.embedded_allocators);
    for (const char *line = lines; *line != '\0'; line = next_line(line)) {
        const char *sentence = line + strcspn(line, " \n");
        if (*sentence++ == ' ')
            nmt_snapshot_warn(reading->snapshot, "%.*s", (int)strcspn(sentence, "\n"), sentence);
    }
    /* A program that only links libnmt does not expect its allocator to be seen. */
    if (!(reading->header.flags & (NMT_LEDGER_PRELOADED | NMT_LEDGER_ATTACHED)))
        return;
    const char *executable = reading->snapshot->process.executable;
    const pid_t pid = reading->request->live_pid;
    check_file(reading, pid != 0 ? NMT_PATH("/proc/%d/exe", pid) : executable, executable);
    if (!reading->snapshot->has_detail) /* a summary must stay quick */
        return;
    if (pid != 0)
        return check_mapped_files(reading, pid);
    for (size_t i = 0; i < NMT_MIN(reading->modules.count, MOST_FILES); i++) {
        const char *path = nmt_reading_text(reading, reading->modules.at[i].path);
        if (reading->modules.at[i].kind != 0)
            check_file(reading, path, path);
    }
}
