#include "report/live/landmarks.h"

#include "base/compiler.h"
#include "os/linux/memory.h"
#include "report/files.h"

#include <link.h>
#include <unistd.h>

enum {
    ARENA_BYTES = 64 << 20, /* the size and alignment of each heap of a further arena */
    MOST_ARENA_MISSES = 16, /* in a mapping: one of terabytes has too many places to try */
    LEAST_STACK_BYTES = 16 << 10,
    MOST_GUARD_BYTES = 64 << 10,
    MOST_ZONE_GAP_BYTES = 1 << 30,
    MOST_MAPPINGS_TO_CODE = 8, /* from a module's first */
};

struct search {
    const struct nmt_mapping *first, *end;
    pid_t live_thread;
    struct nmt_pages *pages;
    nmt_landmarks *found;
    bool out_of_memory;
};

/* Calls come by address, and the earlier one has the addresses that two claim. */
static void add(struct search *search, uint64_t start, uint64_t end, enum nmt_landmark_kind kind,
                const char *module)
{
    nmt_landmarks *found = search->found;
    if (found->count > 0)
        start = NMT_MAX(start, found->at[found->count - 1].end);
    if (start < end)
        search->out_of_memory |=
            !nmt_array_push(found, (struct nmt_landmark){start, end, kind, module});
}

/* If this could begin a module, the mapping of its code. A file that is merely read has none. */
static const struct nmt_mapping *code_of(const struct search *search,
                                         const struct nmt_mapping *head)
{
    if (head->name[0] != '/' || head->file_offset != 0 || !nmt_mapping_allows(head, 'p'))
        return NULL;
    for (const struct nmt_mapping *mapping = head;
         mapping < search->end && mapping - head < MOST_MAPPINGS_TO_CODE; mapping++)
        if (mapping->name == head->name && nmt_mapping_allows(mapping, 'x'))
            return mapping;
    return NULL;
}

struct elf_head {
    ElfW(Ehdr) file;
    ElfW(Phdr) segments[32];
};

static bool is_sound(const struct elf_head *elf)
{
    return memcmp(elf->file.e_ident, ELFMAG, SELFMAG) == 0 &&
           elf->file.e_phentsize == sizeof *elf->segments;
}

/* Memory comes first, since the file may have been replaced, or lie on a disk that hangs. */
static bool read_elf_head(const struct search *search, const struct nmt_mapping *head,
                          struct elf_head *elf)
{
    if (nmt_pages_read(search->pages, head->start, &elf->file, sizeof elf->file) && is_sound(elf) &&
        elf->file.e_phoff == sizeof elf->file &&
        nmt_pages_read(search->pages, head->start, elf, sizeof *elf))
        return true;
    struct stat status;
    int fd =
        nmt_open_regular(NMT_PATH("/proc/%d/root%s", search->live_thread, head->name), &status);
    if (fd < 0)
        return false;
    *elf = (struct elf_head){0};
    bool is_read = read(fd, &elf->file, sizeof elf->file) > 0 && is_sound(elf) &&
                   pread(fd, elf->segments, sizeof elf->segments, (off_t)elf->file.e_phoff) > 0;
    close(fd);
    return is_read;
}

/* Returns the end of the module that begins with this mapping, or 0. */
static uint64_t add_static_data(struct search *search, const struct nmt_mapping *head)
{
    const struct nmt_mapping *code = code_of(search, head);
    struct elf_head elf;
    if (code == NULL || !read_elf_head(search, head, &elf))
        return 0;
    const uint64_t page_bytes = (uint64_t)getpagesize();
    const size_t count_before = search->found->count;
    uint64_t bias = 0, end = 0;
    for (size_t i = 0; i < NMT_MIN(elf.file.e_phnum, NMT_COUNT_OF(elf.segments)); i++) {
        const ElfW(Phdr) *segment = &elf.segments[i];
        if (segment->p_type != PT_LOAD)
            continue;
        if (end == 0)
            bias = head->start - (segment->p_vaddr & -page_bytes);
        const uint64_t start = (bias + segment->p_vaddr) & -page_bytes;
        end = NMT_ROUND_UP(bias + segment->p_vaddr + segment->p_memsz, page_bytes);
        if (segment->p_flags & PF_W)
            add(search, start, end, NMT_LANDMARK_STATIC_DATA, head->name);
    }
    /* An unwinder may map a loaded file once more, whole, just below the module itself. */
    const bool is_loaded = code->end <= end && (code == head || head->end - head->start <=
                                                                    code->file_offset + page_bytes);
    if (!is_loaded)
        search->found->count = count_before;
    return is_loaded ? end : 0;
}

/* For want of its contents. Newer glibcs do not ask for MAP_NORESERVE, and then the shape has to
 * do: a heap is full, or its rest is inaccessible. */
static bool looks_like_arena(const struct search *search, const struct nmt_mapping *mapping)
{
    if (mapping->start % ARENA_BYTES != 0)
        return false;
    if (mapping->no_reserve || mapping->end % ARENA_BYTES == 0)
        return true;
    const struct nmt_mapping *above = mapping + 1;
    return above < search->end && above->start == mapping->end &&
           above->end == NMT_ROUND_UP(mapping->end, ARENA_BYTES) && !nmt_mapping_allows(above, 'r');
}

/* Such a heap begins with the address of its arena, which lies just inside the arena's first. */
static bool begins_arena(const struct search *search, const struct nmt_mapping *mapping,
                         uint64_t address)
{
    if (search->pages->memory < 0)
        return looks_like_arena(search, mapping);
    struct {
        uintptr_t arena, previous, bytes, accessible_bytes;
    } heap;
    return nmt_pages_read(search->pages, address, &heap, sizeof heap) &&
           heap.arena % ARENA_BYTES >= sizeof heap && heap.arena % ARENA_BYTES <= 4 * sizeof heap &&
           heap.previous % ARENA_BYTES == 0 && heap.bytes != 0 &&
           heap.bytes <= heap.accessible_bytes && heap.accessible_bytes <= ARENA_BYTES;
}

/* Its guard is a small mapping below it or, with a recent glibc, a marker in its first page. */
static bool is_thread_stack(const struct search *search, const struct nmt_mapping *mapping)
{
    const struct nmt_mapping *below = mapping > search->first ? mapping - 1 : NULL;
    const nmt_landmarks *found = search->found;
    if (mapping->no_reserve || mapping->end - mapping->start < LEAST_STACK_BYTES)
        return false;
    if (below != NULL && below->end == mapping->start && nmt_mapping_is_anonymous(below) &&
        !nmt_mapping_allows(below, 'r') && below->end - below->start <= MOST_GUARD_BYTES)
        return found->count == 0 || found->at[found->count - 1].end < below->end;
    return nmt_pages_bytes(search->pages, (struct nmt_range){mapping->start, mapping->start + 1},
                           NMT_PAGE_GUARD) != 0;
}

/* The kernel merges a full heap with the next, and a heap or a stack with other neighbours. */
static void add_stack_and_arenas(struct search *search, const struct nmt_mapping *mapping)
{
    const bool is_stack = is_thread_stack(search, mapping);
    unsigned misses = 0;
    for (uint64_t at = NMT_ROUND_UP(mapping->start, ARENA_BYTES);
         at < mapping->end && misses < MOST_ARENA_MISSES; at += ARENA_BYTES) {
        if (!begins_arena(search, mapping, at)) {
            misses++;
            continue;
        }
        if (is_stack)
            add(search, mapping->start, at, NMT_LANDMARK_THREAD_STACK, NULL);
        add(search, at, NMT_MIN(at + ARENA_BYTES, mapping->end), NMT_LANDMARK_ARENA, NULL);
        add(search, at, at + ARENA_BYTES, NMT_LANDMARK_ARENA_RESERVE, NULL);
    }
    if (is_stack)
        add(search, mapping->start, mapping->end, NMT_LANDMARK_THREAD_STACK, NULL);
}

/* nmt maps downwards from near its header, far from all else: see os/linux/memory.c. The range is
 * empty if a sandbox or an emulator has ignored that wish. */
static struct nmt_range zone_around(const struct search *search, uint64_t header_address)
{
    struct nmt_range zone = {0};
    for (const struct nmt_mapping *mapping = search->first;
         mapping < search->end && mapping->end <= nmt_zone_limit(); mapping++) {
        if (zone.end == 0 || mapping->start - zone.end > MOST_ZONE_GAP_BYTES) {
            if (zone.end > header_address)
                break;
            zone.start = mapping->start;
        }
        zone.end = mapping->end;
    }
    return nmt_range_holds(zone, header_address) ? zone : (struct nmt_range){0};
}

bool nmt_landmarks_find(nmt_landmarks *landmarks, const struct nmt_mappings *mappings,
                        struct nmt_pages *pages, uint64_t header_address)
{
    struct search search = {.first = mappings->all.at,
                            .end = mappings->all.at + mappings->all.count,
                            .live_thread = mappings->live_thread,
                            .pages = pages,
                            .found = landmarks};
    const struct nmt_range zone = zone_around(&search, header_address);
    const bool has_strayed = header_address != 0 && zone.end == 0;
    uint64_t module_end = 0;
    NMT_EACH (mapping, mappings->all) {
        if (mapping->end <= module_end)
            continue;
        if (strcmp(mapping->name, "[heap]") == 0)
            add(&search, mapping->start, mapping->end, NMT_LANDMARK_BRK_HEAP, NULL);
        else if (strcmp(mapping->name, "[stack]") == 0)
            add(&search, mapping->start, mapping->end, NMT_LANDMARK_MAIN_STACK, NULL);
        else if (!nmt_mapping_is_anonymous(mapping))
            module_end = add_static_data(&search, mapping);
        else if (nmt_range_holds(zone, mapping->start) ||
                 (has_strayed && mapping->no_reserve && mapping->no_huge_pages))
            add(&search, mapping->start, mapping->end, NMT_LANDMARK_OWN, NULL);
        else if (nmt_mapping_allows(mapping, 'w'))
            add_stack_and_arenas(&search, mapping);
    }
    return !search.out_of_memory;
}
