/* mlockall() counts every mapping of the process against RLIMIT_MEMLOCK, which is often just 8 MiB.
 * Where there is such a limit, nmt's memory stays unlocked, so that the host has all of it. */
#include "memory_lock.h"

#include "api/lifecycle.h"
#include "lookup.h"
#include "os/linux/memory.h"
#include "os/linux/syscall.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum action { MEASURE, LOCK_HOSTS, UNLOCK_OURS };

struct sweep {
    enum action action;
    int flags;
    uint64_t host_bytes;
    struct nmt_range shim;
};

static void visit_part(struct sweep *sweep, uintptr_t start, uintptr_t end, bool is_ours)
{
    if (start >= end)
        return;
    sweep->host_bytes += is_ours ? 0 : end - start;
    if (sweep->action == UNLOCK_OURS && is_ours)
        NMT_SYSCALL(SYS_munlock, start, end - start);
    /* For pages with no access this reports a failure, but locks them as mlockall() would. */
    if (sweep->action == LOCK_HOSTS && !is_ours)
        NMT_SYSCALL(SYS_mlock2, start, end - start, sweep->flags & MCL_ONFAULT ? MLOCK_ONFAULT : 0);
}

/* Before glibc 2.34 the shim brings libpthread and libdl, which may have 2 MiB between their
 * segments. Nobody gains from a lock on such a gap, whoever loaded the library. */
static bool is_gap_in_library(struct nmt_range inaccessible)
{
    const struct link_map *map = nmt_link_map_at((const void *)inaccessible.start);
    return map != NULL && inaccessible.start >= nmt_code_of(map).end &&
           inaccessible.end <= (uintptr_t)map->l_ld;
}

/* The shim's data may be one mapping with a neighbour's. */
static bool visit_mapping(void *context, struct nmt_range each, bool is_accessible)
{
    struct sweep *sweep = context;
    const struct nmt_range zone = nmt_zone_in_use(), shim = sweep->shim;
    if ((intptr_t)each.start < 0)
        return false; /* the kernel's own */
    bool is_ours = (each.start >= zone.start && each.end <= zone.end) ||
                   (!is_accessible && is_gap_in_library(each));
    visit_part(sweep, each.start, NMT_MIN(each.end, shim.start), is_ours);
    visit_part(sweep, NMT_MAX(each.start, shim.start), NMT_MIN(each.end, shim.end), true);
    visit_part(sweep, NMT_MAX(each.start, shim.end), each.end, is_ours);
    return true;
}

static bool sweep_mappings(struct sweep *sweep)
{
    struct nmt_os_module shim;
    if (!nmt_os_find_module((uintptr_t)nmt_shim_module()->l_ld, &shim))
        return false;
    sweep->shim = (struct nmt_range){shim.start, NMT_ROUND_UP(shim.end, nmt_os_page_bytes())};
    return nmt_os_visit_mappings(visit_mapping, sweep);
}

int nmt_lock_all(int flags)
{
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY};
    NMT_SYSCALL(SYS_prlimit64, 0, RLIMIT_MEMLOCK, NULL, &limit);
    /* A fresh child maps its ledger before that would be locked. */
    if (limit.rlim_cur == RLIM_INFINITY || !nmt_start())
        return NMT_NEXT(mlockall)(flags);
    nmt_zone_avoid_locks();
    int saved_errno = errno;
    if (NMT_NEXT(mlockall)(flags) == 0) {
        sweep_mappings(&(struct sweep){.action = UNLOCK_OURS});
        return 0;
    }
    struct sweep measure = {.action = MEASURE};
    if (errno != ENOMEM || !sweep_mappings(&measure) || measure.host_bytes > limit.rlim_cur)
        return -1;
    sweep_mappings(&(struct sweep){.action = LOCK_HOSTS, .flags = flags});
    errno = saved_errno;
    return flags & MCL_FUTURE ? NMT_NEXT(mlockall)(flags & ~MCL_CURRENT) : 0;
}

NMT_HOOK int mlockall(int flags)
{
    return nmt_lock_all(flags);
}
