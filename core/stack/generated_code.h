/* The names that a runtime has given its code, with <nmt/code.h>. */
#ifndef NMT_STACK_GENERATED_CODE_H
#define NMT_STACK_GENERATED_CODE_H

#include <stdint.h>

/* The frame code of the named range that holds address, or 0. */
uint32_t nmt_named_code_at(uintptr_t address);

#endif
