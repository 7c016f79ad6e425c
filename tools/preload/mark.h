/* A mark says that a thread is inside a call which a hook has passed on. It is the frame of that
 * hook, or 0. One that a longjmp() has left behind ends with the first call from that depth or
 * above. */
#ifndef NMT_PRELOAD_MARK_H
#define NMT_PRELOAD_MARK_H

#include "base/compiler.h"

#include <unwind.h>

#ifdef __x86_64__ /* it saves an instruction at each use */
register uintptr_t nmt_stack_pointer __asm__("rsp");
#define NMT_FRAME() nmt_stack_pointer
#else
#define NMT_FRAME() ((uintptr_t)__builtin_frame_address(0))
#endif

/* The unwinder calls the function for a hook that an exception or a cancellation leaves. A cleanup
 * attribute would do the same, but needs libgcc_s. */
#define NMT_DEFINE_MARK(mark)                                                                      \
    static NMT_THREAD_LOCAL uintptr_t mark;                                                        \
    static __attribute__((used))                                                                   \
    _Unwind_Reason_Code clear_##mark(int version, _Unwind_Action actions)                          \
    {                                                                                              \
        (void)version;                                                                             \
        if (actions & _UA_CLEANUP_PHASE)                                                           \
            (mark) = 0;                                                                            \
        return _URC_CONTINUE_UNWIND;                                                               \
    }

#define NMT_IS_MARKED(mark) ((mark) > NMT_FRAME())

/* The value of call, which runs marked. Afterwards the mark is outer. */
#define NMT_MARKED(mark, outer, call)                                                              \
    __extension__({                                                                                \
        const uintptr_t outer_ = outer;                                                            \
        __asm__ volatile(".cfi_personality 0x1b, clear_" #mark); /* pc-relative, 4 bytes */        \
        (mark) = NMT_FRAME();                                                                      \
        __auto_type result_ = call;                                                                \
        (mark) = outer_;                                                                           \
        result_;                                                                                   \
    })

#endif
