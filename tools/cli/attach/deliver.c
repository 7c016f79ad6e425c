/* Stops one thread at a time, briefly, until one is found at a safe point. */
#include "attach/attach.h"

#include "attach/container.h"
#include "attach/filters.h"
#include "attach/patches.h"
#include "attach/plans.h"
#include "attach/process.h"
#include "attach/remote.h"
#include "attach/safe_point.h"
#include "base/compiler.h"
#include "ledger/linux/folder.h"
#include "report/ledger/locate.h"
#include "tools/preload/program.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

/* The process may load modules and start threads meanwhile, so the search begins afresh. */
#define ROUND_NS (NMT_NS_PER_SECOND / 4)
/* Between two stops of a running thread. */
#define RESPITE_US 200

struct search {
    pid_t pid;
    struct nmt_control *request;
    struct process_plans planned;
    struct nmt_patches patches; /* the shim's, once it has answered */
    struct remote_files files;
    bool despite_seccomp;
    thread_list threads;
    struct landmarks landmarks;
    struct remote_functions functions;
    uint64_t landing;
    const char *obstacle; /* the last one met */
    int64_t deadline_ns, longest_pause_ns;
};

static struct nmt_borrowed *stop(struct search *search, pid_t tid)
{
    struct nmt_borrowed *thread =
        nmt_borrow_stop(tid, NMT_MAX(search->deadline_ns, nmt_borrow_now_ns() + NMT_NS_PER_SECOND));
    if (thread != NULL || errno == ESRCH || errno == EAGAIN)
        return thread;
    if (errno == EBUSY)
        cli_fail("process %d is stopped: continue it first", search->pid);
    if (errno == ETIMEDOUT)
        cli_fail("process %d is stuck in the kernel, in thread %d", search->pid, tid);
    process_explain_refusal(search->pid, tid);
    return NULL;
}

/* A filter that nmt itself runs under, such as a container's, lets libraries load. */
static void check_filters(const struct search *search, struct nmt_borrowed *thread, pid_t tid)
{
    const enum filters_verdict verdict = !search->despite_seccomp && process_has_more_filters(tid)
                                             ? filters_judge(tid)
                                             : FILTERS_HARMLESS;
    if (verdict == FILTERS_HARMLESS)
        return;
    nmt_borrow_release(thread);
    cli_fail("process %d has a seccomp filter%s; if the filter lets it open and map files, pass "
             "--despite-seccomp",
             search->pid,
             verdict == FILTERS_MAY_KILL ? " that kills on some system calls"
                                         : ", which may kill it and which only root can read");
}

static bool try_thread(struct search *search, pid_t tid)
{
    int64_t stopped_ns = nmt_borrow_now_ns();
    struct nmt_borrowed *thread = stop(search, tid);
    if (thread == NULL)
        return false;
    check_filters(search, thread, tid);
    const char *obstacle = safe_point_obstacle(&search->landmarks, thread);
    if (obstacle == NULL && !nmt_borrow_prepare(thread, search->landing))
        obstacle = "had no room on its stack";
    struct nmt_error error;
    bool failed = obstacle == NULL && !remote_deliver(thread, &search->functions, &search->files,
                                                      search->request, &search->patches, &error);
    nmt_borrow_release(thread);
    if (failed)
        cli_fail("process %d %s", search->pid, error.text);
    search->obstacle = obstacle;
    search->longest_pause_ns = NMT_MAX(search->longest_pause_ns, nmt_borrow_now_ns() - stopped_ns);
    return obstacle == NULL;
}

static bool try_threads(struct search *search, enum thread_activity wanted, int64_t end_ns)
{
    NMT_EACH (tid, search->threads) {
        enum thread_activity activity = process_thread_activity(*tid);
        if (activity == THREAD_TRANSFERRING)
            search->obstacle = "was part of the way through a transfer that a stop would cut short";
        if (activity == wanted && try_thread(search, *tid))
            return true;
        if (nmt_borrow_now_ns() > end_ns)
            break;
    }
    return false;
}

/* A waiting thread is the cheapest to borrow, but is asked only once in a round: a stop restarts
 * the timeouts of some system calls. */
static bool search_round(struct search *search, const struct image *image)
{
    search->landmarks = landmarks_of(image);
    search->landmarks.allows_nmt_frames = search->request->action != NMT_CONTROL_ATTACH;
    search->landmarks.allocator_functions = search->planned.functions.at;
    search->landmarks.allocator_function_count = search->planned.functions.count;
    search->functions = remote_functions_of(image);
    search->landing = image_code_padding(image, NMT_BORROW_LANDING_BYTES);
    if (image->nmt == NULL && !image->is_musl && !image_has_glibc(image, nmt_shim_glibc_minor()))
        cli_fail("process %d has an older glibc than the 2.%d that this nmt needs; the tarball "
                 "from `./dev package` needs only 2.28",
                 search->pid, nmt_shim_glibc_minor());
    if (search->landing == 0)
        cli_fail("process %d has a libc with no room for nmt's calls to return to", search->pid);
    if (image->nmt == NULL && search->request->action == NMT_CONTROL_DETACH)
        cli_fail("process %d is not attached to", search->pid);
    if (image->nmt != NULL && search->functions.control == 0)
        cli_fail("process %d links libnmt, so it cannot be attached to; it has not started that, "
                 "or has turned it off",
                 search->pid);

    int64_t limit_ns = NMT_MAX(search->deadline_ns, nmt_borrow_now_ns() + ROUND_NS);
    if (try_threads(search, THREAD_WAITING, limit_ns))
        return true;
    int64_t end_ns = nmt_borrow_now_ns() + ROUND_NS;
    for (; nmt_borrow_now_ns() < end_ns; usleep(RESPITE_US))
        if (try_threads(search, THREAD_RUNNING, limit_ns))
            return true;
    return false;
}

static bool is_seen_outside_nmt(struct search *search, const struct image *image, pid_t tid)
{
    /* A stop would cut a transfer short, and nmt makes none; a signal handler above it might. */
    enum thread_activity activity = process_thread_activity(tid);
    if (activity == THREAD_TRANSFERRING ||
        (activity == THREAD_WAITING && search->request->action == NMT_CONTROL_DETACH))
        return true;
    struct nmt_borrowed *thread = stop(search, tid);
    if (thread == NULL)
        return errno != EAGAIN;
    bool is_inside = is_inside_nmt(image, thread) ||
                     patches_have_trampoline_at(&search->patches, nmt_borrow_point(thread).pc);
    nmt_borrow_release(thread);
    return !is_inside;
}

/* Once every thread has been seen outside nmt after a detach, the figures are final, and the next
 * attachment may clear them. A thread that was preempted in a hook can take a while. Returns one
 * that did not leave in time, or 0. */
static pid_t await_stragglers(struct search *search, const struct image *image, int64_t timeout_ns)
{
    int64_t end_ns = nmt_borrow_now_ns() + timeout_ns;
    process_try_list_threads(search->pid, &search->threads);
    NMT_EACH (tid, search->threads) {
        while (!is_seen_outside_nmt(search, image, *tid)) {
            if (nmt_borrow_now_ns() > end_ns)
                return *tid;
            usleep(RESPITE_US);
        }
    }
    return 0;
}

static void tell_refusals(const struct nmt_plans *plans)
{
    for (const struct nmt_plan *plan = plans->at; plan < plans->at + plans->count; plan++)
        if (plan->entry_count == 0)
            cli_note("t%s %s", plan->subject + 1, plan->remark);
}

/* All that can be done for a tracked process is to follow more of its allocators. */
static void follow_or_reject(struct search *search, const struct nmt_process *process)
{
    const pid_t pid = search->pid;
    if (search->planned.has_new &&
        (process->flags & (NMT_LEDGER_ATTACHED | NMT_LEDGER_PRELOADED))) {
        search->request->action = NMT_CONTROL_FOLLOW;
        return;
    }
    tell_refusals(&search->request->plans);
    cli_fail(
        "process %d is already tracked%s; see `nmt report %d`. --level alone changes its level",
        pid,
        process->flags & NMT_LEDGER_ATTACHED    ? ""
        : process->flags & NMT_LEDGER_PRELOADED ? ", from its start and until it ends"
                                                : ": it links libnmt",
        pid);
}

/* By the test that `nmt report` makes. Returns whether an earlier attachment has left figures. */
static bool check_if_tracked(struct search *search)
{
    struct nmt_ledger_file file;
    struct nmt_error ignored;
    if (!nmt_locate_live_ledger(search->pid, &file, &ignored))
        return false;
    struct nmt_snapshot *summary = nmt_ledger_file_read(&file, NULL, &ignored);
    nmt_ledger_file_close(&file);
    if (summary != NULL && summary->process.level != NMT_LEVEL_OFF)
        follow_or_reject(search, &summary->process);
    nmt_snapshot_destroy(summary);
    return search->request->action == NMT_CONTROL_ATTACH;
}

/* Gives a process that is in the middle of exec a moment to load libc. */
static void open_image(struct search *search, struct image *image)
{
    for (int64_t start_ns = nmt_borrow_now_ns();; usleep(10 * RESPITE_US)) {
        process_list_threads(search->pid, &search->threads);
        const bool is_open = image_open(image, search->threads.at[0]);
        if (is_open && image->libc != NULL)
            return;
        const int64_t now_ns = nmt_borrow_now_ns();
        const bool is_late = now_ns > start_ns + ROUND_NS;
        if (is_late && !is_open)
            process_explain_refusal(search->pid, search->threads.at[0]);
        else if (is_late && (image->loader == NULL || now_ns > search->deadline_ns))
            cli_fail("process %d is statically linked or uses neither glibc nor musl, so it cannot "
                     "load nmt",
                     search->pid);
        image_close(image);
    }
}

/* An interrupt would not harm the process, but might leave its errno changed. */
static void hold_signals(int how)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGTSTP);
    sigaddset(&signals, SIGCHLD);
    sigprocmask(how, &signals, NULL);
}

/* The request has been carried out. Returns NULL, or what kept it from the patches. */
static const char *finish(struct search *search, const struct image *image, int64_t timeout_ns)
{
    const bool detaches = search->request->action == NMT_CONTROL_DETACH;
    const char *obstacle = NULL;
    if (detaches || search->planned.has_new)
        obstacle =
            patches_write(search->pid, &search->patches, detaches ? PATCHES_UNDO : PATCHES_APPLY,
                          nmt_borrow_now_ns() + timeout_ns, &search->longest_pause_ns);
    pid_t straggler = detaches ? await_stragglers(search, image, timeout_ns) : 0;
    if (straggler != 0)
        cli_note("thread %d is still inside nmt, so one figure may yet change", straggler);
    return obstacle;
}

/* Returns as finish(). */
static const char *deliver(struct search *search, bool must_await, int64_t timeout_ns)
{
    const char *obstacle = NULL;
    bool delivered;
    search->deadline_ns = nmt_borrow_now_ns() + timeout_ns;
    do {
        struct image image;
        open_image(search, &image);
        hold_signals(SIG_BLOCK);
        pid_t straggler = must_await ? await_stragglers(search, &image, timeout_ns) : 0;
        if (straggler != 0)
            cli_fail("process %d is unchanged: thread %d is still inside nmt since the last "
                     "attachment; try again",
                     search->pid, straggler);
        must_await = false;
        delivered = search_round(search, &image);
        if (delivered)
            obstacle = finish(search, &image, timeout_ns);
        hold_signals(SIG_UNBLOCK);
        image_close(&image);
    } while (!delivered && nmt_borrow_now_ns() < search->deadline_ns);
    if (!delivered)
        cli_fail("process %d came to no safe point in time, and is unchanged: its last thread %s",
                 search->pid, search->obstacle);
    return obstacle;
}

/* Replaces the remark that stood in the ledger while the code was being patched. */
static void tell_outcome(struct search *search, const char *obstacle, int64_t timeout_ns)
{
    const uint32_t action = search->request->action;
    if (obstacle != NULL)
        plans_refuse_new(&search->planned, obstacle);
    else
        plans_remark_on_new(
            &search->planned,
            action == NMT_CONTROL_FOLLOW
                ? "is counted only since `nmt attach` found it, without its older blocks."
                : "");
    search->planned.has_new = false;
    search->request->action = NMT_CONTROL_FOLLOW;
    deliver(search, false, timeout_ns);
    search->request->action = action;
}

static void locate_files(struct search *search, const struct image *image)
{
    const pid_t tid = image->tid;
    struct nmt_control *request = search->request;
    const char *shim_path = image->is_musl ? cli_musl_preload_path() : cli_preload_path();
    if (shim_path == NULL)
        cli_fail("process %d " CLI_NO_MUSL_SHIM, search->pid);
    const char *folder = request->folder[0] != '\0' ? request->folder : NMT_FOLDER_PARENT;
    request->grants_ledger =
        request->action == NMT_CONTROL_ATTACH && !container_shares_folder(tid, folder);
    search->files =
        (struct remote_files){search->pid, shim_path, container_shares_file(tid, shim_path),
                              request->grants_ledger ? cli_own_folder() : NULL};
}

int64_t attach_deliver(pid_t pid, struct nmt_control *request, struct attach_limits limits)
{
    struct search search = {.pid = pid,
                            .request = request,
                            .planned = {.plans = &request->plans},
                            .despite_seccomp = limits.despite_seccomp,
                            .obstacle = "was busy with signals",
                            .deadline_ns = nmt_borrow_now_ns() + limits.timeout_ns};
    process_list_threads(pid, &search.threads);
    process_check(pid, search.threads.at[0]);
    struct image image;
    open_image(&search, &image);
    locate_files(&search, &image);
    plans_of_process(&image, &search.planned);
    image_close(&image);
    const bool attaches = request->action == NMT_CONTROL_ATTACH;
    const bool must_await = attaches && check_if_tracked(&search);
    signal(SIGCHLD, SIG_DFL); /* if it is ignored, no stop is announced */

    const bool patches = attaches && search.planned.has_new;
    if (patches)
        plans_remark_on_new(&search.planned, "may not be counted: `nmt attach` has not finished "
                                             "patching it. Run `nmt attach` again.");
    const char *obstacle = deliver(&search, must_await, limits.timeout_ns);
    if (patches) {
        tell_outcome(&search, obstacle, limits.timeout_ns);
    } else if (obstacle != NULL) {
        cli_note("the allocator's entry points stay patched, and only forward: a thread %s",
                 obstacle);
    }
    if (attaches)
        tell_refusals(&request->plans);
    free(search.planned.functions.at);
    free(search.threads.at);
    return search.longest_pause_ns;
}
