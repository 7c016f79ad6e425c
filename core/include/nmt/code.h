/* Names for generated code. A frame inside a registered range appears in reports under the name
 * that the range had when the stack was taken, wherever the code has gone since.
 *
 * A stack continues through such code if the code keeps a frame pointer and was reached by a call.
 * Calls about different ranges may run at the same time; those about the same addresses must not.
 * While tracking is off, they record nothing and succeed. */
#ifndef NMT_CODE_API_H
#define NMT_CODE_API_H

#include <nmt/base.h>

#define NMT_MAX_CODE_BYTES      ((size_t)1 << 30)
#define NMT_MAX_CODE_NAME_BYTES 4096

/* Names the code at start, and drops any ranges that it overlaps. The name is copied; a longer one
 * than NMT_MAX_CODE_NAME_BYTES is cut. Each distinct name stays in memory for good.
 *
 * Errors: NMT_EINVAL for a null or empty name, or a range that is empty, too large or wraps.
 *         NMT_ENOMEM. */
NMT_API nmt_status nmt_code_register(const void *start, size_t bytes, const char *name);

/* The range that was registered at from now lies at to, where it replaces any that it overlaps.
 *
 * Errors: NMT_ENOENT if no range starts at from. NMT_EINVAL if it would wrap. NMT_ENOMEM, after
 *         which the code has no name. */
NMT_API nmt_status nmt_code_move(const void *from, const void *to);

/* Errors: NMT_ENOENT if no range starts there. */
NMT_API nmt_status nmt_code_drop(const void *start);

#include <nmt/disabled.h>

#endif
