/* The entry points of libnmt.a. Calls into an archive cannot be interposed, so it holds the tracker
 * under other names, and each entry point is a jump to the keeper's. */
#define NMT_STRONG_LIBC

#include "api/library/linux/copy.h"
#include "os/linux/dynamic.h"
#include "os/linux/libc.h"

#include "entry_list.h"

#include <dlfcn.h>
#include <errno.h>

/* The tracker's own references are weak, and would not bring these into a static link. */
static const void *const needed[] __attribute__((used)) = {NMT_WEAKLY_USED};

const struct nmt_copy nmt_this_copy = {NMT_RANK_ARCHIVE, nmt_own_entries};

/* Copies of the archive share their thread-local variables, so only one of them may ever run, even
 * if they cannot see each other's notes. They share this too: see cmake/make_archive.sh. */
__attribute__((visibility("default"))) const struct nmt_copy *_Atomic nmt_keeper;

static void join_keeper(void);

/* The first target serves a call that comes before the constructor. */
#define DEFINE(name)                                                                               \
    __attribute__((visibility("default"))) nmt_any_function name;                                  \
    static nmt_any_function name##_early;                                                          \
    NMT_JUMP(name, name##_early)                                                                   \
    static uintptr_t name##_early(NMT_ANY_PARAMETERS)                                              \
    {                                                                                              \
        join_keeper();                                                                             \
        return nmt_load(&name##_target)(NMT_ANY_ARGUMENTS);                                        \
    }
NMT_ENTRY_LIST(DEFINE)

static NMT_COLD void join_keeper(void)
{
    if (atomic_load(&nmt_keeper) == NULL)
        atomic_compare_exchange_strong(&nmt_keeper, &(const struct nmt_copy *){NULL},
                                       nmt_keeper_find());
    const struct nmt_copy *keeper = atomic_load(&nmt_keeper);
#define JOIN(name) nmt_store(&name##_target, nmt_copy_function(keeper, #name));
    NMT_ENTRY_LIST(JOIN)
}

/* Other copies jump into the keeper, and threads call it as they end. */
static void stay_loaded(void)
{
    const struct link_map *own = nmt_link_map_at(&nmt_this_copy);
    if (own == NULL || nmt_module_name(own)[0] == '\0')
        return; /* the executable */
    /* Looked up, since the linker warns of every static program that names it. */
    __typeof__(dlopen) *open_module = dlsym(RTLD_DEFAULT, "dlopen");
    if (open_module != NULL)
        open_module(own->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

/* All this is done at load time, so that a first call may come from a signal handler. */
__attribute__((constructor(101))) static void arrive(void)
{
    int saved_errno = errno;
    join_keeper();
    if (atomic_load(&nmt_keeper) == &nmt_this_copy)
        stay_loaded();
    errno = saved_errno;
}
