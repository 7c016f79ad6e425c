/* A store to a hole in a full file system raises SIGBUS. So every page of a mirror is, by the time
 * it can be written, either backed by storage or plain private memory that nobody reads.
 *
 * Each step of growth is idempotent, so threads that need the same step all take it: none waits. */
#include "ledger/mirror.h"

#include "ledger/folder.h"

#include <string.h>

_Atomic ptrdiff_t nmt_mirror_distance;

static struct {
    _Atomic uint32_t backed_bytes;
    atomic_bool is_cut_off; /* the rest of this mirror is private memory */
} mirrors[NMT_LEDGER_TABLES];

/* The room for each table in the file; 0 while there is none. */
static _Atomic uint64_t stride_bytes;
/* Detail gets half of what was free at the start. The rest is for the totals, and for the host. */
static uint64_t most_detail_bytes;
/* Some mirror may be a window on a file, so none can be trusted to be private memory. */
static atomic_bool has_windows;

static char *mirror_at(unsigned table, uint32_t offset)
{
    return (char *)nmt_table_at(table, offset) + NMT_SEGMENT_BYTES;
}

static size_t window_bytes(void)
{
    return NMT_SEGMENT_BYTES + nmt_os_page_bytes();
}

static bool holds_detail(unsigned table)
{
    return table == NMT_TABLE_SITES || table == NMT_TABLE_CELLS || table == NMT_TABLE_FRAMES ||
           table == NMT_TABLE_REGION_NODES;
}

static bool may_add_window(unsigned table, uint32_t backed)
{
    uint64_t detail_bytes = NMT_SEGMENT_BYTES;
    for (unsigned other = 0; other < NMT_LEDGER_TABLES; other++)
        detail_bytes += holds_detail(other) ? atomic_load(&mirrors[other].backed_bytes) : 0;
    return backed + NMT_SEGMENT_BYTES <= atomic_load(&stride_bytes) &&
           (!holds_detail(table) || detail_bytes <= most_detail_bytes);
}

/* The first window is backed a little at a time, as most tables stay small. Later ones are backed
 * whole before they are put in place. */
static bool grow(unsigned table, uint32_t backed, uint32_t wanted)
{
    uint32_t target;
    if (backed < NMT_SEGMENT_BYTES) {
        target = NMT_ROUND_UP(NMT_MAX(wanted, backed + backed / 4), (uint32_t)nmt_os_page_bytes());
        target = NMT_MIN(target, NMT_SEGMENT_BYTES);
        if (!nmt_os_populate(mirror_at(table, backed), target - backed))
            return false;
    } else {
        target = backed + NMT_SEGMENT_BYTES;
        char *seed = mirror_at(table, backed - NMT_SEGMENT_BYTES) + NMT_SEGMENT_BYTES;
        if (!may_add_window(table, backed) ||
            !nmt_os_ledger_extend(seed, mirror_at(table, backed), window_bytes(),
                                  NMT_SEGMENT_BYTES))
            return false;
    }
    nmt_raise(&mirrors[table].backed_bytes, target);
    return true;
}

static bool back(unsigned table, uint32_t wanted)
{
    for (;;) {
        uint32_t backed = atomic_load(&mirrors[table].backed_bytes);
        if (backed >= wanted)
            return true;
        if (atomic_load(&mirrors[table].is_cut_off) || !grow(table, backed, wanted))
            return false;
    }
}

static bool cut_off(unsigned table)
{
    if (atomic_load(&mirrors[table].is_cut_off))
        return true;
    uint32_t backed = atomic_load(&mirrors[table].backed_bytes);
    if (backed < NMT_SEGMENT_BYTES &&
        !nmt_os_map_over(mirror_at(table, backed), NMT_SEGMENT_BYTES - backed))
        return false;
    atomic_store(&mirrors[table].is_cut_off, true);
    nmt_note_flag(NMT_LEDGER_TRUNCATED);
    return true;
}

/* The file's header tells only of records that the file holds. */
static void announce(unsigned table, uint64_t end_bytes)
{
    struct nmt_ledger_header *header = (struct nmt_ledger_header *)mirror_at(NMT_TABLE_HEADER, 0);
    nmt_raise(&header->tables[table].used_bytes, end_bytes);
}

bool nmt_mirror_cover(unsigned table, uint32_t end_bytes, bool has_spare)
{
    if (table >= NMT_LEDGER_TABLES || atomic_load(&stride_bytes) == 0)
        return true;
    if (!back(table, end_bytes))
        return cut_off(table);
    announce(table, end_bytes);
    /* A further window takes address space for a moment, which may be gone when it is needed. */
    if (has_spare && end_bytes + NMT_SPARE_BYTES > NMT_SEGMENT_BYTES)
        back(table, end_bytes + NMT_SPARE_BYTES);
    return true;
}

void nmt_publish_bytes(const void *start, size_t bytes)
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
    char *mirror = (char *)part + NMT_SEGMENT_BYTES;
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        nmt_copy_changing(mirror, part, bytes);
        __sync_synchronize();
        uint64_t differences = 0;
        for (size_t i = 0; i < bytes / sizeof(uint64_t); i++)
            differences |= ((volatile uint64_t *)mirror)[i] ^ ((const volatile uint64_t *)part)[i];
        if (differences == 0)
            return;
    }
}

static void fill_table(unsigned table)
{
    enum { PART_BYTES = 512 };
    uint32_t backed = atomic_load(&mirrors[table].backed_bytes);
    uint32_t used = nmt_table_used_bytes(table);
    used = NMT_MIN(used, backed);
    for (uint32_t offset = 0; offset < used; offset += PART_BYTES)
        catch_up(nmt_table_at(table, offset), PART_BYTES);
    announce(table, used);
}

static void fill_header(uint64_t stride)
{
    const struct nmt_ledger_header *header = nmt_header();
    struct nmt_ledger_header *mirror = (struct nmt_ledger_header *)mirror_at(NMT_TABLE_HEADER, 0);
    for (unsigned table = 0; table < NMT_LEDGER_TABLES; table++)
        mirror->tables[table].file_offset = table * stride;
    announce(NMT_TABLE_HEADER, sizeof *header);
    catch_up((const char *)&header->pid, sizeof *header - offsetof(struct nmt_ledger_header, pid));
    nmt_publish_shared(&nmt_header()->flags);
    mirror->version = header->version;
    /* Release: a reader who sees the magic sees the rest. */
    __atomic_store_n(&mirror->magic, header->magic, __ATOMIC_RELEASE);
}

/* A fork may have caught a thread that had placed the window at backed_bytes, and not said so. */
static bool unmap_windows_of(unsigned table)
{
    uint32_t last = atomic_load(&mirrors[table].backed_bytes) / NMT_SEGMENT_BYTES;
    for (uint32_t segment = 0; segment <= last && segment < NMT_COUNT_OF(nmt_segments); segment++)
        if (atomic_load(&nmt_segments[segment][table]) != NULL &&
            !nmt_os_map_over(mirror_at(table, segment * NMT_SEGMENT_BYTES), window_bytes()))
            return false;
    atomic_store(&mirrors[table].backed_bytes, 0);
    atomic_store(&mirrors[table].is_cut_off, false);
    return true;
}

static void unmap_windows(void)
{
    bool is_any_left = false;
    for (unsigned table = 0; table < NMT_LEDGER_TABLES; table++)
        is_any_left |= !unmap_windows_of(table);
    atomic_store(&has_windows, is_any_left);
}

/* A process that has become another user cannot reach the folder of its `nmt run`. It makes one of
 * the same name among its own, where that command also looks. */
static struct nmt_os_folder with_annex(const char *folder)
{
    static const char prefix[] = "/" NMT_RUN_FOLDER_PREFIX;
    const char *name = folder != NULL ? strrchr(folder, '/') : NULL;
    if (name == NULL || strncmp(name, prefix, sizeof prefix - 1) != 0)
        return (struct nmt_os_folder){.path = folder};
    uint32_t pid = 0;
    for (const char *digit = name + sizeof prefix - 1; *digit >= '0' && *digit <= '9'; digit++)
        pid = pid * 10 + (uint32_t)(*digit - '0');
    return (struct nmt_os_folder){folder, name, pid};
}

/* Returns the stride, or 0. */
static uint64_t map_first_windows(const char *folder, void (*tidy)(int))
{
    const struct nmt_ledger_header *header = nmt_header();
    struct nmt_os_identity identity = {header->pid, header->parent_pid, header->pid_namespace,
                                       header->start_ticks};
    struct nmt_os_file file;
    if (!nmt_os_ledger_create(with_annex(folder), &identity,
                              (uint64_t)NMT_LEDGER_TABLES * NMT_TABLE_MAX_BYTES, tidy, &file))
        return 0;
    uint64_t stride = file.bytes / NMT_LEDGER_TABLES / NMT_SEGMENT_BYTES * NMT_SEGMENT_BYTES;
    bool is_mapped = stride != 0;
    most_detail_bytes = file.free_bytes / 2;
    atomic_store(&has_windows, true);
    for (unsigned table = 0; is_mapped && table < NMT_LEDGER_TABLES; table++)
        is_mapped = nmt_os_ledger_map(&file, table * stride, mirror_at(table, 0), window_bytes());
    nmt_os_ledger_close(&file);
    if (is_mapped && back(NMT_TABLE_HEADER, sizeof *header))
        return stride;
    unmap_windows();
    nmt_os_ledger_remove();
    return 0;
}

bool nmt_mirror_open(const char *folder, void (*tidy)(int))
{
    uint64_t stride = atomic_load(&has_windows) ? 0 : map_first_windows(folder, tidy);
    if (stride == 0)
        return false;
    /* Sequentially consistent, against the CAS in nmt_table_append(). */
    atomic_store(&stride_bytes, stride);
    for (unsigned table = 0; table < NMT_LEDGER_TABLES; table++) {
        if (!nmt_mirror_cover(table, nmt_table_used_bytes(table), false)) {
            /* Other threads may be growing the windows, so they stay, unused. */
            atomic_store(&stride_bytes, 0);
            nmt_os_ledger_remove();
            return false;
        }
    }
    atomic_store(&nmt_mirror_distance, NMT_SEGMENT_BYTES);
    for (unsigned table = NMT_TABLE_HEADER + 1; table < NMT_LEDGER_TABLES; table++)
        fill_table(table);
    fill_header(stride);
    return true;
}

void nmt_mirror_abandon(void)
{
    atomic_store(&nmt_mirror_distance, 0);
    atomic_store(&stride_bytes, 0);
    if (atomic_load(&has_windows))
        unmap_windows();
    atomic_fetch_and(&nmt_header()->flags, ~(uint32_t)NMT_LEDGER_TRUNCATED);
}
