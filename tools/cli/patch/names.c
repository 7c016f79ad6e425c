#include "patch/names.h"

#include "base/compiler.h"
#include "cli.h"
#include "report/files.h"
#include "report/symbols/allocators.h"

#include <stdio.h>

typedef NMT_ARRAY(const struct code_symbol *) symbol_list;

enum { MAX_PREFIXES = 8, NAME_BYTES = 96 };

static const char *const family_prefixes[NMT_FAMILIES] = {
    [NMT_TCMALLOC] = "tc_", [NMT_MIMALLOC] = "mi_", [NMT_TBBMALLOC] = "scalable_"};

struct naming {
    symbol_list candidates;
    struct nmt_row_index points; /* of nmt_entry_points, by name */
    /* jemalloc may be built with any prefix. */
    char prefixes[MAX_PREFIXES][NAME_BYTES];
    size_t prefix_count;
    bool has_plain_heap;
    unsigned families; /* whose names may be taken at their word */
};

static const struct nmt_entry_point *point_named(const struct naming *naming, const char *name)
{
    NMT_EACH_MATCH (row, &naming->points, nmt_hash_text(name)) {
        if (strcmp(nmt_entry_points[row].name, name) == 0)
            return &nmt_entry_points[row];
    }
    return NULL;
}

/* Copies the name without a compiler's suffix, which it returns. A long name becomes "". */
static const char *split(const char *name, char base[NAME_BYTES])
{
    size_t length = strcspn(name, ".@");
    snprintf(base, NAME_BYTES, "%.*s", length < NAME_BYTES ? (int)length : 0, name);
    return name + length;
}

static bool only_renames(const char *suffix)
{
    return suffix[0] != '.' || nmt_has_prefix(suffix, ".lto_priv.") ||
           nmt_has_prefix(suffix, ".llvm.") || strcmp(suffix, ".localalias") == 0;
}

static void add_prefix(struct naming *naming, const char *name, size_t length)
{
    for (size_t i = 0; i < naming->prefix_count; i++)
        if (strlen(naming->prefixes[i]) == length && nmt_has_prefix(name, naming->prefixes[i]))
            return;
    if (naming->prefix_count < MAX_PREFIXES)
        snprintf(naming->prefixes[naming->prefix_count++], NAME_BYTES, "%.*s", (int)length, name);
}

static bool defines(const struct naming *naming, const char *prefix, size_t length,
                    const char *name)
{
    NMT_EACH (symbol, naming->candidates) {
        if (strncmp((*symbol)->name, prefix, length) == 0 &&
            strcmp((*symbol)->name + length, name) == 0)
            return true;
    }
    return false;
}

/* A tc_delete() may as well be about traffic control. */
static void learn_families(struct naming *naming)
{
    naming->has_plain_heap = defines(naming, "", 0, "malloc") || defines(naming, "", 0, "free");
    naming->families |= 1u << NMT_JEMALLOC;
    for (int family = 0; family < NMT_FAMILIES; family++) {
        const char *prefix = family_prefixes[family];
        if (prefix != NULL && defines(naming, prefix, strlen(prefix), "malloc") &&
            defines(naming, prefix, strlen(prefix), "free"))
            naming->families |= 1u << family;
    }
}

/* A prefix is what stands before two of jemalloc's own names. */
static void learn_prefixes(struct naming *naming)
{
    NMT_EACH (candidate, naming->candidates) {
        const struct code_symbol *symbol = *candidate;
        if (!nmt_has_suffix(symbol->name, "sdallocx") || strcmp(symbol->name, "sdallocx") == 0)
            continue;
        const size_t length = strlen(symbol->name) - strlen("sdallocx");
        if (length < NAME_BYTES && defines(naming, symbol->name, length, "mallocx"))
            add_prefix(naming, symbol->name, length);
    }
}

static int family_of(const char *name)
{
    for (int family = 0; family < NMT_FAMILIES; family++)
        if (family_prefixes[family] != NULL && nmt_has_prefix(name, family_prefixes[family]))
            return family;
    return strstr(name, "allocx") != NULL ? NMT_JEMALLOC : NO_FAMILY;
}

/* Whether a function that is named like an entry point is the program's own, and may mean anything.
 */
static bool is_namesake(const struct naming *naming, const struct found_entry *entry)
{
    /* mimalloc defines these along with malloc. Another allocator has at most aliases. */
    static const char *const loose[] = {"cfree",      "vfree",          "strdup",
                                        "strndup",    "reallocarray",   "reallocf",
                                        "reallocarr", "_aligned_malloc"};
    if (entry->family != NO_FAMILY)
        return !(naming->families & 1u << entry->family);
    for (size_t i = 0; i < NMT_COUNT_OF(loose); i++)
        if (strcmp(entry->point->name, loose[i]) == 0 && !(naming->families & 1u << NMT_MIMALLOC))
            return true;
    return !entry->is_operator && !naming->has_plain_heap;
}

static struct found_entry entry_named(const struct naming *naming, const char *name)
{
    if (nmt_has_suffix(name, "je_sdallocx_noflags")) /* behind a private prefix of its own */
        name += strlen(name) - strlen("je_sdallocx_noflags");
    struct found_entry entry = {.point = point_named(naming, name),
                                .family = family_of(name),
                                .is_operator = nmt_has_prefix(name, "_Z")};
    if (entry.point != NULL && is_namesake(naming, &entry))
        entry.point = NULL;
    for (size_t i = 0; entry.point == NULL && i < naming->prefix_count; i++)
        if (nmt_has_prefix(name, naming->prefixes[i]))
            entry = (struct found_entry){
                .point = point_named(naming, name + strlen(naming->prefixes[i])),
                .family = NMT_JEMALLOC};
    return entry;
}

static bool is_slow_path(const char *name)
{
    static const char *const endings[] = {
        "je_malloc_default",  "je_free_default", "je_sdallocx_default",   "je_arena_ralloc",
        "_mi_malloc_generic", "mi_free_generic", "mi_free_generic_local", "mi_free_generic_mt",
    };
    for (size_t i = 0; i < NMT_COUNT_OF(endings); i++)
        if (nmt_has_suffix(name, endings[i]))
            return true;
    return false;
}

static void add_entry(struct found_names *found, struct found_entry entry)
{
    static const char *const rarest_frees[NMT_FAMILIES] = {"sdallocx", "tc_free", "mi_free",
                                                           "scalable_free"};
    if (entry.family != NO_FAMILY) {
        found->families |= 1u << entry.family;
        if (strcmp(entry.point->name, rarest_frees[entry.family]) == 0)
            found->families_in_full |= 1u << entry.family;
    }
    found->has_malloc |= strcmp(entry.symbol->name, "malloc") == 0;
    NMT_EACH (alias, found->entries) {
        if (alias->symbol->address != entry.symbol->address)
            continue;
        const bool is_operator = alias->is_operator && entry.is_operator;
        const int family = NMT_MAX(alias->family, entry.family);
        if (entry.point < alias->point)
            *alias = entry;
        alias->is_operator = is_operator;
        alias->family = family;
        return;
    }
    CODE_PUSH(&found->entries, entry);
}

/* Most names in a large program are mangled, and of those only operator new and delete matter. */
static bool is_candidate(const char *name)
{
    return name[0] != '_' || name[1] != 'Z' || name[2] == 'n' || name[2] == 'd';
}

void names_find(const struct code *code, unsigned genuine, struct found_names *found)
{
    struct naming naming = {.prefixes = {"je_", "_rjem_"}, .prefix_count = 2, .families = genuine};
    for (size_t row = 0; row < nmt_entry_point_count; row++)
        if (point_named(&naming, nmt_entry_points[row].name) == NULL &&
            !nmt_row_index_add(&naming.points, nmt_hash_text(nmt_entry_points[row].name), row))
            cli_fail("not enough memory");
    NMT_EACH (symbol, code->symbols) {
        if (is_candidate(symbol->name))
            CODE_PUSH(&naming.candidates, symbol);
    }
    learn_families(&naming);
    learn_prefixes(&naming);
    NMT_EACH (candidate, naming.candidates) {
        const struct code_symbol *symbol = *candidate;
        char name[NAME_BYTES];
        const char *suffix = split(symbol->name, name);
        if (name[0] == '\0' || strstr(suffix, ".cold") != NULL)
            continue;
        struct found_entry entry = entry_named(&naming, name);
        entry.symbol = symbol;
        if (entry.point != NULL && only_renames(suffix))
            add_entry(found, entry);
        else if ((entry.point != NULL && !entry.is_operator) || is_slow_path(name))
            CODE_PUSH(&found->insides, symbol);
    }
    free(naming.candidates.at);
    free(naming.points.slots);
}

void names_free(struct found_names *found)
{
    free(found->entries.at);
    free(found->insides.at);
}

bool names_is_allocators(const char *name, unsigned families)
{
    static const struct {
        enum nmt_family family;
        const char *start;
    } spaces[] = {
        {NMT_JEMALLOC, "je_"},           {NMT_JEMALLOC, "_rjem_"},
        {NMT_JEMALLOC, "mallctl"},       {NMT_JEMALLOC, "malloc_stats"},
        {NMT_TCMALLOC, "tc_"},           {NMT_TCMALLOC, "_ZN8tcmalloc"},
        {NMT_TCMALLOC, "_ZN22TCMalloc"}, {NMT_TCMALLOC, "MallocExtension_"},
        {NMT_MIMALLOC, "mi_"},           {NMT_MIMALLOC, "_mi_"},
        {NMT_TBBMALLOC, "scalable_"},    {NMT_TBBMALLOC, "_ZN3rml"},
    };
    for (size_t i = 0; i < NMT_COUNT_OF(spaces); i++)
        if ((families & 1u << spaces[i].family) && nmt_has_prefix(name, spaces[i].start))
            return true;
    return false;
}
