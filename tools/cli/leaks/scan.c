#include "leaks/scanning.h"

#include "leaks/copy.h"
#include "leaks/headroom.h"
#include "report/files.h"
#include "report/format/units.h"
#include "report/progress.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

enum {
    SCAN_BYTES_PER_BLOCK = 32, /* nmt's own need, with a few pointers in each */
    TRACER_STACK_BYTES = 8 << 20,
    LEAST_SPARE_TASKS = 16, /* a copy takes two, and the process may want more meanwhile */
};

struct tracer {
    struct leak_scan *scan;
    struct leak_outcome *outcome;
    struct nmt_error *error;
    pid_t live_thread;
    uint64_t header_address, copy_code_address;
    int64_t expected_blocks, scan_bytes;
    struct leak_copy copy;
    bool is_idle_child; /* its header is still its parent's */
    bool has_succeeded;
};

/* Before the stop, all that might rule a scan out. */
static bool find_tables(struct tracer *tracer)
{
    struct nmt_tracker_maps maps;
    struct nmt_memory_reader tables;
    if (!nmt_proc_tracker_maps(tracer->live_thread, NMT_SEARCH_EVERYWHERE, &maps) ||
        !nmt_memory_reader_open(&tables, tracer->live_thread, &maps)) {
        tracer->outcome->was_refused = errno == EACCES || errno == EPERM;
        return nmt_fail(tracer->error, "%s",
                        tracer->outcome->was_refused ? "it may not be traced"
                                                     : "it has ended, or is not tracked");
    }
    const struct nmt_ledger_request request = {nmt_memory_source(&tables), "its ledger",
                                               .running = true};
    struct nmt_snapshot *summary = nmt_ledger_snapshot(&request, tracer->error);
    nmt_memory_reader_close(&tables);
    if (summary == NULL)
        return false;
    tracer->is_idle_child = tables.is_inherited;
    tracer->header_address = summary->header_address;
    tracer->expected_blocks = summary->categories.at[NMT_ALL].values[NMT_METRIC_LIVE_BLOCKS];
    tracer->scan_bytes = tracer->expected_blocks * SCAN_BYTES_PER_BLOCK;
    nmt_snapshot_destroy(summary);
    if (tables.header.level == NMT_LEVEL_OFF)
        return nmt_fail(tracer->error, "its tracking is off; `nmt attach` turns it on");
    if (nmt_proc_is_gvisor())
        return nmt_fail(tracer->error, "under gVisor, stopping its threads could harm it");
    if (tracer->expected_blocks >= LEAK_MOST_BLOCKS)
        return nmt_fail(tracer->error, "it has over a billion blocks");
    const int64_t headroom = leak_headroom_bytes(getpid());
    return tracer->scan_bytes <= headroom ||
           nmt_fail(tracer->error, "that takes about %s of memory, and only %s is to spare",
                    nmt_bytes(tracer->scan_bytes, NMT_SCALE_AUTO).text,
                    nmt_bytes(NMT_MAX(headroom, 0), NMT_SCALE_AUTO).text);
}

/* At worst the process writes to every page while the copy lives. */
static const char *obstacle_before_stop(const struct tracer *tracer)
{
    const struct nmt_proc_memory memory = nmt_proc_memory(tracer->live_thread);
    if (tracer->copy_code_address == 0)
        return "nmt can make a copy only on x86-64, with glibc";
    if (leak_headroom_bytes(tracer->live_thread) < memory.held_bytes + tracer->scan_bytes ||
        leak_uncommitted_bytes() / 2 < memory.mapped_bytes)
        return "there is too little memory to spare for a copy";
    if (leak_headroom_tasks(tracer->live_thread) < LEAST_SPARE_TASKS)
        return "a copy could take it to its limit on processes";
    return NULL;
}

/* A mapping keeps its file open, and so locked, and a memfd from being sealed. The copy must hold
 * none that the process may let go of. Neighbours go in one call. */
static void unmap_files_in_copy(const struct tracer *tracer)
{
    const struct leak_scan *scan = tracer->scan;
    struct nmt_range files = {0};
    NMT_EACH (mapping, scan->memory.mappings.all) {
        if (mapping->name[0] == '/' && !leak_memory_is_frozen(&scan->memory, mapping) &&
            leak_modules_role(&scan->modules, mapping->start) == MODULE_UNKNOWN) {
            files = (struct nmt_range){files.end != 0 ? files.start : mapping->start, mapping->end};
        } else if (files.end != 0) { /* the stack comes last */
            leak_copy_unmap(&tracer->copy, files);
            files.end = 0;
        }
    }
}

static const char *try_to_copy(struct tracer *tracer)
{
    struct leak_scan *scan = tracer->scan;
    const char *obstacle = leak_memory_obstacle_to_fork(&scan->memory);
    if (obstacle != NULL)
        return obstacle;
    if (leak_kernel_has_direct_io(scan, scan->threads.all.at[0].tid))
        return "it uses asynchronous direct I/O, whose data a fork could misplace";
    struct leak_thread *lender = leak_stacks_choose_lender(scan);
    if (lender == NULL)
        return "none of its threads was on a stack that nmt could borrow";
    if ((obstacle = leak_copy_obstacle(lender->tid)) != NULL)
        return obstacle;
    if (!leak_copy_make(&tracer->copy, scan->request.pid, &scan->threads, lender,
                        tracer->copy_code_address) ||
        !leak_memory_use_copy(&scan->memory, tracer->copy.pid))
        return "its fork failed";
    unmap_files_in_copy(tracer);
    return NULL;
}

static bool read_header(struct tracer *tracer, struct nmt_memory_reader *tables)
{
    struct leak_scan *scan = tracer->scan;
    struct nmt_ledger_header *header = &scan->header;
    if (!nmt_pages_read(scan->memory.frozen, tracer->header_address, header, sizeof *header) ||
        header->magic != NMT_LEDGER_MAGIC || header->level == NMT_LEVEL_OFF)
        return nmt_fail(tracer->error, "it has just run another program, or stopped tracking");
    header->flags |= tracer->is_idle_child ? NMT_LEDGER_FORKED : 0;
    *tables = (struct nmt_memory_reader){.fd = scan->memory.frozen->memory, .header = *header};
    scan->has_unseen_blocks =
        scan->modules.has_own_heaps ||
        (header->flags & (NMT_LEDGER_PRELOADED | NMT_LEDGER_ATTACHED | NMT_LEDGER_HEAP_HIDDEN)) !=
            NMT_LEDGER_PRELOADED ||
        header->losses[NMT_LOSS_UNMATCHED_FREES] != 0 ||
        header->losses[NMT_LOSS_UNINDEXED_BLOCKS] != 0 ||
        header->losses[NMT_LOSS_REGION_FAILURES] != 0;
    char allocator[PATH_MAX] = "";
    const struct nmt_ledger_source source = nmt_memory_source(tables);
    nmt_source_read(&source, NMT_TABLE_TEXT, header->allocator, allocator, sizeof allocator - 1);
    scan->uses_glibc =
        nmt_has_prefix(basename(allocator), "libc.so") && header->embedded_allocators == 0;
    return true;
}

static void describe_pointers(struct leak_scan *scan)
{
    struct leak_index *index = &scan->graph.index;
    if (scan->modules.asks_usable_size || scan->header.embedded_allocators != 0)
        index->slack = scan->uses_glibc ? LEAK_SLACK_GLIBC : LEAK_SLACK_SIZE_CLASS;
    NMT_EACH (thread, scan->threads.all) {
        const uint64_t pointer = thread->registers.thread_pointer;
        if (index->pointer_guard == 0 && leak_pointer_guard_offset != 0 && pointer != 0)
            index->pointer_guard =
                leak_memory_word(&scan->memory, pointer + leak_pointer_guard_offset);
    }
}

/* A block that is missed would make a leak of all that it holds. */
static bool read_blocks(struct tracer *tracer)
{
    struct leak_scan *scan = tracer->scan;
    nmt_progress("listing", "the blocks");
    struct nmt_block_reader *reader = nmt_block_reader_open(
        tracer->header_address, NMT_BLOCKS_OF_HEAP, scan->memory.frozen, tracer->error);
    if (reader == NULL)
        return false;
    scan->out_of_memory |= !leak_index_build(&scan->graph.index, reader);
    const bool is_complete = nmt_block_reader_is_complete(reader);
    nmt_block_reader_close(reader);
    return is_complete || nmt_fail(tracer->error, "its table of blocks cannot be read");
}

static bool read_frozen_memory(struct tracer *tracer)
{
    struct leak_scan *scan = tracer->scan;
    struct nmt_memory_reader tables;
    if (!read_header(tracer, &tables))
        return false;
    describe_pointers(scan);
    if (!read_blocks(tracer))
        return false;
    if (scan->out_of_memory || !leak_graph_link(&scan->graph, &scan->memory))
        return nmt_fail(tracer->error, "there is not enough memory");
    if (!leak_roots_find(scan, &tables) || atomic_load(&scan->memory.has_vanished))
        return nmt_fail(tracer->error, "%s",
                        tracer->copy.pid != 0
                            ? "it has ended, or its copy was killed, perhaps for lack of memory; "
                              "--no-fork needs no copy"
                            : "it has ended");
    return !scan->out_of_memory || nmt_fail(tracer->error, "there is not enough memory");
}

static void resume(struct tracer *tracer, int64_t stop_ns)
{
    leak_threads_release(&tracer->scan->threads);
    leak_copy_release_lender(&tracer->copy);
    if (tracer->outcome->stopped_ns == 0)
        tracer->outcome->stopped_ns = nmt_clock_ns(CLOCK_MONOTONIC) - stop_ns;
}

static bool stop_and_read(struct tracer *tracer, bool forks, int64_t stop_ns)
{
    struct leak_scan *scan = tracer->scan;
    if (!leak_threads_stop(&scan->threads, scan->request.pid, tracer->error)) {
        tracer->outcome->was_refused = scan->threads.was_refused;
        return false;
    }
    const pid_t live_thread = scan->threads.all.at[0].tid;
    if (!leak_memory_open(&scan->memory, live_thread))
        return nmt_fail(tracer->error, "its memory cannot be read: %m");
    leak_kernel_read(scan, live_thread);
    if (forks && !scan->threads.was_stopped &&
        (tracer->outcome->why_not_forked = try_to_copy(tracer)) == NULL)
        resume(tracer, stop_ns);
    /* For an epoll instance that was made just before the stop. */
    leak_kernel_list(scan, live_thread);
    leak_kernel_read(scan, live_thread);
    NMT_EACH (thread, scan->threads.all)
        nmt_proc_thread_name(scan->request.pid, (uint32_t)thread->tid, thread->name);
    return read_frozen_memory(tracer);
}

static void *trace(void *context)
{
    struct tracer *tracer = context;
    const struct leak_request *request = &tracer->scan->request;
    const bool may_fork = !request->never_forks && !request->is_exiting;
    tracer->outcome->why_not_forked = may_fork ? obstacle_before_stop(tracer) : NULL;
    const bool forks = may_fork && tracer->outcome->why_not_forked == NULL;
    leak_index_prepare(&tracer->scan->graph.index, (size_t)tracer->expected_blocks);
    if (!forks && !request->is_exiting)
        leak_populator_await(&tracer->scan->graph.index.populator);
    leak_kernel_list(tracer->scan, tracer->live_thread);
    if (!request->is_exiting && !request->cuts_transfers &&
        !leak_threads_await_transfers(request->pid, tracer->error))
        return NULL;
    const int64_t stop_ns = nmt_clock_ns(CLOCK_MONOTONIC);
    tracer->has_succeeded = stop_and_read(tracer, forks, stop_ns);
    resume(tracer, stop_ns);
    leak_copy_end(&tracer->copy);
    return NULL;
}

/* If nmt were suspended, the process would stay stopped with it. A signal that ends nmt frees it.
 */
static bool run_tracer(struct tracer *tracer)
{
    sigset_t held, earlier;
    sigemptyset(&held);
    sigaddset(&held, SIGCHLD);
    sigaddset(&held, SIGTSTP);
    sigaddset(&held, SIGTTIN);
    sigaddset(&held, SIGTTOU);
    pthread_sigmask(SIG_BLOCK, &held, &earlier);
    signal(SIGCHLD, SIG_DFL); /* if it is ignored, no stop is announced */
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, TRACER_STACK_BYTES);
    pthread_t thread;
    if ((errno = pthread_create(&thread, &attributes, trace, tracer)) == 0)
        pthread_join(thread, NULL);
    else
        nmt_fail(tracer->error, "nmt cannot start a thread: %m");
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
    return tracer->has_succeeded;
}

static bool open_modules(struct tracer *tracer)
{
    struct leak_scan *scan = tracer->scan;
    if (!leak_modules_open(&scan->modules, tracer->live_thread) || !leak_stacks_prepare(scan))
        return nmt_fail(tracer->error, "its modules cannot be read");
    tracer->copy_code_address = leak_copy_code_address(&scan->modules.image);
    return true;
}

struct leak_scan *leak_scan_take(struct leak_request request, struct leak_outcome *outcome,
                                 struct nmt_error *error)
{
    struct leak_scan *scan = calloc(1, sizeof *scan);
    *outcome = (struct leak_outcome){0};
    if (scan == NULL) {
        nmt_fail(error, "there is not enough memory");
        return NULL;
    }
    scan->request = request;
    struct tracer tracer = {scan, outcome, error, .live_thread = nmt_proc_live_thread(request.pid)};
    const int score = leak_set_oom_score(getpid(), LEAK_FIRST_OOM_SCORE);
    const bool is_taken = find_tables(&tracer) && open_modules(&tracer) && run_tracer(&tracer);
    leak_set_oom_score(getpid(), score);
    if (is_taken)
        return scan;
    leak_scan_free(scan);
    return NULL;
}

void leak_scan_free(struct leak_scan *scan)
{
    if (scan == NULL)
        return;
    leak_graph_free(&scan->graph);
    leak_memory_close(&scan->memory);
    leak_threads_free(&scan->threads);
    leak_modules_close(&scan->modules);
    free(scan->unused.at);
    free(scan->stacks.at);
    free(scan->blocks_in_flight.at);
    free(scan->seeds.at);
    free(scan->epoll_descriptors.at);
    free(scan->file_descriptors.at);
    free(scan->kernel_words.at);
    free(scan);
}
