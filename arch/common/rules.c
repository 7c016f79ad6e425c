#include "arch/common/rules.h"

#include "arch/common/tables.h"

enum { FIRST_ENTRIES = 1024, GROWTH = 4, MOST_ENTRIES = 1 << 22, WORD_BYTES = sizeof(uintptr_t) };

static struct nmt_rule_entry first_entries[FIRST_ENTRIES];
static struct nmt_rule_table first_table = {.entries = first_entries, .mask = FIRST_ENTRIES - 1};
struct nmt_rule_table *_Atomic nmt_rules = &first_table;

/* Nobody else can be growing this table, and nobody waits for the one who is. */
static void grow(struct nmt_rule_table *table)
{
    size_t count = (table->mask + 1) * GROWTH;
    if (count > MOST_ENTRIES)
        return;
    struct nmt_rule_entry *entries = nmt_upcalls.own_memory(count * sizeof *entries);
    struct nmt_rule_table *larger = entries != NULL ? nmt_upcalls.own_memory(sizeof *larger) : NULL;
    if (larger == NULL)
        return;
    /* A page that is read before it is written faults twice. */
    nmt_os_populate(entries, count * sizeof *entries);
    *larger = (struct nmt_rule_table){.entries = entries, .mask = count - 1, .smaller = table};
    /* Release, pairs with the acquires of nmt_rules. */
    atomic_store_explicit(&nmt_rules, larger, memory_order_release);
}

static void remember(struct nmt_rule_table *table, uintptr_t address, nmt_packed_rule rule)
{
    bool is_found;
    struct nmt_rule_entry *entry = nmt_rule_entry(table->entries, table->mask, address, &is_found);
    if (!is_found) {
        uintptr_t count = nmt_add(&table->count, 1), empty = 0;
        if (count == table->mask / 3)
            grow(table);
        if (count > table->mask / 2 ||
            !atomic_compare_exchange_strong(&entry->address, &empty, address))
            return;
    }
    /* Release, pairs with nmt_rule_cached(): a frame's code comes with its module's record. */
    atomic_store_explicit(&entry->rule, rule, memory_order_release);
}

static nmt_packed_rule bare(enum nmt_step_kind kind)
{
    return (uint64_t)kind << NMT_RULE_KIND_SHIFT;
}

static nmt_packed_rule pack(enum nmt_step_kind kind, int64_t offset, int64_t gap_bytes,
                            int64_t fp_bytes)
{
    uint64_t distances;
    return nmt_pack_distances(offset, gap_bytes, fp_bytes, &distances) ? distances | bare(kind)
                                                                       : bare(NMT_STEP_UNUSUAL);
}

/* The walker's loop checks only the next slot, so a rule qualifies for it only if it moves up the
 * stack and finds the return address and fp on the way, or fp in the home space above them. */
static nmt_packed_rule pack_plain(enum nmt_step_kind kind, int64_t offset, struct nmt_rule rule)
{
    int64_t gap_bytes = -(int64_t)rule.ra_offset - WORD_BYTES;
    int64_t fp_bytes = rule.fp_offset != 0 ? rule.ra_offset - nmt_fp_offset_of(rule) : 0;
    if (gap_bytes < 0 || offset - gap_bytes < NMT_MAX(fp_bytes, WORD_BYTES) ||
        (rule.fp_offset != 0 && (fp_bytes == 0 || fp_bytes < -NMT_OS_HOME_SPACE_BYTES)))
        return bare(NMT_STEP_UNUSUAL);
    return pack(kind, offset, gap_bytes, fp_bytes);
}

static nmt_packed_rule pack_rule(struct nmt_rule rule)
{
    switch (rule.kind) {
    case NMT_RULE_SP:
        return pack_plain(NMT_STEP_SP, rule.cfa_offset, rule);
    case NMT_RULE_FP:
        return pack_plain(NMT_STEP_FP, (int64_t)rule.cfa_offset - WORD_BYTES, rule);
    case NMT_RULE_REALIGNED:
        return pack(NMT_STEP_REALIGNED, -(int64_t)rule.cfa_offset, 0, 0);
    case NMT_RULE_SIGNAL:
        return bare(NMT_STEP_SIGNAL);
    case NMT_RULE_OUTERMOST:
        return bare(NMT_STEP_OUTERMOST);
    case NMT_RULE_NONE:
        return bare(NMT_STEP_GUESS);
    default:
        return bare(NMT_STEP_UNUSUAL);
    }
}

/* Both ways take much of a hook's stack, so neither runs beneath the other's frame. */
NMT_INLINE struct nmt_rule read_rule(const struct nmt_os_module *module, uintptr_t address)
{
    const struct nmt_rule rule = nmt_module_rule(module, address - 1);
    return rule.kind != NMT_RULE_NONE
               ? rule
               : nmt_rule_without_tables(address,
                                         (struct nmt_range){module->code_start, module->code_end});
}

static nmt_packed_rule call_bit(uintptr_t address)
{
    return (uint64_t)nmt_call_precedes((const uint8_t *)address) << NMT_RULE_AFTER_CALL_SHIFT;
}

/* Whether a frame that has no rule is the first of its stack. Entry code may lack tables. And
 * makecontext() has a fiber return to the start of a function, which no call precedes. */
static NMT_NOINLINE bool is_outermost(const struct nmt_os_module *module, uintptr_t address,
                                      bool is_after_call)
{
    return nmt_os_is_entry_code(module, address) ||
           (!is_after_call && nmt_module_rule(module, address).kind != NMT_RULE_NONE);
}

static nmt_packed_rule learn_in_module(const struct nmt_os_module *module, uintptr_t address)
{
    nmt_packed_rule rule = pack_rule(read_rule(module, address)), call = 0;
    const bool is_guess = nmt_rule_kind(rule) == NMT_STEP_GUESS;
    /* Code that unwind tables cover is mapped; a gap between two code segments may not be. */
    if (address - module->code_start >= NMT_CALL_MAX_BYTES &&
        (!is_guess || nmt_os_is_readable(address - WORD_BYTES)))
        call = call_bit(address);
    if (is_guess && is_outermost(module, address, call != 0))
        rule = bare(NMT_STEP_OUTERMOST);
    return rule | call | nmt_upcalls.frame_code(address, module);
}

static bool is_in_module(uintptr_t address, struct nmt_os_module *module)
{
    return nmt_os_find_module(address - 1, module) && address > module->code_start &&
           address <= module->code_end;
}

static nmt_packed_rule recall(const struct nmt_rule_table *table, uintptr_t address)
{
    nmt_packed_rule rule = 0;
    for (; rule == 0 && table != NULL; table = table->smaller)
        rule = nmt_rule_cached(table->entries, table->mask, address);
    return rule;
}

/* Emulators return from a signal handler through code in no module. */
static nmt_packed_rule learn_outside_modules(uintptr_t address)
{
    if (nmt_os_is_readable(address - WORD_BYTES) && call_bit(address) != 0)
        return bare(NMT_STEP_GUESS) | call_bit(address);
    return nmt_rule_without_tables(address, (struct nmt_range){0}).kind == NMT_RULE_SIGNAL
               ? bare(NMT_STEP_SIGNAL) | nmt_upcalls.frame_code(address, NULL)
               : 0;
}

nmt_packed_rule nmt_rule_for(uintptr_t address)
{
    struct nmt_rule_table *table = atomic_load_explicit(&nmt_rules, memory_order_acquire);
    nmt_packed_rule cached = nmt_rule_cached(table->entries, table->mask, address);
    nmt_packed_rule rule = cached != 0 ? cached : recall(table->smaller, address);

    /* A rule for generated code is kept without a code, as what lies there may change unseen. */
    struct nmt_os_module module;
    if (nmt_rule_code(rule) == 0) {
        if (is_in_module(address, &module))
            rule = learn_in_module(&module, address);
        else if (rule == 0)
            rule = learn_outside_modules(address);
    }
    if (rule != cached && address != 0)
        remember(table, address, rule);
    return rule;
}

nmt_packed_rule nmt_rule_for_generated(uintptr_t address, uintptr_t slot, uintptr_t last_word)
{
    struct nmt_unwind_entry entry;
    struct nmt_rule rule = {.kind = NMT_RULE_NONE};
    if (nmt_upcalls.unwind_entry(address - 1, &entry)) {
        rule = nmt_cfi_rule_of_entry(&entry, address - 1);
        if (rule.kind == NMT_RULE_NONE)
            rule = nmt_rule_of_trace(slot, last_word);
    }
    return pack_rule(rule) | nmt_upcalls.frame_code(address, NULL);
}

static NMT_NOINLINE struct nmt_rule registered_rule(uintptr_t address)
{
    struct nmt_unwind_entry entry;
    if (!nmt_upcalls.unwind_entry(address - 1, &entry))
        return (struct nmt_rule){.kind = NMT_RULE_NONE};
    return nmt_cfi_rule_of_entry(&entry, address - 1);
}

struct nmt_rule nmt_rule_in_full(uintptr_t address)
{
    struct nmt_os_module module;
    return is_in_module(address, &module) ? read_rule(&module, address) : registered_rule(address);
}

/* A thread that stores a rule meanwhile is running in that code, so its rule is current. */
void nmt_walkers_forget_transient_code(void)
{
    struct nmt_rule_table *table = atomic_load_explicit(&nmt_rules, memory_order_acquire);
    for (; table != NULL; table = table->smaller)
        for (uintptr_t i = 0; i <= table->mask; i++)
            if ((nmt_rule_code(nmt_load(&table->entries[i].rule)) & NMT_CODE_IS_TRANSIENT) != 0)
                nmt_store(&table->entries[i].rule, 0);
}
