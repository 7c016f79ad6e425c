/* The state of the process, as every operation needs to know it.
 *
 * Threads learn of any change through one word, the generation. Each operation compares it with the
 * thread's key, and takes the slow path if they differ. */
#ifndef NMT_THREAD_PROCESS_H
#define NMT_THREAD_PROCESS_H

#include "base/upcalls.h"
#include "ledger/table.h"

enum nmt_phase { NMT_PHASE_STOPPED, NMT_PHASE_STARTING, NMT_PHASE_RUNNING, NMT_PHASE_FAILED };

/* fork() wipes this page. So a child's first operation finds a generation that no thread knows, and
 * starts nmt again. An atfork handler, which _Fork() and clone() pass by, is only for systems that
 * wipe nothing: see fork.h. */
struct nmt_state_page {
    _Atomic uint64_t generation;
    _Atomic uint32_t phase;
    _Atomic uint32_t ending_threads;
    _Atomic uint32_t starter; /* nmt_os_killable_thread() of the one that set out to start nmt */
    bool survives_fork;       /* the kernel cannot wipe the page */
};

/* A running process's generation is at least this. Lower values are free for threads' keys. */
#define NMT_FIRST_GENERATION 16
/* That of the placeholder for the page, until nmt first starts. */
#define NMT_GENERATION_BEFORE_START (NMT_FIRST_GENERATION - 1)

extern NMT_HIDDEN struct nmt_state_page *_Atomic nmt_state_page;

NMT_INLINE uint64_t nmt_generation(void)
{
    /* Acquire on the pointer pairs with the CAS that sets it. A thread acts on a new generation
     * only in its slow path, which reads it again. */
    return nmt_load(&atomic_load_explicit(&nmt_state_page, memory_order_acquire)->generation);
}

/* Sends every thread through its slow path once, where it sees what was written before this. */
void nmt_generation_advance(void);

/* In a fork child this is NMT_PHASE_STOPPED until its first operation. */
static inline enum nmt_phase nmt_phase(void)
{
    return (enum nmt_phase)atomic_load(&atomic_load(&nmt_state_page)->phase);
}

/* Starts nmt, or starts it again in a child, unless it is running. May block while another thread
 * does so. False if it cannot start: then nothing else in the tracker may be called. */
static inline bool nmt_start(void)
{
    return NMT_LIKELY(nmt_phase() == NMT_PHASE_RUNNING) || nmt_upcalls.start();
}

/* The program has turned tracking off, which a level that is written from outside cannot undo. */
extern NMT_HIDDEN atomic_bool nmt_has_shut_down;

static inline nmt_level nmt_current_level(void)
{
    return nmt_load(&nmt_has_shut_down) ? NMT_LEVEL_OFF : (nmt_level)nmt_load(&nmt_header()->level);
}

/* Starts nmt if need be. NMT_OK, NMT_EOFF or NMT_ENOMEM. */
nmt_status nmt_tracking_status(void);
/* Counts a call with a bad argument, and returns NMT_EINVAL. */
nmt_status nmt_bad_call(void);

/* False in a vfork child, which shares its parent's counters. nmt has started. */
bool nmt_is_own_process(bool if_unknown);

/* Set by `nmt detach`. A free then leaves the counters alone, so only a thread's end changes them.
 */
extern NMT_HIDDEN atomic_bool nmt_is_detached;

/* Around what a thread does to the counters as it ends, so that they are not reset meanwhile. False
 * if nmt cannot run. */
bool nmt_thread_exit_begin(void);
void nmt_thread_exit_end(void);

/* Orders the calls that change settings. Nothing that records ever takes it. */
void nmt_settings_lock(void);
void nmt_settings_unlock(void);

#endif
