/* The ledger's tables inside the process: append-only, lock-free, and never moved.
 *
 * A table grows by segments of private memory. While the process publishes, each segment has a
 * window on the ledger file, its mirror, at a fixed distance. Writers change the private word and
 * then the mirror's; nothing is ever read back, so fork is exact and the file needs no trust. */
#ifndef NMT_LEDGER_TABLE_H
#define NMT_LEDGER_TABLE_H

#include "ledger/layout.h"
#include "os/compiler.h"
#include "os/os.h"

#include <nmt/base.h>

#define NMT_SEGMENT_BYTES   (256u << 10)
#define NMT_TABLE_MAX_BYTES (1u << 30)
#define NMT_TABLE_FULL      UINT32_MAX
/* A segment, its mirror, and the page of the file that the next mirror grows from. */
#define NMT_SEGMENT_SPAN_BYTES (2 * NMT_SEGMENT_BYTES + NMT_OS_MAX_PAGE_BYTES)
/* Room that is mapped before it is needed, for a process that reaches its address-space limit. */
#define NMT_SPARE_BYTES (64u << 10)

/* These grow in the same way, but have no mirror. */
enum nmt_private_table {
    NMT_TABLE_PRIVATE = NMT_LEDGER_TABLES, /* small records of all kinds; offset 0 is none */
    NMT_TABLE_SHARDS,                      /* a pointer to each shard */
    NMT_TABLES,
};

/* A power of two, so that finding a record takes no multiplication. */
#define NMT_SEGMENT_ROW 16
_Static_assert(NMT_TABLES <= NMT_SEGMENT_ROW, "a row has a segment of each table");

extern NMT_HIDDEN char
    *_Atomic nmt_segments[NMT_TABLE_MAX_BYTES / NMT_SEGMENT_BYTES][NMT_SEGMENT_ROW];
/* From a record to its mirror; 0 while the process does not publish. */
extern NMT_HIDDEN _Atomic ptrdiff_t nmt_mirror_distance;

/* Maps the first segments and makes the header. Once, before any other call. */
bool nmt_tables_start(void);

/* Whether the last attempt to map room ahead failed. */
bool nmt_room_is_short(void);

/* Takes zeroed bytes (at most a segment) at a multiple of alignment, a power of two. Returns their
 * offset, or NMT_TABLE_FULL. The first call on a table returns 0. */
uint32_t nmt_table_append(unsigned table, uint32_t bytes, uint32_t alignment);

/* Every offset below this may be passed to nmt_table_at(). */
uint32_t nmt_table_used_bytes(unsigned table);

NMT_INLINE void *nmt_table_at(unsigned table, uint32_t offset)
{
    /* Acquire, pairs with the CAS in add_segment(). */
    return atomic_load_explicit(&nmt_segments[offset / NMT_SEGMENT_BYTES][table],
                                memory_order_acquire) +
           offset % NMT_SEGMENT_BYTES;
}

/* The record numbered index in a table of records whose size is a power of two. */
#define NMT_RECORD(table, type, index)                                                             \
    ((type *)nmt_table_at(table, (index) * (uint32_t)sizeof(type)))

static inline struct nmt_ledger_header *nmt_header(void)
{
    return nmt_table_at(NMT_TABLE_HEADER, 0);
}

#define NMT_MIRROR_AT(field, distance) ((__typeof__(field))((char *)(field) + (distance)))
/* The mirror of a field, or the field itself while the process does not publish. */
#define NMT_MIRROR(field) NMT_MIRROR_AT(field, nmt_load(&nmt_mirror_distance))

/* Sets an atomic field that has one writer. Release, so that readers inside and outside the
 * process who see it also see what was published before it. */
#define nmt_publish_store(field, value)                                                            \
    do {                                                                                           \
        __typeof__(nmt_load(field)) stored_ = (value);                                             \
        atomic_store_explicit(field, stored_, memory_order_release);                               \
        atomic_store_explicit(NMT_MIRROR(field), stored_, memory_order_release);                   \
    } while (0)

/* Mirrors an atomic field that has many writers, after a change. Whoever copies last has checked
 * that the copy is current. */
#define nmt_publish_shared(field)                                                                  \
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
void nmt_publish_bytes(const void *start, size_t bytes);

/* Stores text, which needs no NUL. Returns its offset, or 0 if there is no room. */
uint32_t nmt_text_add(const char *text, size_t length);

void nmt_note_loss(enum nmt_loss loss);
void nmt_note_flag(enum nmt_ledger_flag flag);

/* Zeroed private memory that is never freed and counts as nmt's own, or NULL. Aligned to a cache
 * line. It comes from room that is mapped ahead of need. */
void *nmt_own_memory(size_t bytes);
/* The same, for memory of which only about touched_bytes will ever be used. */
void *nmt_own_sparse_memory(size_t bytes, size_t touched_bytes);
void nmt_note_own_bytes(size_t bytes);

/* Reads the tables as pread() would read a ledger file that had room for all of them. */
void nmt_tables_read(void *out, size_t bytes, uint64_t file_offset);

/* For libnmt-report: nmt_tables_read(), starting nmt if need be. False if it cannot start. */
NMT_API bool nmt_ledger_read(void *out, size_t bytes, uint64_t file_offset);

#endif
