#include "run/preloadable.h"

#include "cli.h"

#include <fcntl.h>

struct nmt_program cli_inspect_program(const char *command, struct nmt_error *obstacle)
{
    static const char *const reasons[] = {
        [NMT_PROGRAM_STATIC] = "is statically linked, so nmt cannot be preloaded; link it "
                               "dynamically, or with libnmt",
        [NMT_PROGRAM_PRIVILEGED] = "gains privileges (setuid, setgid or capabilities), so the "
                                   "loader will not preload nmt; run a copy without them",
        [NMT_PROGRAM_OTHER_CPU] =
            "is built for another CPU or word size, so nmt cannot be preloaded",
        [NMT_PROGRAM_OTHER_LIBC] = "uses another C library, or an older glibc than this nmt was "
                                   "built for, so nmt cannot be preloaded",
    };
    char room[PATH_MAX];
    const char *path = nmt_program_find(command, room);
    struct nmt_program program;
    nmt_program_inspect(AT_FDCWD, path, &program);
    const char *reason = reasons[program.kind];
    if (program.libc == NMT_MUSL && cli_musl_preload_path() == NULL) {
        program.kind = NMT_PROGRAM_OTHER_LIBC;
        reason = CLI_NO_MUSL_SHIM;
    }
    if (program.kind != NMT_PROGRAM_PRELOADABLE)
        nmt_fail(obstacle, "%s %s", program.interpreter[0] != '\0' ? program.interpreter : path,
                 reason);
    return program;
}
