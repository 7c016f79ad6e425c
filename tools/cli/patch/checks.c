#include "patch/checks.h"

#include "base/compiler.h"
#include "cli.h"
#include "report/files.h"
#include "report/symbols/allocators.h"

#define SHARED_LIBRARY_HINT "Link the allocator as a shared library."

/* A wrapper gets to the heap at once. Further on lie an allocator's rare uses of libc's. */
enum { WRAPPER_FUNCTIONS = 4, ENDBR_BYTES = 4 };

static const struct found_entry *entry_at(const struct found_names *found, uint64_t address)
{
    NMT_EACH (entry, found->entries) {
        if (entry->symbol->address == address)
            return entry;
    }
    return NULL;
}

static bool is_heap_function(const char *name)
{
    for (size_t i = 0; i < nmt_entry_point_count; i++)
        if (strcmp(nmt_entry_points[i].name, name) == 0)
            return true;
    return false;
}

/* Whether it hands the work to another module's heap, which the shim's own hooks count. */
static bool wraps_import(const struct code *code, uint64_t address)
{
    struct code_reach reach = {0};
    bool wraps = false;
    code_reach_add(code, &reach, address);
    while (!wraps && reach.explored < WRAPPER_FUNCTIONS && code_reach_step(code, &reach)) {
        NMT_EACH (reference, reach.references)
            wraps |= reference->kind == CODE_IMPORT && is_heap_function(reference->import);
    }
    code_reach_free(&reach);
    return wraps;
}

enum forwarding {
    WORKS_ITSELF,
    CALLS_ENTRY,    /* and has no fast path of its own, which would need thread-local storage */
    JUMPS_TO_ENTRY, /* and does nothing else */
};

static enum forwarding forwarding_of(const struct code *code, const struct found_names *found,
                                     uint64_t address)
{
    const struct nmt_code_range function = code_function(code, address);
    const struct nmt_code_bytes bytes = nmt_code_file_bytes(code->file, address);
    const size_t first =
        bytes.count > ENDBR_BYTES && memcmp(bytes.at, "\xf3\x0f\x1e\xfa", ENDBR_BYTES) == 0
            ? ENDBR_BYTES
            : 0;
    code_references references = {0};
    code_decode(code, function, &references);
    bool calls = false, jumps = false, uses_tls = false;
    NMT_EACH (reference, references) {
        uses_tls |= reference->kind == CODE_TLS ||
                    (reference->import != NULL && strcmp(reference->import, "__tls_get_addr") == 0);
        if (reference->kind != CODE_BRANCH || reference->target == address ||
            entry_at(found, reference->target) == NULL)
            continue;
        calls = true;
        jumps |= reference->from == address + first &&
                 (bytes.at[first] == 0xe9 || bytes.at[first] == 0xeb);
    }
    free(references.at);
    return jumps ? JUMPS_TO_ENTRY : calls && !uses_tls ? CALLS_ENTRY : WORKS_ITSELF;
}

/* Whether the compiler can have seen all that the function does. It may then let callers keep
 * values in registers that the function leaves alone, and that a hook would not. */
static bool is_self_contained(const struct code *code, uint64_t address)
{
    struct code_reach reach = {0};
    bool calls_out = false;
    code_reach_add(code, &reach, address);
    while (!calls_out && code_reach_step(code, &reach)) {
        NMT_EACH (reference, reach.references)
            calls_out |= reference->kind == CODE_IMPORT || reference->kind == CODE_UNKNOWN;
    }
    code_reach_free(&reach);
    return !calls_out;
}

static bool is_wrapper(const struct code *code, const struct found_names *found,
                       const struct found_entry *entry, unsigned genuine)
{
    const uint64_t address = entry->symbol->address;
    if (forwarding_of(code, found, address) == JUMPS_TO_ENTRY)
        return true;
    if (strstr(entry->point->name, "expand") != NULL) /* mi_expand() changes a block only in name */
        return is_self_contained(code, address);
    return (entry->family == NO_FAMILY || !(genuine & 1u << entry->family)) &&
           wraps_import(code, address);
}

/* Operators that call an entry point may be the program's, and add a header. So they are left alone
 * together, unless some operator new is the allocator's own. */
void checks_drop_wrappers(const struct code *code, struct found_names *found, unsigned genuine)
{
    bool has_own_new = false;
    NMT_EACH (entry, found->entries) {
        has_own_new |= entry->is_operator && entry->point->kind != NMT_FREES &&
                       forwarding_of(code, found, entry->symbol->address) == WORKS_ITSELF &&
                       !is_wrapper(code, found, entry, genuine);
    }
    __typeof__(found->entries) kept = {0};
    NMT_EACH (entry, found->entries) {
        if (has_own_new && strcmp(entry->point->name, "je_sdallocx_noflags") == 0)
            CODE_PUSH(&found->insides, entry->symbol); /* only the operators call it */
        else if (!is_wrapper(code, found, entry, genuine) &&
                 (has_own_new || !entry->is_operator ||
                  forwarding_of(code, found, entry->symbol->address) == WORKS_ITSELF))
            CODE_PUSH(&kept, *entry);
    }
    free(found->entries.at);
    found->entries = kept;
}

bool checks_frees_alone(const struct code *code, const struct found_names *found,
                        const struct found_entry *entry)
{
    static const char *const names[] = {"free", "_ZdlPv", "_ZdaPv", "tc_free", "mi_free"};
    bool is_alone = false;
    for (size_t i = 0; i < NMT_COUNT_OF(names); i++)
        is_alone |= strcmp(entry->point->name, names[i]) == 0;
    struct code_reach reach = {0};
    code_reach_add(code, &reach, entry->symbol->address);
    while (is_alone && reach.explored < WRAPPER_FUNCTIONS && code_reach_step(code, &reach)) {
        NMT_EACH (reference, reach.references)
            is_alone &=
                reference->kind != CODE_BRANCH || entry_at(found, reference->target) == NULL;
    }
    code_reach_free(&reach);
    return is_alone;
}

static const char *name_at(const struct code *code, uint64_t address)
{
    NMT_EACH (symbol, code->symbols) {
        if (address - symbol->address < symbol->bytes)
            return symbol->name;
    }
    return "code without a name";
}

/* jemalloc has no public function but its entry points that would take a slow path. */
static bool is_allocators(const struct code *code, const struct found_names *found,
                          const struct code_reach *own, uint64_t address)
{
    return code_reach_has(own, code_function(code, address).start) ||
           names_is_allocators(name_at(code, address), found->families & ~(1u << NMT_JEMALLOC));
}

static bool is_harmless(const struct code *code, const struct found_names *found,
                        const struct code_reach *own, const struct code_reference *branch,
                        struct nmt_error *obstacle)
{
    NMT_EACH (entry, found->entries) {
        const uint64_t offset = branch->target - entry->symbol->address;
        if (offset == 0)
            return nmt_fail(
                obstacle,
                "callers of %s may rely on registers that it leaves alone. " SHARED_LIBRARY_HINT,
                entry->symbol->name);
        if (offset < NMT_JUMP_BYTES)
            return nmt_fail(obstacle,
                            "%s cannot be patched, since a branch leads into its first "
                            "bytes. " SHARED_LIBRARY_HINT,
                            entry->symbol->name);
    }
    return is_allocators(code, found, own, branch->from) ||
           nmt_fail(obstacle,
                    "its frees or allocations cannot all be seen, since %.80s goes past the entry "
                    "points, to %s. Build the allocator without link-time optimization.",
                    name_at(code, branch->from), name_at(code, branch->target));
}

static int compare_addresses(const void *a, const void *b)
{
    return NMT_ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

bool checks_pass(const struct code *code, const struct found_names *found,
                 const struct code_reach *own, struct nmt_error *obstacle)
{
    NMT_ARRAY(uint64_t) targets = {0}; /* a branch to one of these needs a look */
    bool frees = false;
    NMT_EACH (entry, found->entries) {
        const uint64_t address = entry->symbol->address;
        for (int offset = is_self_contained(code, address) ? 0 : 1; offset < NMT_JUMP_BYTES;
             offset++)
            CODE_PUSH(&targets, address + offset);
        frees |= entry->point->kind == NMT_FREES;
    }
    NMT_EACH (inside, found->insides)
        CODE_PUSH(&targets, (*inside)->address);
    nmt_array_sort(&targets, compare_addresses);

    code_references branches = {0};
    code_find_branches(code, targets.at, targets.count, &branches);
    bool passes =
        frees || nmt_fail(obstacle, "its frees cannot be seen, since it has no function for "
                                    "them that nmt knows. " SHARED_LIBRARY_HINT);
    NMT_EACH (branch, branches)
        passes = passes && is_harmless(code, found, own, branch, obstacle);
    free(branches.at);
    free(targets.at);
    return passes;
}
