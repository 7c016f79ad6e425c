/* The life of nmt in a process: it starts on first use, starts again in a fork child, and tells
 * threads of any change through one word, the stamp, which every operation compares anyway. */
#ifndef NMT_PROCESS_H
#define NMT_PROCESS_H

#include "ledger/table.h"

/* Lives in a page that fork wipes, so a child's first operation finds a stamp that no thread knows,
 * even if no atfork handler ran. */
struct nmt_gate {
    _Atomic uint64_t stamp;
    _Atomic uint32_t state;
    _Atomic uint32_t ending_threads;
    bool survives_fork; /* the kernel cannot wipe the page */
};

/* The stamps of a running process are at least this. The values below it are free for threads. */
#define NMT_FIRST_STAMP 16

extern NMT_HIDDEN struct nmt_gate *_Atomic nmt_gate;

NMT_INLINE uint64_t nmt_stamp(void)
{
    /* Acquire on the pointer pairs with the CAS that sets it. A thread acts on a new stamp only in
     * its slow path, which reads it again. */
    return nmt_load(&atomic_load_explicit(&nmt_gate, memory_order_acquire)->stamp);
}

/* Starts nmt, or starts it again in a child, unless it is running. May block while another thread
 * does so. False if it cannot start: then nothing else in the tracker may be called. */
bool nmt_start(void);
/* Neither holds in a child before its first operation. */
bool nmt_is_starting(void);
bool nmt_is_running(void);

/* False in a vfork child, which runs on its parent's books. nmt has started. */
bool nmt_is_own_process(bool if_unknown);

/* These two use no thread-local storage. */

/* The process is ending by its own choice: marks its ledger so, or removes it. */
void nmt_finish(void);
/* Around a call that ends the program unless it fails, such as exec: flags says how, or is 0 after
 * the failure. False, with no effect, in a vfork child. */
bool nmt_note_leaving(uint32_t flags);

/* Set by `nmt detach`. A free checks it before it looks for its block, and leaves the books alone,
 * so from then on only a thread's end changes them. */
extern NMT_HIDDEN atomic_bool nmt_is_detached;
/* Starts the books afresh, unless a thread is ending just now; one that ends meanwhile waits.
 * Tracking must be off, with no operation left over from when it was on. */
bool nmt_clear_books_if_idle(void);
/* Around what a thread does to the books as it ends. False if nmt is not running. */
bool nmt_thread_exit_begin(void);
void nmt_thread_exit_end(void);

bool nmt_follows_children(void);

/* Sends every thread through its slow path once, where it sees what was written before this. */
void nmt_restamp(void);

/* While on, every operation takes its slow path: for features that must see each one. */
void nmt_detour(bool on);
bool nmt_is_detoured(void);

static inline nmt_level nmt_current_level(void)
{
    return (nmt_level)nmt_load(&nmt_header()->level);
}

void nmt_change_level(nmt_level level);

/* Makes the ledger file unless there is one, even after a failure. "" is the default folder. Only
 * while tracking is off. */
bool nmt_publish_in(const char *folder);

/* The number of forks between the process that nmt first started in and this one. */
uint32_t nmt_fork_count(void);

#endif
