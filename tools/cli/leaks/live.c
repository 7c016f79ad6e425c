#include "leaks/live.h"

#include "attach/process.h"
#include "leaks/scan.h"
#include "leaks/suppressions.h"

static const char *no_fork, *force;

const struct cli_option leak_live_options[] = {
    {"no-fork", 0, NULL, "make no copy; stop the process while all is read", &no_fork, NULL},
    {"force", 0, NULL, "stop it even if that cuts a blocked write short", &force, NULL},
    {0},
};

bool leak_has_live_options(void)
{
    return no_fork != NULL || force != NULL || leak_has_suppressions();
}

void leak_require_one_process(const struct nmt_target *target)
{
    if (nmt_target_extent(target) != NMT_ONE_PROCESS)
        cli_usage_error("a scan for leaks takes one process, not a tree or a cgroup; `nmt ps` "
                        "lists them, and `nmt run --leaks` scans all of a run");
}

struct nmt_snapshot *leak_read_target(struct nmt_target *target, enum nmt_read_level level,
                                      struct nmt_error *error)
{
    const pid_t pid = nmt_target_live_pid(target);
    leak_require_one_process(target);
    if (pid == 0) {
        nmt_fail(error, "cannot scan the process for leaks: it has ended");
        return NULL;
    }
    const struct leak_request request = {pid, .never_forks = no_fork != NULL,
                                         .cuts_transfers = force != NULL};
    struct leak_outcome outcome;
    struct nmt_error cause;
    cli_progress_begin();
    struct leak_scan *scan = leak_scan_take(request, &outcome, &cause);
    if (outcome.was_refused)
        process_explain_refusal(pid, nmt_proc_live_thread(pid));
    struct nmt_snapshot *snapshot = scan != NULL ? nmt_target_read(target, level, &cause) : NULL;
    if (snapshot == NULL)
        leak_scan_free(scan);
    if (snapshot == NULL || !leak_scan_judge(scan, snapshot, &cause)) {
        nmt_snapshot_destroy(snapshot);
        nmt_fail(error, "cannot scan process %d: %s", pid, cause.text);
        return NULL;
    }
    cli_note("stopped process %d for %.1f ms%s%s", pid, (double)outcome.stopped_ns / 1e6,
             outcome.why_not_forked != NULL ? ", while all of its memory was read, because " : "",
             outcome.why_not_forked ?: "");
    return snapshot;
}
