/* A jump covers several instructions, so no thread may run while it is written, and none may be
 * about to go on between two of them: now, or when a signal handler returns. Whatever happens to
 * nmt, each entry point is left either as it was or patched. */
#include "attach/patches.h"

#include "attach/borrow.h"
#include "attach/process.h"
#include "base/compiler.h"
#include "cli.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* Between two tries the process runs this many times as long as the first of them took. */
enum { RESPITE_FACTOR = 9 };

#define STOP_LIMIT_NS (NMT_NS_PER_SECOND / 4)

struct stopped_thread {
    pid_t tid;
    struct nmt_borrowed *thread; /* NULL if it has ended */
};

struct world {
    pid_t pid;
    const struct nmt_patches *patches;
    enum patch_direction direction;
    thread_list listed;
    NMT_ARRAY(struct stopped_thread) stopped;
    pid_t late; /* one that did not stop in time, and still will; or 0 */
};

static const char transferring[] = "was blocked in a transfer that a stop would cut short";

bool patches_have_trampoline_at(const struct nmt_patches *patches, uint64_t address)
{
    for (const struct nmt_patch *patch = patches->at; patch < patches->at + patches->count; patch++)
        if (address >= patch->trampoline.start && address < patch->trampoline.end)
            return true;
    return false;
}

/* It is not if it has been written already, or if its module has been unloaded. */
static bool is_due(const struct world *world, const struct nmt_borrowed *thread,
                   const struct nmt_patch *patch)
{
    uint8_t now[NMT_JUMP_BYTES];
    return nmt_borrow_read(thread, patch->address, now, sizeof now) &&
           memcmp(now, world->direction == PATCHES_APPLY ? patch->original : patch->jump,
                  sizeof now) == 0;
}

static bool is_stopped(const struct world *world, pid_t tid)
{
    NMT_EACH (stopped, world->stopped) {
        if (stopped->tid == tid)
            return true;
    }
    return false;
}

static const char *stop_thread(struct world *world, pid_t tid)
{
    if (process_thread_activity(tid) == THREAD_TRANSFERRING)
        return transferring;
    struct nmt_borrowed *thread = nmt_borrow_stop(tid, nmt_borrow_now_ns() + STOP_LIMIT_NS);
    if (thread == NULL && errno == ETIMEDOUT)
        world->late = tid;
    if (thread == NULL && errno != ESRCH)
        return errno == EAGAIN ? "was busy with signals" : "could not be stopped";
    if (!nmt_array_push(&world->stopped, (struct stopped_thread){tid, thread}))
        cli_fail("not enough memory");
    return NULL;
}

/* A thread that still runs may start another, so it lists them until none is new. The first look
 * spares the others a stop that is bound to be in vain. */
static const char *stop_all(struct world *world)
{
    process_try_list_threads(world->pid, &world->listed);
    NMT_EACH (tid, world->listed) {
        if (process_thread_activity(*tid) == THREAD_TRANSFERRING)
            return transferring;
    }
    for (size_t before = SIZE_MAX; before != world->stopped.count;) {
        before = world->stopped.count;
        NMT_EACH (tid, world->listed) {
            const char *obstacle = is_stopped(world, *tid) ? NULL : stop_thread(world, *tid);
            if (obstacle != NULL)
                return obstacle;
        }
        process_try_list_threads(world->pid, &world->listed);
    }
    return NULL;
}

static bool is_within_jump(uint64_t pc, const void *context)
{
    const struct nmt_patches *patches = context;
    for (const struct nmt_patch *patch = patches->at; patch < patches->at + patches->count; patch++)
        if (pc > patch->address && pc < patch->address + NMT_JUMP_BYTES)
            return true;
    return false;
}

static const char *write_all(const struct world *world)
{
    const struct nmt_patches *patches = world->patches;
    const bool applies = world->direction == PATCHES_APPLY;
    const struct nmt_borrowed *writer = NULL;
    NMT_EACH (stopped, world->stopped) {
        if (stopped->thread == NULL)
            continue;
        writer = stopped->thread;
        if (applies && nmt_borrow_may_resume_at(writer, is_within_jump, patches))
            return "was at the very start of an entry point";
    }
    for (const struct nmt_patch *patch = patches->at; patch < patches->at + patches->count; patch++)
        if (writer != NULL && is_due(world, writer, patch) &&
            !nmt_borrow_write_code(writer, patch->address, applies ? patch->jump : patch->original,
                                   NMT_JUMP_BYTES))
            return "did not let nmt write to its code";
    return NULL;
}

static const char *try_once(struct world *world)
{
    const char *obstacle = stop_all(world) ?: write_all(world);
    NMT_EACH (stopped, world->stopped) {
        if (stopped->thread != NULL)
            nmt_borrow_release(stopped->thread);
    }
    world->stopped.count = 0;
    return obstacle;
}

/* It may hold locks, so it must not stand still through a respite. */
static void release_late_thread(struct world *world, int64_t deadline_ns)
{
    struct nmt_borrowed *thread =
        world->late != 0 ? nmt_borrow_stop(world->late, deadline_ns) : NULL;
    if (thread != NULL)
        nmt_borrow_release(thread);
    world->late = 0;
}

const char *patches_write(pid_t pid, const struct nmt_patches *patches,
                          enum patch_direction direction, int64_t deadline_ns, int64_t *pause_ns)
{
    struct world world = {pid, patches, .direction = direction};
    const char *obstacle = NULL;
    while (patches->count > 0) {
        const int64_t start_ns = nmt_borrow_now_ns();
        obstacle = try_once(&world);
        const int64_t end_ns = nmt_borrow_now_ns();
        *pause_ns = NMT_MAX(*pause_ns, end_ns - start_ns);
        release_late_thread(&world, deadline_ns);
        const int64_t left_ns = deadline_ns - nmt_borrow_now_ns();
        if (obstacle == NULL || left_ns <= 0)
            break;
        usleep(NMT_MIN((end_ns - start_ns) * RESPITE_FACTOR, left_ns) / 1000);
    }
    free(world.listed.at);
    free(world.stopped.at);
    return obstacle;
}
