#include "granting.h"

#include "cli.h"
#include "ledger/linux/folder.h"
#include "ledger/linux/grant.h"
#include "ledger/linux/quota.h"
#include "report/files.h"
#include "report/ledger/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    SCARCE_BYTES = 512 << 10, /* of room for stacks */
    MOST_WAIT_MS = 2000,      /* well within the patience of a process that asks */
};

static int create_locked(const char *path, int64_t size_bytes)
{
    const int file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, NMT_LEDGER_MODE);
    if (file < 0 || (fchmod(file, NMT_LEDGER_MODE) == 0 && flock(file, LOCK_EX) == 0 &&
                     ftruncate(file, size_bytes) == 0))
        return file;
    unlink(path);
    close(file);
    return -1;
}

/* It lies outside a run's folder, which must be empty to be removed. */
static bool open_allowance(struct cli_granter *granter)
{
    if (granter->allowance < 0)
        granter->allowance = create_locked(NMT_PATH("%s/%" PRId64 NMT_ALLOWANCE_SUFFIX,
                                                    cli_own_folder(), nmt_clock_ns(CLOCK_REALTIME)),
                                           sizeof(struct nmt_allowance));
    return granter->allowance >= 0;
}

/* What is set aside is lost to others, used or not. So it is a third of the room that is left for
 * detail, or in a full folder a little for totals. Returns how much of it detail may take.
 *
 * The file is not mapped here, since a process could cut it short. */
static int64_t fill_allowance(const struct cli_granter *granter)
{
    struct nmt_allowance now = {0};
    (void)!pread(granter->allowance, &now, sizeof now, 0);
    int64_t left = nmt_allowance_left(&now);
    cli_quota_lock();
    nmt_quota_join(granter->folder);
    const int64_t room = nmt_quota_left(false) + left, detail_room = nmt_quota_left(true) + left;
    const int64_t least = NMT_MIN(NMT_MAX(room / 16, nmt_least_ledger_bytes()), room);
    const int64_t wanted = NMT_MIN(NMT_MAX(detail_room / 3, least), granter->most_bytes);
    if (wanted > left && nmt_quota_set_aside((uint64_t)(wanted - left)))
        left = wanted;
    const int64_t detail = NMT_MAX(NMT_MIN(left - left / 8, detail_room), 0);
    const uint64_t taken = (uint64_t)now.taken_bytes;
    now.limit_bytes = (int64_t)(taken + (uint64_t)left);
    now.detail_limit_bytes = (int64_t)(taken + (uint64_t)detail);
    (void)!pwrite(granter->allowance, &now, offsetof(struct nmt_allowance, taken_bytes), 0);
    cli_quota_unlock();
    return detail;
}

/* As a process does for itself, if it starts while the ledgers of ended ones fill the folder. */
static void await_room(const struct cli_granter *granter, int ledger)
{
    struct stat status;
    fchmod(ledger, NMT_MODE_WANTS_ROOM);
    for (int ms = 0; ms < MOST_WAIT_MS && fstat(ledger, &status) == 0 &&
                     (status.st_mode & ACCESSPERMS) == NMT_MODE_WANTS_ROOM;
         ms++) {
        if (poll(&(struct pollfd){.fd = granter->run_socket}, 1, 1) != 0)
            break;
    }
    fchmod(ledger, NMT_LEDGER_MODE);
}

bool cli_grant_ledger(struct cli_granter *granter, int socket, pid_t pid)
{
    struct nmt_proc_identity identity;
    if (!nmt_proc_identify(pid, &identity) || !open_allowance(granter))
        return false;
    const struct nmt_grant grant = {
        NMT_LEDGER_VERSION, NMT_MIN((uint64_t)granter->most_bytes, nmt_os_file_size_limit()),
        identity.pid_namespace, identity.start_ticks, nmt_sighting_of(pid)};
    const char *path = NMT_PATH("%s/%s", granter->folder, nmt_ledger_name(&identity).text);
    unlink(path); /* that of the program that called exec */
    const int locked = create_locked(path, (int64_t)grant.size_bytes);
    if (locked < 0)
        return false;
    if (fill_allowance(granter) < SCARCE_BYTES && granter->run_socket >= 0) {
        await_room(granter, locked);
        fill_allowance(granter);
    }
    const int mapped = open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    const bool is_sent =
        mapped >= 0 &&
        nmt_message_send(socket, &grant, sizeof grant, (int[]){locked, mapped, granter->allowance},
                         NMT_GRANT_FILES);
    if (!is_sent)
        unlink(path);
    if (mapped >= 0)
        close(mapped);
    close(locked);
    return is_sent;
}

void cli_granter_close(struct cli_granter *granter)
{
    if (granter->allowance >= 0)
        close(granter->allowance);
    granter->allowance = -1;
}
