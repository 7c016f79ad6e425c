#include "api/lifecycle.h"

#include "api/budgets.h"
#include "api/census.h"
#include "api/config.h"
#include "api/guard.h"
#include "api/pool.h"
#include "api/reset.h"
#include "heap/heap.h"
#include "ledger/file.h"
#include "ledger/mirror.h"
#include "ledger/notes.h"
#include "region/region.h"
#include "stack/cap.h"
#include "thread/category.h"
#include "thread/fork.h"
#include "thread/stub.h"
#include "thread/thread_records.h"

#include <nmt/process.h>

#include <string.h>

/* Unlike the state page, a child inherits these. */
static struct nmt_config config;
static bool has_started; /* in this process or an ancestor */
static uint64_t fork_count;

static void identify(void)
{
    struct nmt_ledger_header *header = nmt_header();
    struct nmt_os_identity identity = nmt_os_identity();
    /* A child that is an orphan by now, or begins a PID namespace, still knows whose it was. */
    const bool is_told = identity.parent_pid > 1 || !has_started;
    header->parent_pid = is_told ? identity.parent_pid : header->pid;
    header->parent_namespace = is_told ? identity.pid_namespace : header->pid_namespace;
    header->sighting = (struct nmt_sighting){0};
    header->pid = identity.pid;
    header->pid_namespace = identity.pid_namespace;
    header->start_ticks = identity.start_ticks;
    nmt_store(&header->started_unix_ns, nmt_os_unix_ns());
}

static char text[4096]; /* too much for a hook's stack */

static void describe_program(void)
{
    nmt_header()->executable = nmt_text_add(text, nmt_os_module_path(NULL, text, sizeof text));
    nmt_header()->command = nmt_text_add(text, nmt_os_command(text, sizeof text));
}

static void point_to_blocks(void)
{
    nmt_header()->heap_blocks_address = (uintptr_t)&nmt_heap_blocks;
    nmt_header()->pools_address = (uintptr_t)&nmt_newest_pool_table;
    nmt_header()->stubs_address = (uintptr_t)nmt_stub_chunks;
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
    _Atomic uint32_t *publishing = &nmt_header()->publishing;
    uint32_t state = NMT_PHASE_STOPPED;
    if (!atomic_compare_exchange_strong(publishing, &state, NMT_PHASE_STARTING))
        return state != NMT_PHASE_FAILED;
    uint32_t folder = nmt_header()->folder;
    uint64_t size_bytes = nmt_os_sees_sandboxing() ? FIRST_SIZE_BYTES
                                                   : NMT_MAX(FINAL_SIZE_BYTES, config.memory_bytes);
    /* A child that could not tell that it is one would write to its parent's file. Only the
     * shim sees the forks that run no handler. */
    bool is_open =
        (!nmt_forks_are_watched() || nmt_upcalls.role() == NMT_ROLE_PRELOADED) &&
        nmt_mirror_open(folder != 0 ? nmt_table_at(NMT_TABLE_TEXT, folder) : NULL, size_bytes);
    atomic_store(publishing, is_open ? NMT_PHASE_RUNNING : NMT_PHASE_FAILED);
    return is_open;
}

/* A fork or the thread's death may cut this short at any point, and the child or another thread
 * then does it again. So each step must bear repeating. */
static void start_first(struct nmt_state_page *page)
{
    nmt_tables_start((char *)page + nmt_os_window_bytes());
    nmt_mirror_abandon();
    atomic_store(&nmt_header()->publishing, NMT_PHASE_STOPPED);
    config = nmt_config_read();
    identify();
    nmt_header()->family = nmt_load(&nmt_header()->started_unix_ns) + nmt_header()->pid;
    describe_program();
    point_to_blocks();
    choose_folder(config.folder);
    nmt_store(&nmt_header()->is_kept, config.keeps_ledger);
    nmt_store(&nmt_header()->level, config.level);
    nmt_store(&nmt_header()->depth, config.depth);
    nmt_header()->sample_bytes = config.sample_bytes;
    nmt_header()->may_miss_forks = nmt_forks_are_watched();
    if (nmt_upcalls.role() != NMT_ROLE_LINKED)
        nmt_note_flag(NMT_LEDGER_PRELOADED);
    nmt_cap_set(config.memory_bytes);
    nmt_categories_start();
    nmt_shards_start();
    nmt_modules_start();
    nmt_settings_unlock();
    if (config.limits != NULL && config.level != NMT_LEVEL_OFF)
        nmt_limits_apply(config.limits);
    if (!config.guards)
        atomic_fetch_and(&nmt_checks, ~NMT_CHECK_GUARD);
    if (config.publishes)
        publish();
}

static void start_child(void)
{
    bool parent_published =
        atomic_exchange(&nmt_header()->publishing, NMT_PHASE_STOPPED) != NMT_PHASE_STOPPED;
    nmt_mirror_abandon();
    fork_count++;
    identify();
    nmt_note_flag(NMT_LEDGER_FORKED);
    nmt_clear_flag(NMT_LEDGER_EXITED | NMT_LEDGER_REPLACED | NMT_LEDGER_COUNTS_INHERITED);
    nmt_store(&nmt_header()->ended_unix_ns, 0);
    nmt_store(&nmt_header()->title, 0);
    nmt_store(&nmt_header()->census, 0);
    nmt_header()->own_bytes_at_fork = nmt_load(&nmt_header()->own_bytes);
    nmt_store(&nmt_header()->is_kept, config.keeps_ledger);
    nmt_settings_unlock();
    nmt_accounts_rebuild(true);
    nmt_regions_after_fork();
    nmt_budgets_after_fork();
    nmt_shards_after_fork();
    if (!config.follows_forks) {
        nmt_store(&nmt_header()->level, NMT_LEVEL_OFF);
    } else if (parent_published && !nmt_load(&nmt_is_detached)) {
        /* After a fork in a signal handler, an operation may still resume in the old tables. */
        if (nmt_load(&nmt_self.key) != NMT_KEY_BUSY)
            nmt_reset_for_child();
        publish();
    }
}

static void start_in(struct nmt_state_page *page)
{
    const bool is_first = !has_started || atomic_load(&page->starter) != 0;
    if (is_first)
        start_first(page);
    else
        start_child();
    has_started = true;
    /* A child's generations differ from all that the thread which forked can remember. */
    atomic_store(&page->generation, (fork_count << 48) + NMT_FIRST_GENERATION);
    /* Pairs with the loads in nmt_start(). */
    atomic_store(&page->phase, NMT_PHASE_RUNNING);
    if (is_first && page->survives_fork)
        nmt_forks_watch();
}

/* The tables' heads follow the state page: that is how a reader outside finds them. The page is set
 * to be wiped before anyone can use it. */
static void make_state_page(struct nmt_state_page *placeholder)
{
    size_t bytes = nmt_os_window_bytes() + NMT_HEAD_SPANS * NMT_SPAN_BYTES;
    struct nmt_state_page *page = nmt_os_start() ? nmt_os_reserve(bytes) : NULL;
    if (page == NULL || !nmt_os_commit(page, sizeof *page) ||
        !nmt_tables_prepare((char *)page + nmt_os_window_bytes())) {
        atomic_store(&placeholder->phase, NMT_PHASE_FAILED);
        return;
    }
    page->survives_fork = !nmt_os_wipe_on_fork(page, nmt_os_page_bytes());
    if (!atomic_compare_exchange_strong(&nmt_state_page, &placeholder, page))
        nmt_os_unmap(page, bytes);
}

static bool is_starting(struct nmt_state_page *page)
{
    const enum nmt_phase phase = atomic_load(&page->phase);
    return phase == NMT_PHASE_STARTING ||
           (phase == NMT_PHASE_STOPPED && atomic_load(&page->starter) != 0);
}

NMT_COLD bool nmt_start_slow(void)
{
    struct nmt_state_page *page = atomic_load(&nmt_state_page);
    if (atomic_load(&page->generation) == NMT_GENERATION_BEFORE_START &&
        atomic_load(&page->phase) != NMT_PHASE_FAILED)
        make_state_page(page);
    page = atomic_load(&nmt_state_page);
    if (atomic_load(&page->phase) == NMT_PHASE_FAILED)
        return false;
    /* A handler that allocated would wait here for the very code that it interrupted. */
    uint64_t signals = nmt_os_block_signals();
    /* A thread that can be killed gives its name first, and so keeps the others out. */
    if (atomic_compare_exchange_strong(&page->starter, &(uint32_t){0}, nmt_os_killable_thread()) &&
        atomic_compare_exchange_strong(&page->phase, &(uint32_t){NMT_PHASE_STOPPED},
                                       NMT_PHASE_STARTING))
        start_in(page);
    nmt_os_restore_signals(signals);
    while (is_starting(page)) {
        uint32_t starter = atomic_load(&page->starter);
        if (nmt_os_thread_was_killed(starter) &&
            atomic_compare_exchange_strong(&page->starter, &starter, nmt_os_killable_thread()) &&
            is_starting(page))
            start_in(page);
        nmt_os_yield();
    }
    return true;
}

/* Workers, such as PostgreSQL's, write over their arguments to say what they are. Of several
 * threads that exit at once, the first does this. */
static void note_end(void)
{
    struct nmt_ledger_header *header = nmt_header();
    const uint64_t now_ns = nmt_os_unix_ns();
    if (!atomic_compare_exchange_strong(&header->ended_unix_ns, &(uint64_t){0}, now_ns))
        return;
    nmt_mirror_shared(&header->ended_unix_ns);
    if (nmt_load(&header->flags) & NMT_LEDGER_FORKED)
        nmt_mirror_store(&header->title, nmt_text_add(text, nmt_os_command(text, sizeof text)));
}

/* For those who read the file once the process's memory is gone. */
static void undo_unseen_children(void)
{
    if (nmt_forks_are_watched() && nmt_load(&nmt_header()->is_kept))
        nmt_mirror_rewrite();
}

static void await_scan(void)
{
    nmt_header()->exiting_thread = nmt_os_thread_pointer();
    nmt_file_await_scan();
}

/* The other threads run on, and may use what the destructors have freed. Without this wait the
 * process would most likely have ended before that. */
static void await_scan_after_destructors(void)
{
    nmt_os_defer_crashes(await_scan);
}

/* The mappings stay, so whatever is freed after this is still counted. A scan for leaks comes after
 * all destructors, if those are still to run. */
static void finish(bool is_in_destructor)
{
    if (nmt_load(&nmt_mirror_distance) != 0)
        nmt_threads_refresh_names();
    if (nmt_load(&nmt_header()->is_kept) && nmt_os_has_tls()) {
        nmt_thread_stacks_sweep();
        note_end();
        nmt_census_take();
    }
    undo_unseen_children();
    nmt_note_flag(NMT_LEDGER_EXITED);
    if (!nmt_load(&nmt_header()->is_kept))
        nmt_file_remove();
    else if (config.awaits_scan && is_in_destructor)
        nmt_os_after_destructors(await_scan_after_destructors);
    else if (config.awaits_scan)
        await_scan();
    else if (atomic_load(&nmt_header()->publishing) == NMT_PHASE_FAILED ||
             nmt_load(&nmt_header()->flags) & NMT_LEDGER_TRUNCATED)
        nmt_file_await_reading();
}

void nmt_finish(void)
{
    if (nmt_phase() == NMT_PHASE_RUNNING && nmt_is_own_process(false))
        finish(false);
}

/* A vfork child must not call exit(), so this is no such child even if we may not ask. */
__attribute__((destructor)) static void finish_at_exit(void)
{
    if (nmt_phase() == NMT_PHASE_RUNNING && nmt_is_own_process(true))
        finish(true);
}

bool nmt_note_leaving(uint32_t flags)
{
    if (nmt_phase() != NMT_PHASE_RUNNING || !nmt_is_own_process(false))
        return false;
    if (flags != 0) {
        undo_unseen_children();
        nmt_note_flag(flags);
    } else {
        nmt_clear_flag(NMT_LEDGER_EXITED | NMT_LEDGER_REPLACED);
    }
    return true;
}

bool nmt_follows_children(void)
{
    return config.follows_forks;
}

nmt_status nmt_publish(void)
{
    if (!nmt_start())
        return NMT_ENOMEM;
    return publish() ? NMT_OK : NMT_EIO;
}

bool nmt_publish_in(const char *folder)
{
    if (atomic_load(&nmt_header()->publishing) == NMT_PHASE_RUNNING)
        return true;
    choose_folder(folder);
    atomic_store(&nmt_header()->publishing, NMT_PHASE_STOPPED);
    return publish();
}
