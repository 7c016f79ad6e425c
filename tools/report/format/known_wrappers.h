/* The functions that standard libraries and well-known programs allocate through. */
#ifndef NMT_REPORT_FORMAT_KNOWN_WRAPPERS_H
#define NMT_REPORT_FORMAT_KNOWN_WRAPPERS_H

#include "report/snapshot.h"

/* A wrapper, container or glue of the standard library of C, C++ or Rust. */
bool nmt_frame_is_standard(const struct nmt_frame *frame);
/* A part of the allocator of a well-known program or library. */
bool nmt_frame_is_known_allocator(const struct nmt_frame *frame);
/* It lies under every main() or thread. */
bool nmt_frame_is_start_up(const struct nmt_frame *frame);
bool nmt_frame_is_like_malloc(const struct nmt_frame *frame);
/* It lies in libc or its like, of which only the entry points interest a reader. */
bool nmt_frame_is_in_runtime(const struct nmt_frame *frame);

#endif
