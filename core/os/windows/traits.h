/* The part of os.h that is constant or inline: see linux/traits.h. */
#ifndef NMT_OS_WINDOWS_TRAITS_H
#define NMT_OS_WINDOWS_TRAITS_H

#define NMT_OS_MAX_PAGE_BYTES  (64u << 10)
#define nmt_os_window_bytes()  ((size_t)NMT_OS_MAX_PAGE_BYTES)
#define NMT_OS_WINDOW_DISTANCE ((ptrdiff_t)1 << 40)

#define NMT_OS_CHARGES_COMMITS true
void *nmt_os_reserve(size_t bytes);
bool nmt_os_commit(void *start, size_t bytes);

/* A field of the thread's environment block. */
#define NMT_TEB_WORD(offset) (*(const volatile __seg_gs uintptr_t *)(offset))
enum { NMT_TEB_STACK_BASE = 0x08, NMT_TEB_STACK_LIMIT = 0x10, NMT_TEB_THREAD_ID = 0x48 };

#define NMT_TEB_LAST_ERROR (*(volatile __seg_gs uint32_t *)0x68)

static inline void nmt_restore_last_error(const uint32_t *error)
{
    NMT_TEB_LAST_ERROR = *error;
}

#define NMT_KEEP_LAST_ERROR()                                                                      \
    __attribute__((cleanup(nmt_restore_last_error), unused)) const uint32_t last_error_ =          \
        NMT_TEB_LAST_ERROR

#define NMT_OS_TRACKS_STACKS true

static inline struct nmt_range nmt_os_current_stack(void)
{
    return (struct nmt_range){NMT_TEB_WORD(NMT_TEB_STACK_LIMIT), NMT_TEB_WORD(NMT_TEB_STACK_BASE)};
}

#define NMT_OS_HOME_SPACE_BYTES 32

static inline uint32_t nmt_os_killable_thread(void)
{
    return (uint32_t)NMT_TEB_WORD(NMT_TEB_THREAD_ID);
}

#define NMT_OS_TELLS_UNLOADS true
void nmt_os_watch_unloads(void (*function)(void));

#endif
