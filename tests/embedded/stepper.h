/* Checks the instruction mover against the CPU. A child process single-steps the start of a
 * function, and then its patched form, from the same state. */
#ifndef NMT_TESTS_EMBEDDED_STEPPER_H
#define NMT_TESTS_EMBEDDED_STEPPER_H

#include <stddef.h>
#include <stdint.h>

enum verdict { MOVE_REFUSED, MOVE_RIGHT, MOVE_WRONG };

/* The seed gives the registers, the flags and the place of the moved code. */
enum verdict step_original_and_moved(const uint8_t *code, size_t bytes, uint64_t seed);

#endif
