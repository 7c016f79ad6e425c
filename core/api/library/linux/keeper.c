/* Finds the copy of the tracker that keeps the books, by the rule in copy.h. */
#include "api/library/linux/copy.h"
#include "os/linux/elf_note.h"
#include "os/linux/libc.h"

#include <string.h>

nmt_any_function *nmt_copy_function(const struct nmt_copy *copy, const char *name)
{
    const struct nmt_entry *entry = copy->entries;
    while (entry->name != NULL && strcmp(entry->name, name) != 0)
        entry++;
    return entry->function;
}

static bool has_all_entries(const struct nmt_copy *copy)
{
    for (const struct nmt_entry *entry = nmt_own_entries; entry->name != NULL; entry++)
        if (nmt_copy_function(copy, entry->name) == NULL)
            return false;
    return true;
}

static const struct nmt_copy *copy_in(const struct dl_phdr_info *module)
{
    struct nmt_program_headers segments = {module->dlpi_phdr,
                                           module->dlpi_phdr + module->dlpi_phnum};
    uint32_t bytes;
    const int32_t *distance = nmt_elf_note_find(module->dlpi_addr, segments, NMT_COPY_NOTE_OWNER,
                                                NMT_COPY_NOTE_TYPE, &bytes);
    return distance != NULL ? (const void *)((const char *)distance + *distance) : NULL;
}

struct search {
    const struct nmt_copy *best;
    bool is_past_loader; /* all modules before the loader's own came with the program */
};

static int consider(struct dl_phdr_info *module, size_t bytes, void *context)
{
    (void)bytes;
    struct search *search = context;
    const struct nmt_copy *copy = copy_in(module);
    if (copy != NULL && (search->best == NULL || copy->rank > search->best->rank) &&
        (copy == &nmt_this_copy || has_all_entries(copy)))
        search->best = copy;
    search->is_past_loader |= module->dlpi_addr == nmt_loader_state()->r_ldbase;
    return search->is_past_loader && search->best != NULL;
}

const struct nmt_copy *nmt_keeper_find(void)
{
    struct search search = {NULL, false};
    dl_iterate_phdr(consider, &search);
    return search.best != NULL ? search.best : &nmt_this_copy;
}
