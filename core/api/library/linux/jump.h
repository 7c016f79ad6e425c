/* Functions that only jump to another, whatever its type.
 *
 * That holds for functions that take and return integers and pointers. The call must be a tail
 * call, so that the target finds the program's frame as its caller's: the build sees to that. */
#ifndef NMT_API_LIBRARY_LINUX_JUMP_H
#define NMT_API_LIBRARY_LINUX_JUMP_H

#include "base/compiler.h"

#include <stdint.h>

#define NMT_ANY_PARAMETERS                                                                         \
    uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f
#define NMT_ANY_ARGUMENTS a, b, c, d, e, f

typedef uintptr_t nmt_any_function(NMT_ANY_PARAMETERS);

/* Defines the function name, and name_target, where it leads. */
#define NMT_JUMP(name, first_target)                                                               \
    static nmt_any_function *_Atomic name##_target = first_target;                                 \
    uintptr_t name(NMT_ANY_PARAMETERS)                                                             \
    {                                                                                              \
        return nmt_load_plain(&name##_target)(NMT_ANY_ARGUMENTS);                                  \
    }

#endif
