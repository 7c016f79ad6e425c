#include "untracked.h"

#include "base/compiler.h"
#include "following.h"
#include "ledger/linux/folder.h"
#include "os/linux/syscall.h"
#include "os/os.h"
#include "program.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* Too much for the stack. */
struct paths {
    char folder[PATH_MAX], found[PATH_MAX], program[PATH_MAX];
};

/* False if there is no such program to run. */
static bool find_program(struct paths *paths, int folder, const char *name)
{
    long file =
        name[0] != '\0' ? NMT_SYSCALL(SYS_openat, folder, name, O_PATH | O_CLOEXEC) : folder;
    char link[NMT_DESCRIPTOR_PATH_BYTES];
    bool is_found =
        file >= 0 &&
        NMT_SYSCALL(SYS_faccessat, AT_FDCWD, nmt_descriptor_path(file, link), X_OK) == 0 &&
        NMT_SYSCALL(SYS_readlinkat, AT_FDCWD, link, paths->program, PATH_MAX - 1) > 0;
    if (file >= 0 && name[0] != '\0')
        NMT_SYSCALL(SYS_close, file);
    return is_found;
}

/* A daemon that has outlived the run must not bring its folder back. */
static int open_run_folder(struct paths *paths)
{
    if (NMT_SYSCALL(SYS_faccessat, AT_FDCWD, nmt_run_folder(), F_OK) == -ENOENT)
        return -1;
    int folder = nmt_folder_open(nmt_run_folder(), paths->folder);
    if (folder < 0 || nmt_run_folder_is_in_use(folder, nmt_run_folder_name(nmt_run_folder())))
        return folder;
    NMT_SYSCALL(SYS_close, folder);
    return -1;
}

/* Removes the note if name is NULL. */
static void set_note(uint32_t pid, int folder, const char *name, bool searches)
{
    struct paths *paths =
        nmt_run_folder() != NULL && nmt_os_has_tls() ? nmt_os_map(sizeof *paths) : NULL;
    if (paths == NULL)
        return;
    int run = open_run_folder(paths);
    if (run >= 0) {
        struct nmt_digits digits;
        char note[sizeof digits + sizeof NMT_UNTRACKED_SUFFIX];
        stpcpy(stpcpy(note, nmt_digits(pid, 10, &digits)), NMT_UNTRACKED_SUFFIX);
        if (name == NULL)
            NMT_SYSCALL(SYS_unlinkat, run, note, 0);
        else if (find_program(paths, folder,
                              searches ? nmt_program_find(name, paths->found) : name))
            NMT_SYSCALL(SYS_symlinkat, paths->program, run, note);
        NMT_SYSCALL(SYS_close, run);
    }
    nmt_os_unmap(paths, sizeof *paths);
}

void nmt_note_untracked(uint32_t pid, int folder, const char *name, bool searches)
{
    set_note(pid, folder, name, searches);
}

void nmt_withdraw_untracked(uint32_t pid)
{
    set_note(pid, AT_FDCWD, NULL, false);
}
