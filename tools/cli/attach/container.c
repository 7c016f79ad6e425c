#include "attach/container.h"

#include "base/compiler.h"
#include "granting.h"
#include "os/linux/constants.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

/* So much is set aside for each attachment. */
enum { MOST_LEDGER_BYTES = 128 << 20 };

static bool is_same_file(const char *path, const char *other_path)
{
    struct stat status, other;
    return stat(path, &status) == 0 && stat(other_path, &other) == 0 &&
           status.st_dev == other.st_dev && status.st_ino == other.st_ino;
}

/* Stores the flags of its mount there. */
static bool shares(pid_t tid, const char *path, struct statvfs *mount)
{
    const int found = nmt_find_under(NMT_PATH("/proc/%d/root", tid), path);
    if (found < 0)
        return false;
    const bool is_shared =
        is_same_file(path, NMT_PATH("/proc/self/fd/%d", found)) && fstatvfs(found, mount) == 0;
    close(found);
    return is_shared;
}

bool container_shares_file(pid_t tid, const char *path)
{
    return shares(tid, path, &(struct statvfs){0});
}

bool container_shares_folder(pid_t tid, const char *path)
{
    struct statvfs mount;
    return shares(tid, path, &mount) && (mount.f_flag & ST_RDONLY) == 0 &&
           is_same_file("/proc/self/ns/user", NMT_PATH("/proc/%d/ns/user", tid));
}

/* Without the debug information, which a report takes from the file itself. */
static size_t loaded_bytes(const char *image)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)image;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)(image + header->e_phoff);
    size_t bytes = 0;
    for (size_t i = 0; i < header->e_phnum; i++)
        bytes = NMT_MAX(bytes, segments[i].p_offset + segments[i].p_filesz);
    return bytes;
}

/* The header comes last, so the loader rejects a copy that we did not finish. */
static void copy_shim(const char *path, const char *copy_path)
{
    struct stat status;
    const int file = nmt_open_regular(path, &status), copy = open(copy_path, O_WRONLY | O_CLOEXEC);
    char *image = file >= 0 ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0)
                            : MAP_FAILED;
    if (image != MAP_FAILED) {
        Elf64_Ehdr header = *(const Elf64_Ehdr *)image;
        header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
        const size_t rest = loaded_bytes(image) - sizeof header;
        if (pwrite(copy, image + sizeof header, rest, sizeof header) == (ssize_t)rest)
            (void)!pwrite(copy, &header, sizeof header, 0);
        munmap(image, (size_t)status.st_size);
    }
    if (file >= 0)
        close(file);
    if (copy >= 0)
        close(copy);
}

/* Where the call has that path, if it opens it; otherwise 0. */
static uint64_t opened_path(const struct nmt_borrowed *thread, const struct nmt_system_call *call,
                            const char *path)
{
    char opened[PATH_MAX];
    const size_t bytes = strlen(path) + 1;
    const uint64_t address = call->arguments[call->number == SYS_openat];
    return (call->number == SYS_openat || call->number == SYS_open) &&
                   nmt_borrow_read(thread, address, opened, bytes) &&
                   memcmp(opened, path, bytes) == 0
               ? address
               : 0;
}

void container_supply_shim(struct nmt_borrowed *thread, struct nmt_system_call *call, void *context)
{
    struct container_delivery *delivery = context;
    const char *path = delivery->path;
    const uint64_t address = call->has_returned ? 0 : opened_path(thread, call, path);
    if (address != 0) {
        delivery->is_replacing = true;
        memcpy(delivery->arguments, call->arguments, sizeof delivery->arguments);
        call->number = SYS_memfd_create;
        call->arguments[0] = address + (uint64_t)(basename(path) - path);
        call->arguments[1] = MFD_CLOEXEC;
    } else if (call->has_returned && delivery->is_replacing) {
        delivery->is_replacing = false;
        memcpy(call->arguments, delivery->arguments, sizeof delivery->arguments);
        if (call->result >= 0)
            copy_shim(path, NMT_PATH("/proc/%d/fd/%ld", nmt_borrow_tid(thread), call->result));
    }
}

void container_supply_ledger(struct nmt_borrowed *thread, struct nmt_system_call *call,
                             void *context)
{
    const struct container_delivery *delivery = context;
    int ends[2];
    if (call->number != SYS_socketpair || !call->has_returned || call->result != 0 ||
        !nmt_borrow_read(thread, call->arguments[3], ends, sizeof ends))
        return;
    const int process = (int)syscall(SYS_pidfd_open, delivery->pid, 0);
    if (process < 0)
        return;
    const int socket = (int)syscall(SYS_pidfd_getfd, process, ends[1], 0);
    if (socket >= 0) {
        struct cli_granter granter = {delivery->path, MOST_LEDGER_BYTES, -1, -1};
        cli_grant_ledger(&granter, socket, delivery->pid);
        cli_granter_close(&granter);
        close(socket);
    }
    close(process);
}
