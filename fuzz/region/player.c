#include "player.h"

#include "ledger/region_layout.h"
#include "subject.h"

#include <inttypes.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

struct actor {
    sem_t turn;
    bool is_started, is_paused;
    struct step step; /* with the offset of the repetition in hand */
    uint64_t calls_until_pause;
    bool has_published;
    /* An operation that publishes nothing must have seen one of the versions that it ran under. */
    uint64_t right_answers[TRACE_MOST_STEPS + 1];
    size_t right_answer_count;
    nmt_region found[TRACE_PAGES];
};

static struct model model;
static uint64_t version; /* that the model stands for */
static bool have_overlapped;
static bool has_left_model; /* then the rest of the case is checked by its stated totals alone */
static struct play_counts *play_counts;
static struct actor actors[TRACE_THREADS + 1];
static __thread struct actor *inside; /* while this thread's actor is in a call of nmt */

static void wait_for_turn(struct actor *actor)
{
    while (sem_wait(&actor->turn) != 0) {
    }
}

static bool is_query(const struct step *step)
{
    return step->operation >= FIND;
}

static void note_right_answer(struct actor *actor)
{
    const struct step *step = &actor->step;
    actor->right_answers[actor->right_answer_count++] =
        is_query(step) ? subject_expected_answer(&model, step)
                       : !model_refuses(&model, step) && model_would_change(&model, step);
}

/* A change takes effect in the model at the instant when it does in the tracker. */
static void follow_publication(struct actor *actor)
{
    if (subject_version() == version)
        return;
    CHECK(!is_query(&actor->step) && !actor->has_published && !model_refuses(&model, &actor->step),
          "a version was published for no reason");
    actor->has_published = true;
    version = subject_version();
    model_apply(&model, &actor->step);
    play_counts->tallest_tree = NMT_MAX(play_counts->tallest_tree, nmt_ref_height(version));
}

static void pause_actor(struct actor *actor)
{
    uint64_t before = version;
    actor->is_paused = have_overlapped = true;
    sem_post(&actors[0].turn);
    wait_for_turn(actor);
    actor->is_paused = false;
    note_right_answer(actor);
    if (version != before)
        ++*(is_query(&actor->step) ? &play_counts->overtaken_reads
                                   : &play_counts->overtaken_changes);
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the compiler's names */
void __cyg_profile_func_enter(void *function, void *caller);
void __cyg_profile_func_exit(void *function, void *caller);

void __cyg_profile_func_enter(void *function, void *caller)
{
    (void)function, (void)caller;
    struct actor *actor = inside;
    if (actor == NULL || actor->calls_until_pause == 0 || --actor->calls_until_pause != 0)
        return;
    inside = NULL;
    follow_publication(actor);
    pause_actor(actor);
    inside = actor;
}

void __cyg_profile_func_exit(void *function, void *caller)
{
    (void)function, (void)caller;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void perform_once(struct actor *actor)
{
    const struct step *step = &actor->step;
    actor->has_published = false;
    actor->right_answer_count = 0;
    note_right_answer(actor);

    inside = actor;
    uint64_t answer = is_query(step) ? subject_answer(&model, step, actor->found) : 0;
    nmt_status status = is_query(step) ? NMT_OK : subject_change(&model, step);
    inside = NULL;

    bool is_refused = !is_query(step) && model_refuses(&model, step);
    CHECK(status == (is_refused ? NMT_EINVAL : NMT_OK), "it returned: %s", nmt_status_text(status));
    follow_publication(actor);
    bool is_right = actor->has_published;
    for (size_t i = 0; i < actor->right_answer_count; i++)
        is_right |= actor->right_answers[i] == answer;
    CHECK(is_right, is_query(step) ? "a reader saw what never was" : "a change was lost");
    if (!is_query(step) && !is_refused && !actor->has_published && !have_overlapped)
        model_apply(&model, step); /* it may be an anomaly */
}

static void perform(struct actor *actor)
{
    for (uint64_t i = 0; i <= actor->step.repeat; i++, actor->step.offset += actor->step.stride)
        perform_once(actor);
}

static void *act(void *argument)
{
    for (;;) {
        wait_for_turn(argument);
        perform(argument);
        sem_post(&actors[0].turn);
    }
    return NULL;
}

static void give_turn(struct actor *actor, uint64_t pause)
{
    if (!actor->is_started) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, act, actor) == 0, "no thread could be started");
        pthread_detach(thread);
        actor->is_started = true;
    }
    actor->calls_until_pause = pause;
    sem_post(&actor->turn);
    wait_for_turn(&actors[0]);
}

static bool is_anyone_paused(void)
{
    bool is_paused = false;
    for (size_t i = 1; i <= TRACE_THREADS; i++)
        is_paused |= actors[i].is_paused;
    return is_paused;
}

static void check(const struct step *step)
{
    subject_check_tree();
    if (!has_left_model)
        subject_check_regions(&model);
    if (is_anyone_paused())
        return;
    if (!has_left_model)
        subject_check_totals(&model, have_overlapped);
    nmt_region_totals all;
    nmt_space_totals(NMT_PROCESS_SPACE, NMT_ALL, &all);
    CHECK((step->reserved_bytes == UNSTATED || step->reserved_bytes == all.reserved_bytes) &&
              (step->committed_bytes == UNSTATED || step->committed_bytes == all.committed_bytes),
          "%" PRIu64 " bytes are reserved and %" PRIu64 " committed, where the trace says %" PRIu64
          " and %" PRIu64,
          all.reserved_bytes, all.committed_bytes, step->reserved_bytes, step->committed_bytes);
}

static void finish_case(void)
{
    for (size_t i = 1; i <= TRACE_THREADS; i++) {
        if (actors[i].is_paused)
            give_turn(&actors[i], 0);
    }
    check(&(struct step){.reserved_bytes = UNSTATED, .committed_bytes = UNSTATED});
    subject_check_memory();
}

static void start_case(uint64_t origin)
{
    subject_reset(&model, origin);
    version = subject_version();
    have_overlapped = has_left_model = false;
}

static void take_step(const struct step *step)
{
    struct actor *actor = &actors[step->thread];
    subject_line = step->line;
    if (actor->is_paused)
        give_turn(actor, step->operation == RESUME ? step->pause : 0);
    if (step->operation == CASE) {
        finish_case();
        start_case(step->offset);
    } else if (has_left_model || !trace_step_fits_model(step)) {
        finish_case();
        has_left_model = true;
        if (!is_query(step))
            subject_change(&model, step);
    } else if (step->operation != RESUME) {
        actor->step = *step;
        if (actor == actors)
            perform(actor);
        else
            give_turn(actor, step->pause);
    }
    check(step);
}

static __attribute__((constructor)) void make_turns(void)
{
    for (size_t i = 0; i <= TRACE_THREADS; i++)
        sem_init(&actors[i].turn, false, 0);
}

void play(const struct trace *trace, struct play_counts *counts)
{
    play_counts = counts;
    start_case(0);
    for (size_t i = 0; i < trace->count; i++)
        take_step(&trace->steps[i]);
    finish_case();
}

void play_bytes(const uint8_t *data, size_t size, bool is_concurrent, struct play_counts *counts)
{
    static struct trace trace;
    trace_decode(&trace, data, size, is_concurrent);
    const char *path = getenv("NMT_FUZZ_TRACE");
    FILE *file = path != NULL ? fopen(path, "w") : NULL;
    if (file != NULL) {
        trace_write(file, &trace);
        fclose(file);
    }
    play(&trace, counts);
}
