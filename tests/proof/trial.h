/* A trial runs in a child of the test, which never starts nmt itself. So each one begins afresh,
 * may be crippled or killed, and leaves a ledger for the test to read from outside. */
#ifndef NMT_TESTS_PROOF_TRIAL_H
#define NMT_TESTS_PROOF_TRIAL_H

#include "ledger/layout.h"

#include <nmt/base.h>
#include <sys/types.h>

/* Inside a trial, in place of cmocka's assertions. */
#define REQUIRE(condition) ((condition) ? (void)0 : fail_trial(__FILE__, __LINE__, #condition))
_Noreturn void fail_trial(const char *file, int line, const char *condition);
/* If the machine does not allow what the trial needs. */
_Noreturn void skip_trial(const char *need);

pid_t start_trial(void (*body)(void));
/* The status, as waitpid() gives it: 0 if the trial passed. */
int end_of_trial(pid_t trial);
/* Both, failing or skipping the test as the trial does. */
pid_t run_trial(void (*body)(void));

/* Runs the test in an empty folder. Its trials publish in ./ledgers, at detail level. */
#define TRIAL_TEST(test) cmocka_unit_test_setup_teardown(test, prepare_trials, clear_trials)
int prepare_trials(void **state);
int clear_trials(void **state);

/* Zeroed, and shared with all trials that start later. */
void *shared_memory(size_t bytes);
/* From now on this process and its trials have a file system of that size at folder. */
void mount_small_disk(const char *folder, size_t bytes);
/* With a file at path. */
void fill_disk(const char *path);

/* The few figures that the trials compare. */
struct totals {
    int64_t live_bytes, live_blocks, total_bytes, total_blocks, reserved_bytes, committed_bytes;
};
bool are_equal(struct totals a, struct totals b);
struct totals own_totals(void);
/* What a child that publishes starts from. */
struct totals inherited_totals(struct totals parent);

struct ledger {
    bool is_there;
    uint32_t flags;
    struct totals totals;
    int64_t losses[NMT_LOSS_KINDS];
    int64_t bytes_with_stacks; /* live; only if it was read in detail */
    size_t site_count, region_count;
};

/* Reads a process's ledger as the nmt command does. One that is there must be readable. */
struct ledger read_ledger(pid_t pid, nmt_level level);
/* What would be left of this process if it were killed now: the file, without its memory. */
struct ledger read_own_file(nmt_level level);
void remove_ledger(pid_t pid);
/* Saves it as a recording. Returns the error, or NULL. */
const char *save_ledger(pid_t pid, const char *path);
struct ledger read_recording(const char *path);

#endif
