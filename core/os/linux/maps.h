/* Reads the kernel's list of this process's mappings, with what a hook may use: raw system calls
 * and a little stack. */
#ifndef NMT_OS_LINUX_MAPS_H
#define NMT_OS_LINUX_MAPS_H

#include <stdbool.h>
#include <stdint.h>

struct nmt_kernel_mapping {
    uint64_t start, end;
    bool is_accessible;
};

struct nmt_kernel_maps {
    long descriptor, next, count;
    char text[384];
};

bool nmt_kernel_maps_open(struct nmt_kernel_maps *maps);
/* In address order. False at the end. */
bool nmt_kernel_maps_next(struct nmt_kernel_maps *maps, struct nmt_kernel_mapping *out);
void nmt_kernel_maps_close(struct nmt_kernel_maps *maps);

#endif
