#include "base/compiler.h"
#include "cli.h"
#include "report/files.h"
#include "tools/preload/program.h"

#include <gelf.h>
#include <unistd.h>

enum { OLDEST_GLIBC_MINOR = 28 };

const char *cli_library_path(char path[PATH_MAX], const char *name)
{
    char self[PATH_MAX];
    if (realpath("/proc/self/exe", self) == NULL)
        cli_fail("cannot find nmt's own files: /proc/self/exe: %m");
    const char *wanted = NMT_PATH("%.*s../lib/%s", (int)(basename(self) - self), self, name);
    if (realpath(wanted, path) == NULL)
        cli_fail("cannot find %s: %m", wanted);
    return path;
}

const char *cli_preload_path(void)
{
    static char path[PATH_MAX];
    return cli_library_path(path, "libnmt-preload.so");
}

const char *cli_musl_preload_path(void)
{
    static char path[PATH_MAX];
    const char *own = cli_preload_path(), *name = basename(own);
    nmt_format_path(path, "%.*s" NMT_MUSL_FOLDER "%s", (int)(name - own), own, name);
    return access(path, R_OK) == 0 ? path : NULL;
}

/* The versions that a module needs are among the names of its dynamic symbols. */
static int newest_glibc_in(Elf *elf)
{
    const char prefix[] = "GLIBC_2.";
    long newest = OLDEST_GLIBC_MINOR;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section)) != NULL;) {
        if (gelf_getshdr(section, &header) == NULL || header.sh_type != SHT_GNU_verneed)
            continue;
        const char *name;
        for (size_t at = 0; (name = elf_strptr(elf, header.sh_link, at)); at += strlen(name) + 1)
            if (strncmp(name, prefix, strlen(prefix)) == 0)
                newest = NMT_MAX(newest, strtol(name + strlen(prefix), NULL, 10));
    }
    return (int)newest;
}

int nmt_shim_glibc_minor(void)
{
    static int minor;
    if (minor != 0)
        return minor;
    const int file = nmt_open_regular(cli_preload_path(), &(struct stat){0});
    if (file < 0)
        cli_fail("cannot read %s: %m", cli_preload_path());
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(file, ELF_C_READ_MMAP, NULL);
    minor = newest_glibc_in(elf);
    elf_end(elf);
    close(file);
    return minor;
}
