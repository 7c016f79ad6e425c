#include "patch/planner.h"

#include "cli.h"
#include "patch/checks.h"
#include "patch/move.h"
#include "report/files.h"
#include "report/symbols/allocators.h"
#include "report/symbols/elf_files.h"

#include <elfutils/libdwelf.h>
#include <stdio.h>
#include <unistd.h>

struct planning {
    const struct planner_module *module;
    struct code code;
    struct found_names found;
    struct code_reach own;
    code_references own_branches; /* that leave a function of those */
    unsigned families;            /* whose messages the file holds */
    bool has_all_symbols;
};

void planner_refuse(struct nmt_plan *plan, const char *reason)
{
    plan->entry_count = 0;
    snprintf(plan->remark, sizeof plan->remark, "is not counted: %.360s", reason);
}

static void add_symbol(const char *name, const GElf_Sym *symbol, void *code)
{
    CODE_PUSH(&((struct code *)code)->symbols,
              (struct code_symbol){name, symbol->st_value, symbol->st_size});
}

static struct nmt_elf_files open_debug_file(const struct planning *planning,
                                            const struct stat *status)
{
    struct nmt_file_identity identity = {.path = planning->module->name,
                                         .file_bytes = (uint64_t)status->st_size,
                                         .modified_unix_ns =
                                             (uint64_t)nmt_timespec_ns(status->st_mtim)};
    const void *id = NULL;
    ssize_t bytes = dwelf_elf_gnu_build_id(planning->code.elf, &id);
    nmt_build_id_text(identity.build_id, id, bytes > 0 ? (size_t)bytes : 0);
    return nmt_elf_files_open(&identity, (struct nmt_loader){.pid = planning->module->pid});
}

/* A short function may have the padding that follows it, as long as no other begins there. */
static size_t room_of(const struct code *code, uint64_t address)
{
    const struct nmt_code_bytes bytes = nmt_code_file_bytes(code->file, address);
    const uint64_t end = code_function(code, address).end;
    size_t room = end != 0 ? end - address : 0;
    static const uint8_t padding[] = {0x90, 0xcc, 0x66, 0x0f}; /* how nop and int3 begin */
    const bool is_padded =
        room < bytes.count && memchr(padding, bytes.at[room], sizeof padding) != NULL;
    while (is_padded && room > 0 && room < NMT_JUMP_BYTES &&
           code_function(code, address + room).end == 0)
        room++;
    return room < bytes.count ? room : bytes.count;
}

static bool move_entries(const struct planning *planning, struct nmt_plan *plan,
                         struct nmt_error *obstacle)
{
    if (planning->found.entries.count > NMT_MAX_ENTRIES)
        return nmt_fail(obstacle, "it has too many entry points. Link it as a shared library.");
    NMT_EACH (entry, planning->found.entries) {
        struct nmt_planned_entry *planned = &plan->entries[plan->entry_count++];
        planned->address = entry->symbol->address;
        planned->name = (uint16_t)(entry->point - nmt_entry_points);
        planned->frees_alone = checks_frees_alone(&planning->code, &planning->found, entry);
        const char *reason =
            patch_move(nmt_code_file_bytes(planning->code.file, planned->address).at,
                       room_of(&planning->code, planned->address), &planned->moved);
        if (reason != NULL)
            return nmt_fail(obstacle,
                            "%s cannot be patched, since its start %s. Link the allocator as a "
                            "shared library.",
                            entry->symbol->name, reason);
    }
    return true;
}

static bool calls_mmap(const code_references *references)
{
    NMT_EACH (reference, *references) {
        if (reference->kind == CODE_IMPORT &&
            (strcmp(reference->import, "mmap") == 0 || strcmp(reference->import, "mmap64") == 0))
            return true;
    }
    return false;
}

/* An allocator also maps as it starts, and on threads of its own, where no hook marks the call.
 * The operators come second, since a program's own may reach any of its code. */
static void explore(struct planning *planning, struct nmt_plan *plan)
{
    struct code_reach *own = &planning->own;
    for (int operators = 0; operators <= 1; operators++) {
        NMT_EACH (entry, planning->found.entries) {
            if (entry->is_operator == operators)
                code_reach_add(&planning->code, own, entry->symbol->address);
        }
        while (code_reach_step(&planning->code, own)) {
            const struct nmt_code_range function = own->functions.at[own->explored - 1];
            if (!operators && calls_mmap(&own->references) && plan->mapper_count < NMT_MAX_MAPPERS)
                plan->mappers[plan->mapper_count++] = function;
            NMT_EACH (reference, own->references) {
                if (reference->kind == CODE_BRANCH &&
                    (reference->return_address != 0 || reference->target < function.start ||
                     reference->target >= function.end))
                    CODE_PUSH(&planning->own_branches, *reference);
            }
        }
    }
}

static bool leads_into(const struct code *code, const struct code_reference *branch,
                       const struct code_reach *functions)
{
    return code_reach_has(functions, code_function(code, branch->target).start);
}

/* A call of a function that may end in a jump to an entry point is a call of that too. */
static bool list_own_calls(const struct planning *planning, struct nmt_own_calls *calls,
                           struct nmt_error *obstacle)
{
    const struct code *code = &planning->code;
    struct code_reach entering = {0};
    NMT_EACH (entry, planning->found.entries)
        code_reach_add(code, &entering, entry->symbol->address);
    for (size_t known = 0; known != entering.functions.count;) {
        known = entering.functions.count;
        NMT_EACH (branch, planning->own_branches) {
            if (branch->return_address == 0 && leads_into(code, branch, &entering))
                code_reach_add(code, &entering, branch->from);
        }
    }
    bool fits = true;
    NMT_EACH (branch, planning->own_branches) {
        if (branch->return_address == 0 || !leads_into(code, branch, &entering))
            continue;
        fits &= calls->count < NMT_MAX_OWN_CALLS && branch->return_address <= UINT32_MAX;
        if (fits)
            calls->returns[calls->count++] = (uint32_t)branch->return_address;
    }
    code_reach_free(&entering);
    return fits ||
           nmt_fail(obstacle, "its entry points cannot be patched, since too much of the program "
                              "lies behind them. Link the allocator as a shared library.");
}

static void list_functions(struct planning *planning, code_ranges *functions)
{
    NMT_EACH (symbol, planning->code.symbols) {
        if (names_is_allocators(symbol->name, planning->found.families))
            code_reach_add(&planning->code, &planning->own, symbol->address);
    }
    while (code_reach_step(&planning->code, &planning->own))
        continue;
    NMT_EACH (function, planning->own.functions)
        CODE_PUSH(functions, *function);
}

static bool fill(struct planning *planning, struct nmt_plan *plan, struct nmt_error *obstacle)
{
    const struct found_names *found = &planning->found;
    if (!planning->has_all_symbols && (planning->families & ~found->families_in_full) != 0)
        return nmt_fail(obstacle,
                        "the file is stripped, so nmt cannot find all of its entry points. "
                        "Keep the symbols, or install its debug file.");
    if (planning->code.file == NULL)
        return nmt_fail(obstacle,
                        "the file has no index of unwind tables. Link it with --eh-frame-hdr.");
    explore(planning, plan);
    if (!checks_pass(&planning->code, found, &planning->own, obstacle) ||
        !list_own_calls(planning, &plan->own_calls, obstacle) ||
        !move_entries(planning, plan, obstacle))
        return false;
    plan->has_malloc = found->has_malloc;
    if (planning->module->functions != NULL && planning->has_all_symbols)
        list_functions(planning, planning->module->functions);
    return true;
}

/* Names alone may be those of wrappers, in a build that has the allocator turned off. */
static unsigned families_present(struct planning *planning)
{
    names_find(&planning->code, planning->families, &planning->found);
    if ((planning->families | planning->found.families) == 0 ||
        (!planning->module->is_executable && nmt_elf_is_shared_allocator(planning->code.elf)))
        return 0;
    planning->code.file = nmt_code_file_open(planning->code.elf);
    if (planning->code.file == NULL)
        return planning->families;
    checks_drop_wrappers(&planning->code, &planning->found, planning->families);
    unsigned families = planning->families;
    NMT_EACH (entry, planning->found.entries) {
        if (entry->family != NO_FAMILY && entry->point->kind == NMT_ALLOCATES)
            families |= 1u << entry->family;
    }
    return families;
}

static struct nmt_plan *add_plan(struct planning *planning, struct nmt_plans *plans)
{
    const unsigned families = families_present(planning);
    if (families == 0 || plans->count == NMT_MAX_PLANS)
        return NULL;
    plans->format = NMT_PLAN_FORMAT;
    struct nmt_plan *plan = &plans->at[plans->count++];
    plan->key = nmt_elf_key(planning->code.elf);
    snprintf(plan->subject, sizeof plan->subject, "The %s in %s",
             nmt_family_names[__builtin_ctz(families)], basename(planning->module->name));
    cli_tame(plan->subject);
    struct nmt_error obstacle;
    if (!fill(planning, plan, &obstacle))
        planner_refuse(plan, obstacle.text);
    return plan;
}

struct nmt_plan *planner_add(struct nmt_plans *plans, const struct planner_module *module)
{
    struct stat status;
    int fd = nmt_open_regular(module->path, &status);
    if (fd < 0)
        return NULL;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    struct planning planning = {module, {.elf = elf}, .families = nmt_elf_families(elf)};
    struct nmt_elf_files separate = {0};
    planning.has_all_symbols = nmt_elf_each_function(elf, SHT_SYMTAB, add_symbol, &planning.code);
    if (!planning.has_all_symbols) { /* a debug file may leave out what is exported */
        nmt_elf_each_function(elf, SHT_DYNSYM, add_symbol, &planning.code);
        if (planning.families != 0 && (module->is_executable || !nmt_elf_is_shared_allocator(elf)))
            separate = open_debug_file(&planning, &status);
        planning.has_all_symbols =
            nmt_elf_each_function(separate.debug, SHT_SYMTAB, add_symbol, &planning.code);
    }
    struct nmt_plan *plan = add_plan(&planning, plans);

    code_reach_free(&planning.own);
    free(planning.own_branches.at);
    names_free(&planning.found);
    if (planning.code.file != NULL)
        nmt_code_file_close(planning.code.file);
    free(planning.code.symbols.at);
    nmt_elf_files_close(&separate);
    elf_end(elf);
    close(fd);
    return plan;
}
