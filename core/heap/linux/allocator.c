#include "heap/heap.h"

#include <stdlib.h>

struct nmt_allocator nmt_allocator = {malloc, free, calloc, realloc,
                                      .posix_memalign = posix_memalign};
