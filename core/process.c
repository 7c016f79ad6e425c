#include "process.h"

#include "backend/backend.h"
#include "category.h"
#include "config.h"

#include "ledger/folder.h"
#include "ledger/mirror.h"
#include "os/hash.h"
#include "region/region.h"
#include "shard.h"

#include <nmt/process.h>

#include <string.h>

enum gate_state { STOPPED, STARTING, RUNNING, FAILED };

__attribute__((weak)) bool nmt_is_preloaded;

static struct nmt_gate no_gate = {.stamp = NMT_FIRST_STAMP - 1};
struct nmt_gate *_Atomic nmt_gate = &no_gate;

/* Unlike the gate, a child inherits these. */
static struct nmt_config config;
static enum gate_state first_start; /* a child of a half-started parent gives up */
static bool sees_forks;
static uint32_t fork_count;
static _Atomic uint32_t detours;
static _Atomic enum gate_state publishing;

static void identify(void)
{
    struct nmt_ledger_header *header = nmt_header();
    struct nmt_os_identity identity = nmt_os_identity();
    header->pid = identity.pid;
    header->parent_pid = identity.parent_pid;
    header->pid_namespace = identity.pid_namespace;
    header->start_ticks = identity.start_ticks;
    nmt_store(&header->started_unix_ns, nmt_os_unix_ns());
}

static void describe_program(void)
{
    static char text[4096]; /* too much for a hook's stack */
    nmt_header()->executable = nmt_text_add(text, nmt_os_module_path("", text, sizeof text));

    size_t length = 0;
    for (char *const *argument = nmt_os_arguments(); *argument != NULL; argument++) {
        if (length > 0 && length < sizeof text)
            text[length++] = ' ';
        size_t part = strnlen(*argument, sizeof text - length);
        memcpy(text + length, *argument, part);
        length += part;
    }
    nmt_header()->command = nmt_text_add(text, length);
}

static bool publish(void)
{
    enum { TIDY_ONE_IN = 16 };
    enum gate_state state = STOPPED;
    if (!atomic_compare_exchange_strong(&publishing, &state, STARTING))
        return state != FAILED;
    /* A child that could not tell that it is one would write to its parent's file. */
    bool tidies = nmt_mix(nmt_os_unix_ns()) % TIDY_ONE_IN == 0;
    bool is_open = sees_forks && nmt_mirror_open(config.folder, tidies ? nmt_folder_prune : NULL);
    atomic_store(&publishing, is_open ? RUNNING : FAILED);
    return is_open;
}

static bool start_first(void)
{
    if (!nmt_tables_start())
        return false;
    config = nmt_config_read();
    identify();
    describe_program();
    nmt_store(&nmt_header()->level, config.level);
    nmt_store(&nmt_header()->depth, config.depth);
    if (nmt_is_preloaded)
        nmt_note_flag(NMT_LEDGER_PRELOADED);
    nmt_categories_start();
    nmt_shards_start();
    nmt_backend_start(config.guards);
    if (config.publishes)
        publish();
    return true;
}

static void start_child(void)
{
    bool parent_published = atomic_exchange(&publishing, STOPPED) != STOPPED;
    nmt_mirror_abandon();
    fork_count++;
    identify();
    nmt_note_flag(NMT_LEDGER_FORKED);
    atomic_fetch_and(&nmt_header()->flags, ~(uint32_t)NMT_LEDGER_EXITED);
    nmt_shards_after_fork();
    nmt_regions_after_fork();
    nmt_backend_after_fork();
    if (!config.follows_forks)
        nmt_store(&nmt_header()->level, NMT_LEVEL_OFF);
    else if (parent_published)
        publish();
}

static void open_gate(struct nmt_gate *gate)
{
    if (first_start == STOPPED) {
        first_start = STARTING;
        sees_forks = nmt_os_wipe_on_fork(gate, nmt_os_page_bytes());
        first_start = start_first() ? RUNNING : FAILED;
    } else if (first_start == RUNNING) {
        start_child();
    }
    /* A child's stamps differ from all that the thread which forked can remember. */
    if (first_start == RUNNING)
        atomic_store(&gate->stamp, ((uint64_t)fork_count << 48) + NMT_FIRST_STAMP);
    /* Pairs with the loads in nmt_start(). */
    atomic_store(&gate->state, first_start == RUNNING ? RUNNING : FAILED);
}

static struct nmt_gate *make_gate(void)
{
    struct nmt_gate *gate = nmt_os_map(nmt_os_page_bytes()), *seen = &no_gate;
    if (gate != NULL && !atomic_compare_exchange_strong(&nmt_gate, &seen, gate))
        nmt_os_unmap(gate, nmt_os_page_bytes());
    return atomic_load(&nmt_gate);
}

static NMT_COLD bool start(struct nmt_gate *gate)
{
    if (gate == &no_gate && (gate = make_gate()) == &no_gate)
        return false;
    /* A handler that allocated would wait here for the very code that it interrupted. */
    uint64_t signals = nmt_os_block_signals();
    uint32_t state = STOPPED;
    if (atomic_compare_exchange_strong(&gate->state, &state, STARTING))
        open_gate(gate);
    nmt_os_restore_signals(signals);
    while ((state = atomic_load(&gate->state)) == STARTING)
        nmt_os_yield();
    return state == RUNNING;
}

bool nmt_is_starting(void)
{
    return atomic_load(&atomic_load(&nmt_gate)->state) == STARTING;
}

bool nmt_start(void)
{
    struct nmt_gate *gate = atomic_load(&nmt_gate);
    uint32_t state = atomic_load(&gate->state);
    return NMT_LIKELY(state == RUNNING) || (state != FAILED && start(gate));
}

/* The mappings stay, so whatever is freed after this is still counted. */
__attribute__((destructor)) void nmt_finish(void)
{
    /* A child that never started has no ledger, and a vfork child has its parent's. */
    if (atomic_load(&atomic_load(&nmt_gate)->state) != RUNNING ||
        nmt_header()->pid != nmt_os_process_id())
        return;
    nmt_backend_finish();
    nmt_note_flag(NMT_LEDGER_EXITED);
    if (atomic_load(&publishing) == RUNNING && !config.keeps_ledger)
        nmt_os_ledger_remove();
}

void nmt_restamp(void)
{
    /* While nmt starts, the stamp must not become a value that a thread's key can have. */
    struct nmt_gate *gate = atomic_load(&nmt_gate);
    if (atomic_load(&gate->stamp) < NMT_FIRST_STAMP)
        return;
    /* Pairs with the load in catch_up(), in shard.c. */
    atomic_fetch_add(&gate->stamp, 1);
}

void nmt_detour(bool on)
{
    atomic_fetch_add(&detours, on ? 1 : UINT32_MAX);
    nmt_restamp();
}

bool nmt_is_detoured(void)
{
    return nmt_load(&detours) != 0;
}

void nmt_change_level(nmt_level level)
{
    atomic_store(&nmt_header()->level, level);
    nmt_publish_shared(&nmt_header()->level);
    nmt_restamp();
}

bool nmt_follows_children(void)
{
    return config.follows_forks;
}

uint32_t nmt_fork_count(void)
{
    return fork_count;
}

nmt_status nmt_publish(void)
{
    if (!nmt_start())
        return NMT_ENOMEM;
    return publish() ? NMT_OK : NMT_EIO;
}

/* libnmt.so has its own, in tools/preload/linked. */
__attribute__((weak)) nmt_status nmt_track_process(bool on)
{
    return on && nmt_is_preloaded ? NMT_OK : NMT_ENOTSUP;
}

bool nmt_publish_in(const char *folder)
{
    if (atomic_load(&publishing) == RUNNING)
        return true;
    config.folder = nmt_config_keep_folder(folder);
    atomic_store(&publishing, STOPPED);
    return publish();
}

bool nmt_ledger_read(void *out, size_t bytes, uint64_t file_offset)
{
    if (!nmt_start())
        return false;
    nmt_tables_read(out, bytes, file_offset);
    return true;
}
