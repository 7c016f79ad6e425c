/* What the tracker asks of the operating system, apart from the ledger's file and signal frames.
 *
 * Every function here is async-signal-safe, calls no allocator, takes no lock, is no cancellation
 * point and leaves errno, and the last error of Windows, alone. None of them passes through an
 * interposed mmap(), or makes a system call that the host's sandbox is known to forbid. */
#ifndef NMT_OS_OS_H
#define NMT_OS_OS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct nmt_range {
    uintptr_t start, end;
};

static inline bool nmt_range_holds(struct nmt_range range, uintptr_t address)
{
    return address - range.start < range.end - range.start;
}

#ifdef _WIN32
#include "os/windows/traits.h"
#else
#include "os/linux/traits.h"
#endif

/* Memory */

/* How many of a pointer's top bits the CPU ignores, so that programs and allocators keep a tag
 * there. */
#ifdef __aarch64__
#define NMT_OS_TAG_BITS 8
#else
#define NMT_OS_TAG_BITS 0
#endif

/* All that nmt keeps by address is kept by this. As in the kernel, a value in the upper half, such
 * as MAP_FAILED, stays as it is. */
static inline uintptr_t nmt_untagged(uintptr_t pointer)
{
    return pointer & (uintptr_t)((intptr_t)(pointer << NMT_OS_TAG_BITS) >> NMT_OS_TAG_BITS);
}

size_t nmt_os_page_bytes(void);
/* Zeroed private pages, away from where the host's go; or NULL. */
void *nmt_os_map(size_t bytes);
/* Replaces pages of ours by zeroed private ones. */
bool nmt_os_map_over(void *start, size_t bytes);
void nmt_os_unmap(void *start, size_t bytes);
/* Makes pages read as zeros in every child, however it was forked. False unless it is certain. */
bool nmt_os_wipe_on_fork(void *start, size_t bytes);
/* Gets storage for the pages that hold these bytes now, so that writing to them cannot fault. */
bool nmt_os_populate(void *start, size_t bytes);
/* Of the eight bytes at address, at the cost of a system call. If that is forbidden, neither holds.
 */
bool nmt_os_is_readable(uintptr_t address);
bool nmt_os_is_unreadable(uintptr_t address);

/* Visits the process's mappings in rising order, until visit returns false. Holds a descriptor
 * meanwhile. False if they cannot be listed. */
typedef bool nmt_mapping_visitor(void *context, struct nmt_range mapping, bool is_accessible);
bool nmt_os_visit_mappings(nmt_mapping_visitor *visit, void *context);

/* Threads */

#define NMT_OS_THREAD_NAME_BYTES 16

struct nmt_os_stack {
    uintptr_t floor; /* the stack reaches no lower, though it may not be mapped that far */
    uintptr_t top;   /* above every frame */
};

struct nmt_os_stack nmt_os_thread_stack(void);
/* 0 if the host forbids the question. */
uint32_t nmt_os_thread_id(void);
bool nmt_os_thread_has_ended(uint32_t thread_id);

/* For what nmt_os_killable_thread() gave, while that thread held something. */
static inline bool nmt_os_thread_was_killed(uint32_t holder)
{
    return nmt_os_killable_thread() != 0 && holder != 0 && nmt_os_thread_has_ended(holder);
}

void nmt_os_thread_name(char name[NMT_OS_THREAD_NAME_BYTES]);
/* Of any thread of this process. Holds a descriptor for a moment. */
bool nmt_os_name_of_thread(uint32_t thread_id, char name[NMT_OS_THREAD_NAME_BYTES]);
/* False on a thread that the host made without libc, where thread-local variables would fault. */
bool nmt_os_has_tls(void);
/* That reads where this points, and this reads nothing. It may take a system call, and be 0. */
uintptr_t nmt_os_thread_pointer(void);
void nmt_os_yield(void);
/* Leaves the CPU idle, which a yield does not, so that it can take over a thread that waits for
 * another CPU. nanoseconds is less than a second; a signal may cut it short. */
void nmt_os_nap(long nanoseconds);
/* For a destructor that runs at exit: has the function called after those of all modules. */
void nmt_os_after_destructors(void (*function)(void));
/* Calls wait. Another thread that crashes meanwhile is held back until a second after that. */
void nmt_os_defer_crashes(void (*wait)(void));
/* Returns the previous mask, for nmt_os_restore_signals(). */
uint64_t nmt_os_block_signals(void);
void nmt_os_restore_signals(uint64_t mask);

/* Once per process. */
void nmt_os_set_exit_hook(void (*hook)(void *));
/* Each copy of libc numbers its own keys, but a thread has one set of values. So a new copy must
 * give the hook's key to nobody else. key_create is its pthread_key_create(). */
void nmt_os_share_exit_hook(void *key_create);
/* Asks for the hook to run when this thread ends, which it may fail to do. The exception in this
 * file: it calls calloc() if the process held 32 thread-specific keys before nmt started. */
void nmt_os_arm_exit_hook(void);

/* The process */

struct nmt_os_identity {
    uint32_t pid, parent_pid;
    uint64_t pid_namespace, start_ticks; /* 0 if unknown */
};

/* False in a program of another C library. Then nothing else here may be called. */
bool nmt_os_is_supported(void);
/* Comes before all else, and returns the same. */
bool nmt_os_start(void);
/* Whether nmt is told when the host restricts its own system calls. Only then may an operation make
 * calls beyond those in docs/guarantees.md. */
bool nmt_os_sees_sandboxing(void);
void nmt_os_watch_sandboxing(bool on);

/* As pthread_atfork(), which locks and may allocate. */
void nmt_os_at_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void));

/* 0 if the host forbids the question. */
uint32_t nmt_os_process_id(void);
struct nmt_os_identity nmt_os_identity(void);
uint64_t nmt_os_unix_ns(void);
/* To make a file longer than this would kill the process. */
uint64_t nmt_os_file_size_limit(void);
/* These three work before libc has started. A privileged program gets no variable by name. */
char **nmt_os_environment(void);
const char *nmt_os_getenv(const char *name);
/* Writes the program's arguments, joined by spaces and with no NUL, and returns their length. */
size_t nmt_os_command(char *text, size_t capacity);
/* Writes "nmt: ", the parts up to a NULL, and a newline to standard error, as printable text. */
void nmt_os_warn(const char *const parts[]);
void nmt_os_write_error(const char *text, size_t length);

/* Loaded modules */

struct nmt_os_module {
    const void *handle; /* the loader frees this block once it has unmapped the module */
    const char *name;   /* as the loader has it: maybe relative, or empty for the executable */
    uintptr_t start, end, bias;
    uintptr_t code_start, code_end;
    const uint8_t *unwind_index; /* .eh_frame_hdr or .pdata; NULL if there is none */
    const uint8_t *unwind_start, *unwind_end;
    const uint8_t *build_id;
    uint32_t build_id_bytes;
};

bool nmt_os_find_module(uintptr_t address, struct nmt_os_module *module);
/* The module's readable segments, from number 0 on: constants, then code, then variables. Past the
 * last it is {0, 0}. */
struct nmt_range nmt_os_module_segment(const struct nmt_os_module *module, unsigned number);
/* False where it is not certain that the module can never be unloaded. */
bool nmt_os_module_is_permanent(const struct nmt_os_module *module);
/* An address in the dynamic loader. */
uintptr_t nmt_os_loader_address(void);
/* Whether this address of the module is in the code with which the loader or the program begins. */
bool nmt_os_is_entry_code(const struct nmt_os_module *module, uintptr_t address);
/* How far apart the malloc() at this address is known to keep the starts of its blocks, or 0. */
size_t nmt_os_malloc_spacing_bytes(uintptr_t malloc_address);
/* Has the modules that are loaded now get the usable size of a block from a function, if that knows
 * the block. Takes the loader's lock. */
typedef bool nmt_size_function(const void *block, size_t *bytes);
void nmt_os_limit_usable_size(nmt_size_function *function);
/* Writes the absolute path of a module that has a relative one, or of the program for NULL.
 * Returns its length. */
size_t nmt_os_module_path(const struct nmt_os_module *module, char *path, size_t capacity);
bool nmt_os_file_stamp(const char *path, uint64_t *bytes, uint64_t *modified_unix_ns);

#endif
