/* dwarf_getscopes() walks a unit for every address. Here one walk serves all of its addresses. */
#include "report/symbols/debug_info.h"

#include "report/files.h"
#include "report/symbols/cache.h"
#include "report/symbols/names.h"

#include <dwarf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_NESTING = 256,
    MAX_LOCAL_NESTING = 3, /* of functions within functions */
    MAX_NAME_BYTES = 4096,
    WORTH_CACHING_NS = 2000000,
};

struct nmt_unit_range {
    Dwarf_Off unit; /* the offset of its DIE */
    uint64_t start, end;
};

struct nmt_function_name {
    const void *die;
    const char *name;
};

/* A function or inlined call that holds some place. Scopes are numbered from 1. */
struct scope {
    Dwarf_Die die;
    uint32_t caller; /* the scope that it was inlined into, or 0 */
};

struct lookup {
    struct nmt_debug_info *info;
    struct nmt_findings *findings;
    struct nmt_place *places;
    size_t count;
    uint32_t *innermost; /* each place's scope, or 0 */

    /* For the unit at hand. */
    NMT_ARRAY(size_t) members; /* its places */
    NMT_ARRAY(struct scope) scopes;
    bool exhaustive;
};

static int compare_units(const void *a, const void *b)
{
    return NMT_ORDER(((const struct nmt_unit_range *)a)->unit,
                     ((const struct nmt_unit_range *)b)->unit);
}

/* The linker leaves the code that it discarded at address 0. */
static bool add_range(struct nmt_debug_info *info, Dwarf_Off unit, uint64_t start, uint64_t end)
{
    return start == 0 || nmt_array_push(&info->ranges, (struct nmt_unit_range){unit, start, end});
}

/* .debug_aranges is quick to read, but Clang's units are not in it. */
static bool index_units(struct nmt_debug_info *info)
{
    bool ok = true;
    Dwarf_Aranges *table;
    size_t listed = 0;
    dwarf_getaranges(info->dwarf, &table, &listed);
    for (size_t i = 0; i < listed; i++) {
        Dwarf_Addr start;
        Dwarf_Word bytes;
        Dwarf_Off unit;
        if (dwarf_getarangeinfo(dwarf_onearange(table, i), &start, &bytes, &unit) == 0)
            ok &= add_range(info, unit, start, start + bytes);
    }
    nmt_array_sort(&info->ranges, compare_units);
    listed = info->ranges.count;

    Dwarf_Die die;
    for (Dwarf_CU *cu = NULL; dwarf_get_units(info->dwarf, cu, &cu, NULL, NULL, &die, NULL) == 0;) {
        struct nmt_unit_range key = {.unit = dwarf_dieoffset(&die)};
        if (listed > 0 && bsearch(&key, info->ranges.at, listed, sizeof key, compare_units) != NULL)
            continue;
        Dwarf_Addr base, start, end;
        for (ptrdiff_t at = 0; (at = dwarf_ranges(&die, at, &base, &start, &end)) > 0;)
            ok &= add_range(info, key.unit, start, end);
    }
    return ok;
}

/* Makes die the innermost scope of the places that it holds. Returns its number, or 0. */
static uint32_t enter_scope(struct lookup *lookup, Dwarf_Die *die, uint32_t caller)
{
    uint32_t number = 0;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
        for (size_t i = nmt_first_place(lookup->places, lookup->count, start);
             start != 0 && i < lookup->count && lookup->places[i].address < end; i++) {
            if (lookup->innermost[i] != caller || lookup->places[i].frame_count > 0)
                continue;
            if (number == 0 && !nmt_array_push(&lookup->scopes, (struct scope){*die, caller})) {
                lookup->findings->out_of_memory = true;
                return 0;
            }
            number = lookup->innermost[i] = (uint32_t)lookup->scopes.count;
        }
    }
    return number;
}

static void find_scopes(struct lookup *lookup, Dwarf_Die *parent, uint32_t caller, int nesting)
{
    Dwarf_Die die;
    if (nesting > MAX_NESTING || dwarf_child(parent, &die) != 0)
        return;
    do {
        int tag = dwarf_tag(&die);
        uint32_t scope = 0;
        if (tag == DW_TAG_subprogram)
            scope = enter_scope(lookup, &die, 0);
        else if (tag == DW_TAG_inlined_subroutine && caller != 0)
            scope = enter_scope(lookup, &die, caller);

        if (scope != 0)
            find_scopes(lookup, &die, scope, nesting + 1);
        else if (tag == DW_TAG_lexical_block || tag == DW_TAG_namespace || tag == DW_TAG_module)
            find_scopes(lookup, &die, caller, nesting + 1);
        else if (lookup->exhaustive)
            find_scopes(lookup, &die, 0, nesting + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    dwarf_formudata(dwarf_attr(die, name, &attribute), &number);
    return number;
}

static Dwarf_Die declaration_of(Dwarf_Die die)
{
    Dwarf_Attribute link;
    for (int i = 0; i < MAX_NESTING && (dwarf_attr(&die, DW_AT_abstract_origin, &link) != NULL ||
                                        dwarf_attr(&die, DW_AT_specification, &link) != NULL);
         i++) {
        Dwarf_Die target;
        if (dwarf_formref_die(&link, &target) == NULL)
            break;
        die = target;
    }
    return die;
}

/* Moves die to its child that is, or holds, the DIE at offset. */
static bool step_towards(Dwarf_Die *die, Dwarf_Off offset)
{
    if (dwarf_child(die, die) != 0)
        return false;
    for (Dwarf_Die next; dwarf_siblingof(die, &next) == 0 && dwarf_dieoffset(&next) <= offset;)
        *die = next;
    return dwarf_dieoffset(die) <= offset;
}

static void append_name(char name[MAX_NAME_BYTES], const char *part)
{
    size_t length = strlen(name);
    snprintf(name + length, MAX_NAME_BYTES - length, "%s%s", length > 0 ? "::" : "", part);
}

/* GCC gives no mangled name to a C++ function that is local to its file. */
static void qualify(Dwarf_Die function, char name[MAX_NAME_BYTES], int nesting)
{
    Dwarf_Off offset = dwarf_dieoffset(&function);
    Dwarf_Die die;
    const char *own = dwarf_diename(&function);
    name[0] = '\0';
    if (own == NULL || dwarf_diecu(&function, &die, NULL, NULL) == NULL)
        return;
    int language = dwarf_srclang(&die);
    bool nests = language != DW_LANG_C89 && language != DW_LANG_C99 && language != DW_LANG_C11;
    while (nests && step_towards(&die, offset) && dwarf_dieoffset(&die) != offset) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram && nesting < MAX_LOCAL_NESTING)
            qualify(declaration_of(die), name, nesting + 1);
        else if (dwarf_diename(&die) != NULL)
            append_name(name, dwarf_diename(&die));
        else if (tag == DW_TAG_namespace)
            append_name(name, "(anonymous namespace)");
        else if (tag != DW_TAG_lexical_block && nmt_has_prefix(own, "operator()"))
            append_name(name, "{lambda}");
    }
    append_name(name, own);
}

static const char *bare_text(struct lookup *lookup, const char *symbol)
{
    char *bare = nmt_bare_name(symbol);
    const char *text = nmt_findings_text(lookup->findings, bare);
    free(bare);
    return text;
}

static const char *function_name(struct lookup *lookup, Dwarf_Die *die)
{
    struct nmt_debug_info *info = lookup->info;
    Dwarf_Die declaration = declaration_of(*die);
    uint64_t hash = nmt_hash_word(0, (uintptr_t)declaration.addr);
    NMT_EACH_MATCH (row, &info->name_index, hash) {
        if (info->names.at[row].die == declaration.addr)
            return info->names.at[row].name;
    }
    const char *symbol = text_of(die, DW_AT_linkage_name);
    if (symbol == NULL)
        symbol = text_of(die, DW_AT_MIPS_linkage_name);
    char qualified[MAX_NAME_BYTES];
    if (symbol == NULL || !nmt_is_mangled(symbol)) {
        qualify(declaration, qualified, 0);
        symbol = qualified;
    }
    const char *name = bare_text(lookup, symbol);
    if (nmt_array_push(&info->names, (struct nmt_function_name){declaration.addr, name}))
        nmt_row_index_add(&info->name_index, hash, info->names.count - 1);
    return name;
}

/* The symbol table knows a function's public alias; DWARF tells folded twins apart. */
static const char *outer_name(struct lookup *lookup, const char *symbol, Dwarf_Die *die)
{
    if (symbol != NULL && nmt_is_mangled(symbol))
        return bare_text(lookup, symbol);
    const char *name = die != NULL ? function_name(lookup, die) : "";
    return symbol != NULL && (name[0] == '\0' || name[0] == '_') ? bare_text(lookup, symbol) : name;
}

static const char *source_path(struct lookup *lookup, Dwarf_Die *unit, const char *file)
{
    if (file == NULL)
        return "";
    const char *folder = file[0] != '/' ? text_of(unit, DW_AT_comp_dir) : NULL;
    return nmt_findings_text(lookup->findings, folder != NULL && folder[0] == '/'
                                                   ? NMT_PATH("%s/%s", folder, file)
                                                   : file);
}

static const char *call_file(Dwarf_Die *call)
{
    Dwarf_Die unit;
    Dwarf_Files *files;
    if (!dwarf_hasattr(call, DW_AT_call_file) ||
        dwarf_getsrcfiles(dwarf_diecu(call, &unit, NULL, NULL), &files, NULL) != 0)
        return NULL;
    return dwarf_filesrc(files, number_of(call, DW_AT_call_file), NULL, NULL);
}

static void add_frames(struct lookup *lookup, Dwarf_Die *unit, size_t member)
{
    struct nmt_findings *findings = lookup->findings;
    struct nmt_place *place = &lookup->places[member];
    Dwarf_Line *row = dwarf_getsrc_die(unit, place->address);
    const char *file = dwarf_linesrc(row, NULL, NULL);
    int line = 0;
    dwarf_lineno(row, &line);

    place->first_frame = (uint32_t)findings->frames.count;
    for (uint32_t number = lookup->innermost[member];;) {
        struct scope *scope = number != 0 ? &lookup->scopes.at[number - 1] : NULL;
        bool inlined = scope != NULL && scope->caller != 0;
        struct nmt_source_frame frame = {
            inlined ? function_name(lookup, &scope->die)
                    : outer_name(lookup, place->symbol, scope != NULL ? &scope->die : NULL),
            source_path(lookup, unit, file), (uint32_t)line};
        findings->out_of_memory |= !nmt_array_push(&findings->frames, frame);
        if (!inlined)
            break;
        file = call_file(&scope->die);
        line = (int)number_of(&scope->die, DW_AT_call_line);
        number = scope->caller;
    }
    place->frame_count = (uint32_t)findings->frames.count - place->first_frame;
}

static void search_unit(struct lookup *lookup, Dwarf_Off offset)
{
    Dwarf_Die unit, split;
    uint8_t type;
    if (dwarf_offdie(lookup->info->dwarf, offset, &unit) == NULL ||
        dwarf_cu_info(unit.cu, NULL, &type, NULL, &split, NULL, NULL, NULL) != 0)
        return;
    Dwarf_Die *root = type == DW_UT_skeleton && split.addr != NULL ? &split : &unit;
    if (type == DW_UT_skeleton && split.addr == NULL)
        nmt_elf_files_note(lookup->info->files,
                           "The .dwo files of %s are missing, and there is no .dwp file that this "
                           "libdw can read. Inlined calls are not shown.",
                           lookup->info->path);

    lookup->scopes.count = 0;
    lookup->exhaustive = false;
    NMT_EACH (member, lookup->members)
        lookup->innermost[*member] = 0;
    find_scopes(lookup, root, 0, 0);
    /* Few functions are defined inside a type or another function, so look there last. */
    NMT_EACH (member, lookup->members)
        lookup->exhaustive |= lookup->innermost[*member] == 0;
    if (lookup->exhaustive)
        find_scopes(lookup, root, 0, 0);
    NMT_EACH (member, lookup->members)
        add_frames(lookup, &unit, *member);
}

static void collect_members(struct lookup *lookup, const struct nmt_unit_range *range)
{
    for (size_t i = nmt_first_place(lookup->places, lookup->count, range->start);
         i < lookup->count && lookup->places[i].address < range->end; i++) {
        if (lookup->places[i].frame_count == 0)
            lookup->findings->out_of_memory |= !nmt_array_push(&lookup->members, i);
    }
}

static void search_units(struct nmt_debug_info *info, struct nmt_place *places, size_t count,
                         struct nmt_findings *findings)
{
    if (info->dwarf == NULL) {
        info->dwarf = nmt_elf_files_dwarf(info->files);
        findings->out_of_memory |= info->dwarf != NULL && !index_units(info);
        if (info->ranges.count == 0)
            nmt_elf_files_note(
                info->files,
                "The debug information of %s is damaged, or compressed in a way that "
                "this libdw cannot read. Its frames have no lines.",
                info->path);
    }

    struct lookup lookup = {.info = info, .findings = findings, .places = places, .count = count};
    lookup.innermost = calloc(count, sizeof *lookup.innermost);
    findings->out_of_memory |= lookup.innermost == NULL;
    for (size_t i = 0; i < info->ranges.count && lookup.innermost != NULL; i++) {
        const struct nmt_unit_range *range = &info->ranges.at[i];
        collect_members(&lookup, range);
        if (lookup.members.count > 0 &&
            (i + 1 == info->ranges.count || range[1].unit != range->unit)) {
            search_unit(&lookup, range->unit);
            lookup.members.count = 0;
        }
    }
    free(lookup.innermost);
    free(lookup.members.at);
    free(lookup.scopes.at);
}

void nmt_debug_info_find(struct nmt_debug_info *info, struct nmt_place *places, size_t count,
                         struct nmt_findings *findings)
{
    const char *key = info->files->dwarf_key;
    if (info->files->described == NULL || nmt_symbol_cache_find(key, places, count, findings))
        return;
    int64_t began_ns = nmt_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    search_units(info, places, count, findings);
    info->spent_ns += nmt_clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
    if (info->spent_ns > WORTH_CACHING_NS && info->files->note == NULL && !findings->out_of_memory)
        nmt_symbol_cache_store(key, places, count, findings);
}

void nmt_debug_info_free(struct nmt_debug_info *info)
{
    free(info->ranges.at);
    free(info->names.at);
    free(info->name_index.slots);
}
