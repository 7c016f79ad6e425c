/* Moves the first instructions of an x86-64 function, to make room for a jump. */
#ifndef NMT_CLI_PATCH_MOVE_H
#define NMT_CLI_PATCH_MOVE_H

#include "tools/preload/embedded/plan.h"

/* The function may use `room` bytes at code, padding included. Returns NULL, or why it cannot be
 * moved, which completes "its start ...". That no other code branches into the jump is for the
 * caller to check. */
const char *patch_move(const uint8_t *code, size_t room, struct nmt_moved *moved);

#endif
