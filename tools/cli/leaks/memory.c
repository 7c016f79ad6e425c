#include "leaks/memory.h"

#include "base/compiler.h"
#include "ledger/layout.h"
#include "report/files.h"

#include <unistd.h>

enum {
    PIECE_BYTES = 64 << 10, /* which stays in the CPU's cache */
    /* What may be read during a short stop. */
    MOST_SAVED_SHARED_BYTES = 16 << 20,
    MOST_SAVED_PRIVATE_BYTES = 256 << 20,
};

static bool is_shared(const struct nmt_mapping *mapping)
{
    return nmt_mapping_allows(mapping, 's');
}

static int64_t used_bytes(const struct nmt_mapping *mapping)
{
    return (is_shared(mapping) ? mapping->resident_bytes : mapping->anonymous_bytes) +
           mapping->swapped_bytes + mapping->hugetlb_bytes;
}

/* A page of a private mapping that the process has written is anonymous, whatever its protection is
 * now. Of a shared one, only its file tells whether it could have been written. */
static bool may_hold_pointers(const struct nmt_mapping *mapping)
{
    return used_bytes(mapping) > 0 && !mapping->is_device &&
           (!is_shared(mapping) ||
            (mapping->shares_writes && strstr(mapping->name, NMT_LEDGER_SUFFIX) == NULL));
}

static bool open_pages(struct nmt_pages *pages, pid_t thread)
{
    const bool is_open = nmt_pages_open(pages, thread) && pages->memory >= 0;
    pages->swaps_in = true;
    return is_open;
}

bool leak_memory_open(struct leak_memory *memory, pid_t live_thread)
{
    *memory = (struct leak_memory){.copy = {-1, -1}, .frozen = &memory->process};
    if (!open_pages(&memory->process, live_thread) ||
        !nmt_mappings_read(&memory->mappings, live_thread, NMT_MAPPINGS_MEASURED) ||
        (memory->sources = calloc(memory->mappings.all.count, sizeof *memory->sources)) == NULL)
        return false;
    for (size_t i = 0; i < memory->mappings.all.count; i++)
        if (may_hold_pointers(&memory->mappings.all.at[i]))
            memory->sources[i] = LEAK_SOURCE_FROZEN;
    return true;
}

void leak_memory_close(struct leak_memory *memory)
{
    if (memory->frozen == NULL)
        return;
    NMT_EACH (run, memory->saved)
        free(run->words);
    free(memory->saved.at);
    free(memory->sources);
    nmt_mappings_free(&memory->mappings);
    nmt_pages_close(&memory->process);
    nmt_pages_close(&memory->copy);
}

const char *leak_memory_obstacle_to_fork(const struct leak_memory *memory)
{
    int64_t dropped_bytes = 0;
    NMT_EACH (mapping, memory->mappings.all) {
        if (mapping->has_userfaults)
            return "it handles its own page faults, and a fork would wait for it";
        if (mapping->hugetlb_bytes > 0 && !is_shared(mapping))
            return "it has private hugetlb pages, which a copy could not keep";
        if (mapping->is_dropped_by_fork && !is_shared(mapping))
            dropped_bytes += used_bytes(mapping);
    }
    return dropped_bytes > MOST_SAVED_PRIVATE_BYTES ? "it keeps much of its memory from a fork"
                                                    : NULL;
}

struct tour {
    struct leak_memory *memory;
    struct nmt_pages *pages;
    leak_visitor *visit;
    void *context;
};

/* A read is short where a page cannot be read, and empty once the memory has gone. */
static bool read_run(void *context, struct nmt_range run)
{
    const struct tour *tour = context;
    uint64_t words[PIECE_BYTES / sizeof(uint64_t)];
    while (run.start < run.end) {
        const ssize_t got = pread(tour->pages->memory, words,
                                  NMT_MIN(run.end - run.start, sizeof words), (off_t)run.start);
        if (got == 0)
            return false;
        const struct nmt_range done = {
            run.start, got > 0 ? run.start + (uint64_t)got
                               : NMT_ROUND_UP(run.start + 1, (uint64_t)getpagesize())};
        if (got > 0)
            tour->visit(tour->context, run.start, words, (size_t)got / sizeof *words);
        else if (nmt_pages_bytes(tour->pages, done, NMT_PAGE_GUARD) == 0)
            nmt_add(&tour->memory->unreadable_bytes, done.end - done.start);
        run.start = done.end;
    }
    return true;
}

/* Each thread may find out for itself that the kernel is old, hence the copy of pages. */
static void read_pages(struct leak_memory *memory, struct nmt_pages pages, struct nmt_range range,
                       leak_visitor *visit, void *context)
{
    if (!nmt_pages_visit(&pages, range, NMT_PAGE_WITH_DATA, read_run,
                         &(struct tour){memory, &pages, visit, context}))
        atomic_store(&memory->has_vanished, true);
}

static void read_saved(const struct leak_memory *memory, struct nmt_range range,
                       leak_visitor *visit, void *context)
{
    for (size_t i = LEAK_FIRST_ABOVE(memory->saved, range.start);
         i < memory->saved.count && memory->saved.at[i].start < range.end; i++) {
        const struct leak_saved_run *run = &memory->saved.at[i];
        const uint64_t start = NMT_MAX(run->start, range.start), end = NMT_MIN(run->end, range.end);
        visit(context, start, run->words + (start - run->start) / sizeof *run->words,
              (end - start) / sizeof *run->words);
    }
}

void leak_memory_visit(struct leak_memory *memory, struct nmt_range range, leak_visitor *visit,
                       void *context)
{
    range.start = NMT_ROUND_UP(range.start, sizeof(uint64_t));
    range.end &= -sizeof(uint64_t);
    for (size_t i = LEAK_FIRST_ABOVE(memory->mappings.all, range.start);
         range.start < range.end && i < memory->mappings.all.count &&
         memory->mappings.all.at[i].start < range.end;
         i++) {
        const struct nmt_mapping *mapping = &memory->mappings.all.at[i];
        const struct nmt_range part = {NMT_MAX(mapping->start, range.start),
                                       NMT_MIN(mapping->end, range.end)};
        if (memory->sources[i] == LEAK_SOURCE_SAVED)
            read_saved(memory, part, visit, context);
        else if (memory->sources[i] == LEAK_SOURCE_RUNNING)
            read_pages(memory, memory->process, part, visit, context);
        else if (memory->sources[i] == LEAK_SOURCE_FROZEN)
            read_pages(memory, *memory->frozen, part, visit, context);
    }
}

static void save_run(void *context, uint64_t address, const uint64_t *words, size_t count)
{
    struct leak_memory *memory = context;
    const size_t bytes = count * sizeof *words;
    const struct leak_saved_run run = {address, address + bytes, malloc(bytes)};
    if (run.words != NULL && nmt_array_push(&memory->saved, run)) {
        memcpy(run.words, words, bytes);
    } else {
        free(run.words);
        nmt_add(&memory->unreadable_bytes, bytes);
    }
}

bool leak_memory_use_copy(struct leak_memory *memory, pid_t copy)
{
    if (!open_pages(&memory->copy, copy))
        return false;
    int64_t room_bytes = MOST_SAVED_SHARED_BYTES;
    for (size_t i = 0; i < memory->mappings.all.count; i++) {
        const struct nmt_mapping *mapping = &memory->mappings.all.at[i];
        if (memory->sources[i] == LEAK_SOURCE_NONE ||
            !(is_shared(mapping) || mapping->is_dropped_by_fork))
            continue;
        if (is_shared(mapping) && used_bytes(mapping) > room_bytes) {
            memory->sources[i] = LEAK_SOURCE_RUNNING;
            memory->running_bytes += (uint64_t)used_bytes(mapping);
            continue;
        }
        room_bytes -= is_shared(mapping) ? used_bytes(mapping) : 0;
        leak_memory_visit(memory, (struct nmt_range){mapping->start, mapping->end}, save_run,
                          memory);
        memory->sources[i] = LEAK_SOURCE_SAVED;
    }
    memory->frozen = &memory->copy;
    return true;
}

static void fill_page(void *context, uint64_t address, const uint64_t *words, size_t count)
{
    struct leak_cached_page *page = context;
    memcpy((char *)page->words + (address - page->start), words, count * sizeof *words);
}

uint64_t leak_memory_word(struct leak_memory *memory, uint64_t address)
{
    struct leak_cached_page *page = &memory->cached;
    const uint64_t start = address & -sizeof page->words;
    if (page->start != start) {
        *page = (struct leak_cached_page){.start = start};
        leak_memory_visit(memory, (struct nmt_range){start, start + sizeof page->words}, fill_page,
                          page);
    }
    return page->words[(address - start) / sizeof *page->words];
}

const struct nmt_mapping *leak_memory_mapping(const struct leak_memory *memory, uint64_t address)
{
    const size_t i = LEAK_FIRST_ABOVE(memory->mappings.all, address);
    return i < memory->mappings.all.count && memory->mappings.all.at[i].start <= address
               ? &memory->mappings.all.at[i]
               : NULL;
}
