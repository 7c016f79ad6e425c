/* A store to a page of a file that has no storage raises SIGBUS. So a mirror begins as private
 * memory that nobody reads, and pages of the file replace that only once they have storage. Where
 * windows cannot replace pages it begins as a hole, which gets private memory only if it must.
 *
 * The file grows by extents, one after the other. A CAS on the log decides what the next one is.
 * Putting it in place is idempotent, so every thread that needs more does that: none waits. */
#include "ledger/mirror.h"

#include "ledger/file.h"
#include "ledger/notes.h"

#include <string.h>

_Atomic ptrdiff_t nmt_mirror_distance;

static struct {
    _Atomic uint32_t end_bytes; /* of the part that lies in the file */
    atomic_bool is_cut_off;     /* it grows no further */
    _Atomic uint32_t
        plugged_bytes; /* the end of the private memory that follows a hole's windows */
} mirrors[NMT_LEDGER_TABLES];

/* The extents that are in place: their number, and above it the offset at which they end. */
static _Atomic uint64_t progress;
#define PROGRESS_COUNT_BITS 16

static atomic_bool is_open;
/* Some mirror may be a window on a file, so none can be trusted to be private memory. */
static atomic_bool has_windows;

static char *mirror_at(unsigned table, uint32_t offset)
{
    return (char *)nmt_table_at(table, offset) + NMT_MIRROR_DISTANCE;
}

static _Atomic nmt_extent_entry *log_entry(uint64_t number)
{
    return (_Atomic nmt_extent_entry *)nmt_table_at(NMT_TABLE_HEADER, NMT_EXTENT_LOG_OFFSET) +
           number;
}

/* The page that is mapped last before an extent. */
static char *page_before(uint64_t number)
{
    if (number == 0)
        return mirror_at(NMT_TABLE_HEADER, NMT_HEAD_BYTES - (uint32_t)nmt_os_window_bytes());
    struct nmt_file_extent last = nmt_extent_unpack(atomic_load(log_entry(number - 1)));
    return mirror_at(last.table, last.offset) + last.bytes - nmt_os_window_bytes();
}

static bool holds_detail(unsigned table)
{
    return nmt_table_holds_stacks(table) || table == NMT_TABLE_REGION_NODES;
}

/* Half as much again as the table has, so that few extents are needed and little room is wasted. */
static struct nmt_file_extent next_extent(unsigned table, uint32_t wanted_end)
{
    uint32_t start = atomic_load(&mirrors[table].end_bytes);
    uint32_t end = NMT_MAX(wanted_end, start + (start - nmt_table_first_byte(table)) / 2);
    end = NMT_MIN(NMT_ROUND_UP(end, (uint32_t)nmt_os_window_bytes()), nmt_segment_end(start));
    return (struct nmt_file_extent){table, start, end - start};
}

/* False if there is no room for the extent. It need not be the one that wins. */
static bool propose(uint64_t number, uint64_t file_offset, struct nmt_file_extent extent)
{
    /* The log's own pages get their storage as it reaches them. */
    size_t page_bytes = nmt_os_window_bytes();
    char *entry = (char *)log_entry(number) + NMT_MIRROR_DISTANCE;
    size_t log_bytes = (uintptr_t)entry % page_bytes == 0 ? page_bytes : 0;
    size_t bytes = extent.bytes + log_bytes;
    if (!nmt_file_take_room(file_offset + extent.bytes, bytes, holds_detail(extent.table)))
        return false;
    bool can_log = log_bytes == 0 || nmt_os_populate(entry, log_bytes);
    if (!can_log || !atomic_compare_exchange_strong(log_entry(number), &(nmt_extent_entry){0},
                                                    nmt_extent_pack(extent)))
        nmt_file_give_back_room(bytes);
    return can_log;
}

/* Puts one more extent in place, of whichever table asked first. */
static bool grow(unsigned table, uint32_t wanted_end)
{
    uint64_t before = atomic_load(&progress);
    uint64_t number = before % (1 << PROGRESS_COUNT_BITS),
             file_offset = before >> PROGRESS_COUNT_BITS;
    if (number == NMT_MAX_EXTENTS)
        return false;
    /* Read after progress. If either is stale, the entry is taken and this proposal loses. */
    struct nmt_file_extent extent = next_extent(table, wanted_end);
    if (extent.offset >= wanted_end)
        return true;
    if (atomic_load(log_entry(number)) == 0 && !propose(number, file_offset, extent))
        return false;

    nmt_extent_entry entry = atomic_load(log_entry(number));
    extent = nmt_extent_unpack(entry);
    if (!nmt_file_map(file_offset, page_before(number), mirror_at(extent.table, extent.offset),
                      extent.bytes))
        return false;
    atomic_store(NMT_MIRROR_AT(log_entry(number), NMT_MIRROR_DISTANCE), entry);
    nmt_raise(&mirrors[extent.table].end_bytes, extent.offset + extent.bytes);
    atomic_compare_exchange_strong(&progress, &before,
                                   before + 1 + ((uint64_t)extent.bytes << PROGRESS_COUNT_BITS));
    return true;
}

static bool back(unsigned table, uint32_t wanted_end)
{
    while (atomic_load(&mirrors[table].end_bytes) < wanted_end)
        if (atomic_load(&mirrors[table].is_cut_off) || !grow(table, wanted_end))
            return false;
    return true;
}

/* The file's header tells only of records that the file holds. */
static void announce(unsigned table, uint32_t end_bytes)
{
    struct nmt_ledger_header *header = (struct nmt_ledger_header *)mirror_at(NMT_TABLE_HEADER, 0);
    uint32_t backed = atomic_load(&mirrors[table].end_bytes), end = NMT_MIN(end_bytes, backed);
    nmt_raise(&header->tables[table].used_bytes, end);
}

static void cut_off(unsigned table)
{
    atomic_store(&mirrors[table].is_cut_off, true);
    nmt_note_flag(NMT_LEDGER_TRUNCATED);
}

static bool plug_hole(unsigned table, uint32_t end_bytes)
{
    for (uint32_t at; (at = atomic_load(&mirrors[table].plugged_bytes)) < end_bytes;) {
        if (!nmt_file_plug(mirror_at(table, at)))
            return false;
        nmt_raise(&mirrors[table].plugged_bytes, at + (uint32_t)nmt_os_window_bytes());
    }
    return true;
}

bool nmt_mirror_cover(unsigned table, uint32_t end_bytes)
{
    if (table >= NMT_LEDGER_TABLES || !atomic_load(&is_open))
        return true;
    const bool is_backed = back(table, end_bytes);
    if (!is_backed)
        cut_off(table);
    announce(table, end_bytes);
    return is_backed || NMT_OS_WINDOW_DISTANCE == 0 || plug_hole(table, end_bytes);
}

void nmt_mirror_bytes(const void *start, size_t bytes)
{
    ptrdiff_t distance = nmt_load(&nmt_mirror_distance);
    if (distance != 0)
        memcpy((char *)start + distance, start, bytes);
}

/* The races are meant: see the rules for readers in layout.h. */
__attribute__((no_sanitize("thread"))) void nmt_copy_changing(void *to, const void *from,
                                                              size_t bytes)
{
    typedef uint64_t any_word __attribute__((aligned(1), may_alias));
    size_t done = 0;
    for (; bytes - done >= sizeof(any_word); done += sizeof(any_word))
        *(volatile any_word *)((char *)to + done) =
            *(const volatile any_word *)((const char *)from + done);
    for (; done < bytes; done++)
        ((volatile char *)to)[done] = ((const volatile char *)from)[done];
}

/* Writers mirror their own changes by now, so the danger is to bury one under an older copy. A
 * part is copied until it holds still; one that never does is being rewritten by its writer. */
__attribute__((no_sanitize("thread"))) static void catch_up(const char *part, size_t bytes)
{
    enum { MOST_TRIES = 1000 };
    char *mirror = (char *)part + NMT_MIRROR_DISTANCE;
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        nmt_copy_changing(mirror, part, bytes);
        nmt_fence();
        uint64_t differences = 0;
        for (size_t i = 0; i < bytes / sizeof(uint64_t); i++)
            differences |= ((volatile uint64_t *)mirror)[i] ^ ((const volatile uint64_t *)part)[i];
        if (differences == 0)
            return;
    }
}

enum { PART_BYTES = 512 };

static void fill_table(unsigned table)
{
    uint32_t used = nmt_table_used_bytes(table), backed = atomic_load(&mirrors[table].end_bytes);
    for (uint32_t at = nmt_table_first_byte(table); at < NMT_MIN(used, backed); at += PART_BYTES)
        catch_up(nmt_table_at(table, at), PART_BYTES);
    announce(table, used);
}

/* But for the sighting, which readers write. */
static void fill_header(void)
{
    struct nmt_ledger_header *header = nmt_header();
    struct nmt_ledger_header *mirror = NMT_MIRROR_AT(header, NMT_MIRROR_DISTANCE);
    for (unsigned table = 0; table < NMT_LEDGER_TABLES; table++)
        mirror->tables[table].first_byte = nmt_table_first_byte(table);
    catch_up((const char *)&header->pid,
             (size_t)((char *)&header->sighting - (char *)&header->pid));
    catch_up((const char *)&header->address,
             sizeof *header - offsetof(struct nmt_ledger_header, address));
    nmt_mirror_shared(&header->flags);
    mirror->version = header->version;
    /* Release: a reader who sees the magic sees the rest. */
    __atomic_store_n(&mirror->magic, header->magic, __ATOMIC_RELEASE);
}

/* Every segment, since a fork may have caught a thread that had placed a window and not said so. */
static void unmap_windows(void)
{
    bool is_any_left = false;
    for (unsigned span = 0; span < NMT_HEAD_SPANS; span++)
        is_any_left |= !nmt_file_unmap(mirror_at(span * NMT_HEADS_PER_SPAN, 0), NMT_SEGMENT_BYTES);
    for (unsigned table = 0; table < NMT_LEDGER_TABLES; table++)
        for (uint32_t at = NMT_MAX(nmt_table_first_byte(table), NMT_HEAD_BYTES);
             at <= atomic_load(&mirrors[table].end_bytes) && nmt_table_has_segment(table, at);
             at += NMT_SEGMENT_BYTES)
            is_any_left |= !nmt_file_unmap(mirror_at(table, at), NMT_SEGMENT_BYTES);
    atomic_store(&has_windows, is_any_left);
}

/* Gives each table of one kind room for what it holds, and for its next record. */
static bool back_tables(bool detail)
{
    bool is_whole = true;
    for (unsigned table = NMT_TABLE_HEADER + 1; table < NMT_LEDGER_TABLES; table++) {
        uint32_t used = nmt_table_used_bytes(table), first = nmt_table_first_byte(table);
        if (holds_detail(table) == detail)
            is_whole &= back(table, NMT_MAX(used, first + 1));
    }
    return is_whole;
}

/* The header's part of the file is mapped whole, though only its first page has storage yet. */
static bool map_header(void)
{
    const size_t page_bytes = nmt_os_window_bytes();
    if (!nmt_file_take_room(NMT_HEAD_BYTES, page_bytes, false))
        return false;
    atomic_store(&has_windows, true);
    for (uint64_t number = 0; number < NMT_MAX_EXTENTS && nmt_load(log_entry(number)) != 0;
         number++)
        nmt_store(log_entry(number), 0);
    atomic_store(&progress, (uint64_t)NMT_HEAD_BYTES << PROGRESS_COUNT_BITS);
    return nmt_file_map_start(mirror_at(NMT_TABLE_HEADER, 0), NMT_HEAD_BYTES);
}

/* A ledger is of no use without its totals, but it is without detail. */
static bool map_first_windows(void)
{
    for (unsigned table = 0; table < NMT_LEDGER_TABLES; table++) {
        atomic_store(&mirrors[table].end_bytes, nmt_table_first_byte(table));
        atomic_store(&mirrors[table].is_cut_off, false);
    }
    if (!map_header() || !back_tables(false))
        return false;
    back_tables(true);
    /* An extent that is in the log and not in place has left a window without storage. */
    uint64_t number = atomic_load(&progress) % (1 << PROGRESS_COUNT_BITS);
    return number == NMT_MAX_EXTENTS || atomic_load(log_entry(number)) == 0;
}

bool nmt_mirror_open(const char *folder, uint64_t size_bytes)
{
    if (atomic_load(&has_windows) || !nmt_os_commit(nmt_header(), NMT_HEAD_BYTES) ||
        !nmt_file_create(folder, nmt_header(), size_bytes))
        return false;
    bool is_mapped = map_first_windows();
    if (!is_mapped)
        unmap_windows();
    nmt_file_close(is_mapped);
    if (!is_mapped)
        return false;

    /* Sequentially consistent, against the CAS in nmt_table_append(). */
    atomic_store(&is_open, true);
    for (unsigned table = NMT_TABLE_HEADER + 1; table < NMT_LEDGER_TABLES; table++) {
        if (!nmt_mirror_cover(table, nmt_table_used_bytes(table))) {
            atomic_store(&is_open, false);
            return false;
        }
    }
    atomic_store(&nmt_mirror_distance, NMT_MIRROR_DISTANCE);
    for (unsigned table = NMT_TABLE_HEADER + 1; table < NMT_LEDGER_TABLES; table++)
        fill_table(table);
    NMT_MIRROR(nmt_header())->sighting = nmt_header()->sighting;
    fill_header();
    return true;
}

/* Writers take the room after a table's records to be zero. If this buries a record that is added
 * meanwhile, the table's length tells of that by the fence, and fill_table() follows. */
static void clear_spare_room(unsigned table)
{
    const uint32_t used = nmt_table_used_bytes(table),
                   backed = atomic_load(&mirrors[table].end_bytes);
    atomic_store(NMT_MIRROR(&nmt_header()->tables[table].used_bytes), NMT_MIN(used, backed));
    for (uint32_t at = NMT_ROUND_UP(used, PART_BYTES); at < backed; at += PART_BYTES)
        memset(mirror_at(table, at), 0, PART_BYTES);
    nmt_fence();
}

void nmt_mirror_rewrite(void)
{
    if (nmt_load(&nmt_mirror_distance) == 0)
        return;
    /* Entries past these may stay: no table's length reaches their extents. */
    const uint64_t extents = atomic_load(&progress) % (1 << PROGRESS_COUNT_BITS);
    for (uint64_t number = 0; number < extents; number++)
        nmt_mirror_shared(log_entry(number));
    for (unsigned table = NMT_TABLE_HEADER + 1; table < NMT_LEDGER_TABLES; table++) {
        clear_spare_room(table);
        fill_table(table);
    }
    fill_header();
}

void nmt_mirror_abandon(void)
{
    atomic_store(&nmt_mirror_distance, 0);
    atomic_store(&is_open, false);
    nmt_file_forget();
    if (atomic_load(&has_windows))
        unmap_windows();
    nmt_clear_flag(NMT_LEDGER_TRUNCATED);
}
