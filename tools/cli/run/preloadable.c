#include "run/preloadable.h"

#include "report/files.h"

#include <gelf.h>
#include <stdlib.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { MAX_INTERPRETERS = 4 };

struct program {
    bool is_elf, is_static;
    unsigned machine, class;
    char interpreter[256]; /* of a script */
    struct stat status;
};

static void inspect_elf(Elf *elf, struct program *program)
{
    GElf_Ehdr header;
    if (gelf_getehdr(elf, &header) == NULL)
        return;
    program->is_elf = program->is_static = true;
    program->machine = header.e_machine;
    program->class = header.e_ident[EI_CLASS];
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment) != NULL; i++)
        program->is_static &= segment.p_type != PT_INTERP;
}

static struct program inspect(const char *path)
{
    struct program program = {0};
    int fd = nmt_open_regular(path, &program.status);
    if (fd < 0)
        return program;
    char line[sizeof program.interpreter] = "";
    if (pread(fd, line, sizeof line - 1, 0) > 0 && nmt_has_prefix(line, "#!")) {
        const char *name = line + 2 + strspn(line + 2, " \t");
        memcpy(program.interpreter, name, strcspn(name, " \t\n"));
    }
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    inspect_elf(elf, &program);
    elf_end(elf);
    close(fd);
    /* The loader has no interpreter either, but runs the program that follows it. */
    program.is_static &= !nmt_has_prefix(basename(path), "ld-");
    return program;
}

static void find_in_path(const char *command, char path[PATH_MAX])
{
    nmt_format_path(path, "%s", command);
    const char *folders = getenv("PATH");
    for (const char *end; strchr(command, '/') == NULL && folders != NULL;
         folders = *end ? end + 1 : NULL) {
        end = strchrnul(folders, ':');
        nmt_format_path(path, "%.*s%s%s", (int)(end - folders), folders, end > folders ? "/" : "",
                        command);
        if (access(path, X_OK) == 0)
            return;
    }
}

static bool gains_privileges(const char *path, const struct stat *status)
{
    return ((status->st_mode & S_ISUID) && status->st_uid != getuid()) ||
           ((status->st_mode & S_ISGID) && status->st_gid != getgid()) ||
           (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0);
}

bool cli_is_preloadable(const char *command, const char *preload_path, struct nmt_error *reason)
{
    char path[PATH_MAX];
    find_in_path(command, path);
    struct program program = inspect(path), preload = inspect(preload_path);
    for (int i = 0; i < MAX_INTERPRETERS && program.interpreter[0] != '\0'; i++)
        program = inspect(nmt_format_path(path, "%s", program.interpreter));

    if (gains_privileges(path, &program.status))
        return nmt_fail(reason,
                        "%s gains privileges (setuid, setgid or capabilities), so the loader "
                        "will not preload nmt; run a copy without them",
                        path);
    if (program.is_static)
        return nmt_fail(reason,
                        "%s is statically linked, so nmt cannot be preloaded; link it "
                        "dynamically, or with libnmt",
                        path);
    if (program.is_elf && (program.machine != preload.machine || program.class != preload.class))
        return nmt_fail(
            reason, "%s is built for another CPU or word size, so nmt cannot be preloaded", path);
    return true;
}
