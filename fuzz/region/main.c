/* region-trace replay|minimise FILE */
#include "model.h"
#include "player.h"
#include "tests/portable.h"

#include <stdlib.h>
#include <string.h>

static struct trace trace;

#if HAS_POSIX
#include <sys/prctl.h>

enum { HANG_SECONDS = 5, SHIFT_TRIES = 1000, LONGEST_SHIFT = 100 };

static struct trace candidate;

/* In a child, since a failure leaves the tracker in any state. */
static bool fails(const struct trace *tried)
{
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        close(STDERR_FILENO);
        alarm(HANG_SECONDS);
        play(tried, &(struct play_counts){0});
        _exit(EXIT_SUCCESS);
    }
    int status;
    return child > 0 && waitpid(child, &status, 0) == child && status != 0;
}

static bool keep_candidate_if_it_fails(void)
{
    bool is_kept = fails(&candidate);
    if (is_kept)
        trace = candidate;
    return is_kept;
}

/* In a fresh process nmt makes more calls than in the fuzzer's, so a pause may come too early. */
static bool shift_pauses(void)
{
    unsigned seed = 1;
    for (unsigned tries = 0; tries < SHIFT_TRIES; tries++) {
        bool has_pause = false;
        candidate = trace;
        for (struct step *step = candidate.steps; step < candidate.steps + trace.count; step++) {
            has_pause |= step->pause != 0;
            if (step->pause != 0 && rand_r(&seed) % 2 == 0)
                step->pause += (uint64_t)rand_r(&seed) % LONGEST_SHIFT;
        }
        if (!has_pause || keep_candidate_if_it_fails())
            return has_pause;
    }
    return false;
}

static bool drop_steps(void)
{
    size_t before = trace.count;
    for (size_t length = (trace.count + 1) / 2; length > 0; length /= 2) {
        for (size_t first = 0; first + length <= trace.count;) {
            candidate = trace;
            candidate.count -= length;
            memcpy(candidate.steps + first, trace.steps + first + length,
                   (candidate.count - first) * sizeof *trace.steps);
            first += keep_candidate_if_it_fails() ? 0 : length;
        }
    }
    return trace.count < before;
}

/* Lowers a field of a candidate's step by ever smaller multiples of unit. */
static bool lower(uint64_t *field, uint64_t unit)
{
    bool is_lowered = false;
    candidate = trace;
    for (uint64_t units = *field / unit; units > 0 && units <= TRACE_PAGES; units /= 2) {
        if (*field >= units * unit) {
            *field -= units * unit;
            is_lowered |= keep_candidate_if_it_fails();
            candidate = trace;
        }
    }
    return is_lowered;
}

static bool simplify_steps(void)
{
    bool is_simpler = false;
    for (struct step *step = candidate.steps; step < candidate.steps + trace.count; step++) {
        is_simpler |= lower(&step->repeat, 1);
        is_simpler |= lower(&step->bytes, TRACE_PAGE_BYTES);
        is_simpler |= lower(&step->category, 1);
        is_simpler |= lower(&step->stack, 1);
    }
    return is_simpler;
}

/* With the model's totals, as far as no pause leaves the order of the changes open. */
static void state_totals(void)
{
    static struct model model;
    for (struct step *step = trace.steps; step < trace.steps + trace.count && !step->pause;
         step++) {
        if (step->operation == CASE)
            model = (struct model){.origin = step->offset};
        if (step->operation >= FIND)
            continue;
        if (!trace_step_fits_model(step))
            return;
        struct step once = *step;
        for (uint64_t i = 0; i <= step->repeat; i++, once.offset += step->stride) {
            if (!model_refuses(&model, &once))
                model_apply(&model, &once);
        }
        step->reserved_bytes = model.totals[0][0].reserved_bytes;
        step->committed_bytes = model.totals[0][0].committed_bytes;
    }
}

static int minimise(void)
{
    for (size_t i = 0; i < trace.count; i++)
        trace.steps[i].reserved_bytes = trace.steps[i].committed_bytes = UNSTATED;
    if (!fails(&trace) && !shift_pauses()) {
        fputs("region-trace: the tracker agrees with the model on this trace\n", stderr);
        return EXIT_FAILURE;
    }
    do
        drop_steps();
    while (simplify_steps() && drop_steps());
    state_totals();
    trace_write(stdout, &trace);
    return EXIT_SUCCESS;
}
#else
static int minimise(void)
{
    fputs("region-trace: minimise needs fork()\n", stderr);
    return 2;
}
#endif

int main(int argc, char **argv)
{
    bool is_replay = argc == 3 && strcmp(argv[1], "replay") == 0;
    if (!is_replay && (argc != 3 || strcmp(argv[1], "minimise") != 0)) {
        fputs("usage: region-trace replay|minimise FILE\n", stderr);
        return 2;
    }
    if (!trace_read(&trace, argv[2]))
        return 2;
    if (!is_replay)
        return minimise();
    play(&trace, &(struct play_counts){0});
    printf("all %zu steps agree\n", trace.count);
    return EXIT_SUCCESS;
}
