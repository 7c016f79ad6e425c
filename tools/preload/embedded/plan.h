/* How to follow an embedded allocator: one that lies inside the executable or is hidden in a
 * library, so that its calls pass through no import. `nmt run` and `nmt attach` make a plan from
 * the module's file, and the shim applies it. docs/embedded-allocators.md has the whole story.
 *
 * Addresses are those in the file, unless a comment says otherwise. */
#ifndef NMT_PRELOAD_EMBEDDED_PLAN_H
#define NMT_PRELOAD_EMBEDDED_PLAN_H

#include "entries.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Names the file from which a program under `nmt run` reads its struct nmt_plans. */
#define NMT_PLAN_VARIABLE "NMT_PLAN"

enum {
    NMT_JUMP_BYTES = 5,
    NMT_MAX_DISPLACED_BYTES = NMT_JUMP_BYTES - 1 + 15,
    NMT_MAX_MOVED_BYTES = 48,
    NMT_MAX_ENTRIES = 192,
    NMT_MAX_MAPPERS = 32,
    NMT_MAX_OWN_CALLS = 1023,
    NMT_MAX_PLANS = 16,
};

/* The instructions that a jump at the start of a function displaces, and code that does the same
 * from elsewhere and goes on in the function. */
struct nmt_moved {
    uint8_t displaced[NMT_MAX_DISPLACED_BYTES], displaced_bytes;
    uint8_t code[NMT_MAX_MOVED_BYTES], code_bytes;
    /* Where code has a 32-bit distance, which is right for code at the function's own address. */
    uint8_t distances[NMT_JUMP_BYTES + 1], distance_count;
};

struct nmt_code_range {
    uint64_t start, end;
};

/* Where the allocator's own calls of its entry points return to. The rest of the module, such as a
 * new_handler, is the program's. */
struct nmt_own_calls {
    uint32_t count;
    uint32_t returns[NMT_MAX_OWN_CALLS];
};

struct nmt_plan {
    uint64_t key;         /* nmt_module_key() */
    char subject[128];    /* "The jemalloc in valkey-server" */
    char remark[384];     /* what reports say of the subject, or "" */
    bool has_malloc;      /* one of the entries is the module's plain malloc() */
    uint32_t entry_count; /* 0 if the allocator is to be left alone */
    struct nmt_planned_entry {
        uint64_t address;
        uint16_t name;    /* its place in nmt_entry_points */
        bool frees_alone; /* it is a free that takes only the block, and hands it to no other entry
                             point */
        struct nmt_moved moved;
    } entries[NMT_MAX_ENTRIES];
    struct nmt_own_calls own_calls;
    uint32_t mapper_count;
    struct nmt_code_range mappers[NMT_MAX_MAPPERS]; /* the allocator's callers of mmap() */
};

struct nmt_plans {
    uint64_t format; /* NMT_PLAN_FORMAT */
    uint32_t count;
    struct nmt_plan at[NMT_MAX_PLANS];
};

/* Tells plans from other data, and from those for a shim that has other entry points. */
#define NMT_PLAN_FORMAT                                                                            \
    (UINT64_C(0x6e6d74) << 40 | nmt_entry_point_count << 24 | sizeof(struct nmt_plans))

/* What the shim has prepared for `nmt attach` to write. These addresses are the process's. */
struct nmt_patches {
    uint32_t count;
    struct nmt_patch {
        uint64_t address;
        struct nmt_code_range trampoline;
        uint8_t original[NMT_JUMP_BYTES], jump[NMT_JUMP_BYTES];
    } at[4 * NMT_MAX_ENTRIES];
};

/* Adds to the 32-bit distance in field. False if the sum does not fit. */
static inline bool nmt_distance_add(uint8_t *field, int64_t change)
{
    int32_t distance;
    memcpy(&distance, field, sizeof distance);
    if (__builtin_add_overflow(distance, change, &distance))
        return false;
    memcpy(field, &distance, sizeof distance);
    return true;
}

/* Writes the moved code of a function to where it is to run. False if that is out of reach. */
static inline bool nmt_moved_place(const struct nmt_moved *moved, uint64_t function, uint8_t *place)
{
    memcpy(place, moved->code, moved->code_bytes);
    for (unsigned i = 0; i < moved->distance_count; i++)
        if (!nmt_distance_add(place + moved->distances[i], (int64_t)(function - (uintptr_t)place)))
            return false;
    return true;
}

/* False if it is too far. */
static inline bool nmt_jump_encode(uint8_t jump[NMT_JUMP_BYTES], uint64_t from, uint64_t to)
{
    memcpy(jump, (uint8_t[NMT_JUMP_BYTES]){0xe9}, NMT_JUMP_BYTES);
    return nmt_distance_add(jump + 1, (int64_t)(to - from - NMT_JUMP_BYTES));
}

#endif
