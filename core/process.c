#include "process.h"

#include "backend/backend.h"
#include "books.h"
#include "cap.h"
#include "category.h"
#include "config.h"
#include "ledger/file.h"
#include "ledger/mirror.h"
#include "region/region.h"
#include "shard.h"

#include <nmt/process.h>

#include <string.h>

enum gate_state { STOPPED, STARTING, RUNNING, FAILED };

__attribute__((weak)) bool nmt_is_preloaded;

static struct nmt_gate no_gate = {.stamp = NMT_FIRST_STAMP - 1};
struct nmt_gate *_Atomic nmt_gate = &no_gate;

/* Unlike the gate, a child inherits these. */
atomic_bool nmt_is_detached;
static struct nmt_config config;
static bool has_started; /* in this process or an ancestor */
static uint32_t fork_count;
static atomic_bool is_detoured;
static _Atomic enum gate_state publishing;

static void identify(void)
{
    struct nmt_ledger_header *header = nmt_header();
    struct nmt_os_identity identity = nmt_os_identity();
    /* A child that is an orphan by now, or begins a PID namespace, still knows whose it was. */
    header->parent_pid =
        identity.parent_pid > 1 || !has_started ? identity.parent_pid : header->pid;
    header->pid = identity.pid;
    header->pid_namespace = identity.pid_namespace;
    header->start_ticks = identity.start_ticks;
    nmt_store(&header->started_unix_ns, nmt_os_unix_ns());
}

static void describe_program(void)
{
    static char text[4096]; /* too much for a hook's stack */
    nmt_header()->executable = nmt_text_add(text, nmt_os_module_path("", text, sizeof text));
    nmt_header()->command = nmt_text_add(text, nmt_os_command(text, sizeof text));
}

/* Copied, since children need it and the host may overwrite its environment. */
static void choose_folder(const char *folder)
{
    nmt_header()->folder =
        folder != NULL && folder[0] != '\0' ? nmt_text_add(folder, strlen(folder)) : 0;
}

static bool publish(void)
{
    /* The file's size is the room that it has where nmt may not lengthen it. */
    enum { FIRST_SIZE_BYTES = 16 << 20, FINAL_SIZE_BYTES = 64 << 20 };
    enum gate_state state = STOPPED;
    if (!atomic_compare_exchange_strong(&publishing, &state, STARTING))
        return state != FAILED;
    uint32_t folder = nmt_header()->folder;
    uint64_t size_bytes = nmt_os_sees_sandboxing() ? FIRST_SIZE_BYTES
                                                   : NMT_MAX(FINAL_SIZE_BYTES, config.memory_bytes);
    /* A child that could not tell that it is one would write to its parent's file. */
    bool is_open =
        !atomic_load(&nmt_gate)->survives_fork &&
        nmt_mirror_open(folder != 0 ? nmt_table_at(NMT_TABLE_TEXT, folder) : NULL, size_bytes);
    atomic_store(&publishing, is_open ? RUNNING : FAILED);
    return is_open;
}

/* A fork may cut this short at any point, and the child then does it again. So each step must bear
 * repeating. */
static void start_first(struct nmt_gate *gate)
{
    nmt_tables_start((char *)gate + nmt_os_page_bytes());
    nmt_mirror_abandon();
    atomic_store(&publishing, STOPPED);
    config = nmt_config_read();
    identify();
    describe_program();
    choose_folder(config.folder);
    nmt_store(&nmt_header()->is_kept, config.keeps_ledger);
    nmt_store(&nmt_header()->level, config.level);
    nmt_store(&nmt_header()->depth, config.depth);
    if (nmt_is_preloaded)
        nmt_note_flag(NMT_LEDGER_PRELOADED);
    nmt_cap_set(config.memory_bytes);
    nmt_categories_start();
    nmt_shards_start();
    nmt_backend_start(config.guards);
    if (config.publishes)
        publish();
}

static void start_child(void)
{
    bool parent_published = atomic_exchange(&publishing, STOPPED) != STOPPED;
    nmt_mirror_abandon();
    fork_count++;
    identify();
    nmt_note_flag(NMT_LEDGER_FORKED);
    nmt_clear_flag(NMT_LEDGER_EXITED | NMT_LEDGER_REPLACED);
    nmt_store(&nmt_header()->is_kept, config.keeps_ledger);
    nmt_shards_after_fork();
    nmt_regions_after_fork();
    nmt_backend_after_fork();
    if (!config.follows_forks) {
        nmt_store(&nmt_header()->level, NMT_LEVEL_OFF);
    } else if (parent_published && !nmt_load(&nmt_is_detached)) {
        nmt_books_inherit();
        publish();
    }
}

static void open_gate(struct nmt_gate *gate)
{
    if (has_started)
        start_child();
    else
        start_first(gate);
    has_started = true;
    /* A child's stamps differ from all that the thread which forked can remember. */
    atomic_store(&gate->stamp, ((uint64_t)fork_count << 48) + NMT_FIRST_STAMP);
    /* Pairs with the loads in nmt_start(). */
    atomic_store(&gate->state, RUNNING);
}

/* The tables' heads follow the gate's page: that is how a reader outside finds them. The page is
 * set to be wiped before anyone can use it. */
static struct nmt_gate *make_gate(void)
{
    size_t bytes = nmt_os_page_bytes() + NMT_HEAD_SPANS * NMT_SPAN_BYTES;
    struct nmt_gate *gate = NULL, *seen = &no_gate;
    if (nmt_os_is_supported()) {
        nmt_os_start();
        gate = nmt_os_map(bytes);
    }
    if (gate == NULL) {
        atomic_store(&no_gate.state, FAILED);
    } else {
        gate->survives_fork = !nmt_os_wipe_on_fork(gate, nmt_os_page_bytes());
        if (!atomic_compare_exchange_strong(&nmt_gate, &seen, gate))
            nmt_os_unmap(gate, bytes);
    }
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
    while (atomic_load(&gate->state) == STARTING)
        nmt_os_yield();
    return true;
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

bool nmt_is_own_process(bool if_unknown)
{
    uint32_t process = nmt_os_process_id();
    return process != 0 ? process == nmt_header()->pid : if_unknown;
}

bool nmt_is_running(void)
{
    return atomic_load(&atomic_load(&nmt_gate)->state) == RUNNING;
}

/* The mappings stay, so whatever is freed after this is still counted. */
static void finish(void)
{
    nmt_backend_finish();
    nmt_note_flag(NMT_LEDGER_EXITED);
    if (!nmt_load(&nmt_header()->is_kept))
        nmt_file_remove();
    else if (atomic_load(&publishing) == FAILED ||
             nmt_load(&nmt_header()->flags) & NMT_LEDGER_TRUNCATED)
        nmt_file_await_reading();
}

void nmt_finish(void)
{
    if (nmt_is_running() && nmt_is_own_process(false))
        finish();
}

/* A vfork child must not call exit(), so this is no such child even if we may not ask. */
__attribute__((destructor)) static void finish_at_exit(void)
{
    if (nmt_is_running() && nmt_is_own_process(true))
        finish();
}

bool nmt_note_leaving(uint32_t flags)
{
    if (!nmt_is_running() || !nmt_is_own_process(false))
        return false;
    if (flags != 0)
        nmt_note_flag(flags);
    else
        nmt_clear_flag(NMT_LEDGER_EXITED | NMT_LEDGER_REPLACED);
    return true;
}

bool nmt_thread_exit_begin(void)
{
    for (;;) {
        if (!nmt_start())
            return false;
        struct nmt_gate *gate = atomic_load(&nmt_gate);
        /* Sequentially consistent: nmt_reattach() sees this thread, or this sees the gate shut. */
        atomic_fetch_add(&gate->ending_threads, 1);
        if (nmt_is_running())
            return true;
        nmt_thread_exit_end();
    }
}

void nmt_thread_exit_end(void)
{
    atomic_fetch_sub(&atomic_load(&nmt_gate)->ending_threads, 1);
}

bool nmt_clear_books_if_idle(void)
{
    struct nmt_gate *gate = atomic_load(&nmt_gate);
    if (!atomic_compare_exchange_strong(&gate->state, &(uint32_t){RUNNING}, STARTING))
        return false;
    bool is_idle = atomic_load(&gate->ending_threads) == 0;
    if (is_idle)
        nmt_books_clear();
    atomic_store(&gate->state, RUNNING);
    return is_idle;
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
    atomic_store(&is_detoured, on);
    nmt_restamp();
}

bool nmt_is_detoured(void)
{
    return nmt_load(&is_detoured);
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
    choose_folder(folder);
    atomic_store(&publishing, STOPPED);
    return publish();
}

bool nmt_ledger_read(unsigned table, uint32_t offset, void *out, size_t bytes)
{
    if (!nmt_start())
        return false;
    nmt_table_read(table, offset, out, bytes);
    return true;
}
