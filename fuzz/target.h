/* Each fuzz/NAME.c is a target that defines this. docs/regions.md tells how to add one. */
#ifndef NMT_FUZZ_TARGET_H
#define NMT_FUZZ_TARGET_H

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
