#include "granting.h"

#include "ledger/linux/folder.h"
#include "ledger/linux/grant.h"
#include "report/files.h"
#include "report/ledger/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* The process cannot follow what the other ledgers take, so it gets a small part of what is free.
 * Only pages that it writes take storage. */
static uint64_t room_in(const char *folder)
{
    enum { PARTS = 16, MOST_BYTES = 1 << 30 };
    struct statvfs system;
    const uint64_t room = statvfs(folder, &system) == 0 && system.f_blocks != 0
                              ? system.f_bavail * system.f_bsize / PARTS
                              : MOST_BYTES;
    return NMT_MIN(NMT_MIN(room, MOST_BYTES), nmt_os_file_size_limit());
}

bool cli_grant_ledger(int socket, pid_t pid, const char *folder)
{
    struct nmt_proc_identity identity;
    if (!nmt_proc_identify(pid, &identity))
        return false;
    const struct nmt_grant grant = {NMT_LEDGER_VERSION, room_in(folder), identity.pid_namespace,
                                    identity.start_ticks, nmt_sighting_of(pid)};
    const char *path = NMT_PATH("%s/%s", folder, nmt_ledger_name(&identity).text);
    unlink(path); /* that of the program that called exec */
    const int locked = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, NMT_LEDGER_MODE);
    if (locked < 0)
        return false;
    const bool is_made = fchmod(locked, NMT_LEDGER_MODE) == 0 && flock(locked, LOCK_EX) == 0 &&
                         ftruncate(locked, (off_t)grant.size_bytes) == 0;
    const int mapped = is_made ? open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC) : -1;
    const bool is_sent = mapped >= 0 && nmt_message_send(socket, &grant, sizeof grant,
                                                         (int[]){locked, mapped}, NMT_GRANT_FILES);
    if (!is_sent)
        unlink(path);
    if (mapped >= 0)
        close(mapped);
    close(locked);
    return is_sent;
}
