/* The mirror: the tables' copy in the ledger file.
 *
 * While the process publishes, each segment has a window on the file at a fixed distance. Writers
 * store each change to both places, in either order; without a mirror they store twice to one,
 * which costs less than asking. Nothing is ever read back, so fork is exact and the file needs no
 * trust. */
#ifndef NMT_LEDGER_MIRROR_H
#define NMT_LEDGER_MIRROR_H

#include "ledger/table.h"

/* From a record to its mirror; 0 while the process does not publish. */
extern NMT_HIDDEN _Atomic ptrdiff_t nmt_mirror_distance;

#define NMT_MIRROR_AT(field, distance) ((__typeof__(field))((char *)(field) + (distance)))
/* The mirror of a field, or the field itself while the process does not publish. */
#define NMT_MIRROR(field) NMT_MIRROR_AT(field, nmt_load(&nmt_mirror_distance))

/* Sets an atomic field that has one writer. Release, so that readers inside and outside the
 * process who see it also see what was published before it. */
#define nmt_mirror_store(field, value)                                                             \
    do {                                                                                           \
        __typeof__(nmt_load(field)) stored_ = (value);                                             \
        atomic_store_explicit(field, stored_, memory_order_release);                               \
        atomic_store_explicit(NMT_MIRROR(field), stored_, memory_order_release);                   \
    } while (0)

/* The same for a counter, which orders nothing. distance is nmt_mirror_distance, loaded once. */
#define nmt_mirror_store_relaxed(field, value, distance)                                           \
    do {                                                                                           \
        __typeof__(nmt_load(field)) stored_ = (value);                                             \
        nmt_store(NMT_MIRROR_AT(field, distance), stored_);                                        \
        nmt_store(field, stored_);                                                                 \
    } while (0)

/* Mirrors an atomic field that has many writers, after a change. Whoever copies last has checked
 * that the copy is current. */
#define nmt_mirror_shared(field)                                                                   \
    do {                                                                                           \
        __auto_type mirror_ = NMT_MIRROR(field);                                                   \
        while (mirror_ != (field)) {                                                               \
            __auto_type copied_ = atomic_load(field);                                              \
            atomic_store(mirror_, copied_);                                                        \
            if (atomic_load(field) == copied_)                                                     \
                break;                                                                             \
        }                                                                                          \
    } while (0)

/* Mirrors bytes that no other thread is changing. */
void nmt_mirror_bytes(const void *start, size_t bytes);

/* Creates the file and fills it, while other threads go on writing. One caller at a time, and only
 * while there is no mirror. folder and size_bytes are as for nmt_file_create(). If the folder has
 * no room the file stays, empty, to show that the process is tracked. */
bool nmt_mirror_open(const char *folder, uint64_t size_bytes);

/* Copies all to the file again, over what a child that nmt did not see may have written there.
 * Other threads go on writing. */
void nmt_mirror_rewrite(void);

/* In a child, before anything else: lets go of the parent's file. If it cannot, it never writes to
 * it, and gets none of its own. */
void nmt_mirror_abandon(void);

/* Mirrors a table's first end_bytes from now on, and tells readers of them. If the file cannot grow
 * they go unpublished. False if they must not be written, for lack of memory. */
bool nmt_mirror_cover(unsigned table, uint32_t end_bytes);

/* Copies records that are being written, without tearing any aligned word. */
void nmt_copy_changing(void *to, const void *from, size_t bytes);

#endif
