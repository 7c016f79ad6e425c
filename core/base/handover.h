/* Where the host's own data passes from one thread to another through nmt's atomics. A host that is
 * built with ThreadSanitizer cannot see those, and would report a race unless it is told. */
#ifndef NMT_BASE_HANDOVER_H
#define NMT_BASE_HANDOVER_H

#include "base/compiler.h"

#include <stddef.h>

/* An instrumented tracker must pass without this help. */
#ifdef NMT_UNDER_TSAN
#define NMT_TELL_SANITIZER(function, address) ((void)(address))
#else
__attribute__((weak)) void __tsan_release(void *address), __tsan_acquire(void *address);
#define NMT_TELL_SANITIZER(function, address) (function != NULL ? function(address) : (void)0)
#endif

/* What a thread did before it gave an address comes before what another does after taking it. */
#define nmt_handover_give(address) NMT_TELL_SANITIZER(__tsan_release, address)
#define nmt_handover_take(address) NMT_TELL_SANITIZER(__tsan_acquire, address)

#endif
