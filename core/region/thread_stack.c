#include "region/thread_stack.h"

#include "base/free_list.h"
#include "heap/heap.h"
#include "ledger/mirror.h"
#include "ledger/notes.h"
#include "region/change.h"
#include "region/query.h"
#include "region/region.h"
#include "stack/site.h"
#include "thread/category.h"
#include "thread/process.h"

#define RECORD_BYTES ((uint32_t)sizeof(struct nmt_stack_record))

atomic_bool nmt_has_counted_stacks;
static nmt_free_list unused_records;
static NMT_THREAD_LOCAL uint32_t own_number;

/* Numbers start at 1. A handle is a generation above a number. */
struct nmt_stack_record *nmt_stack_record_at(uint32_t number)
{
    return NMT_RECORD(NMT_TABLE_THREAD_STACKS, struct nmt_stack_record, number - 1);
}

static uint32_t last_number(void)
{
    return nmt_table_used_bytes(NMT_TABLE_THREAD_STACKS) / RECORD_BYTES;
}

static _Atomic uint32_t *unused_link(uint32_t number)
{
    return &nmt_stack_record_at(number)->next_unused;
}

uint32_t nmt_stack_record_take(struct nmt_shard *shard, nmt_category category,
                               struct nmt_caller caller)
{
    uint32_t number = nmt_free_list_pop(&unused_records, unused_link);
    if (number == 0) {
        uint32_t offset = nmt_table_append(NMT_TABLE_THREAD_STACKS, RECORD_BYTES, RECORD_BYTES);
        if (offset == NMT_TABLE_FULL) {
            nmt_note_loss(NMT_LOSS_REGION_FAILURES);
            return 0;
        }
        number = offset / RECORD_BYTES + 1;
    }
    const nmt_ticket stack = nmt_ticket_here(shard, 0, caller);
    const nmt_category named = nmt_category_named(category);
    nmt_release_fence(); /* its last life's end before new facts: pairs with read_record() */
    nmt_stack_record_at(number)->facts = (struct nmt_stack_facts){
        .owner = nmt_state_owned_by(NMT_REGION_THREAD_STACK,
                                    named != NMT_NO_CATEGORY ? named : NMT_ALL, stack)};
    return number;
}

void nmt_stack_record_give_back(uint32_t number)
{
    nmt_free_list_push(&unused_records, number, unused_link);
}

static nmt_region_state state_of(const struct nmt_stack_facts *facts)
{
    return facts->owner | nmt_state_committed_by(nmt_state_stack(facts->owner));
}

static nmt_status set_region(const struct nmt_stack_facts *facts, nmt_region_state state)
{
    if (facts->form != NMT_STACK_REGION)
        return NMT_OK;
    struct nmt_change change = {.start = facts->base,
                                .end = facts->base + facts->bytes,
                                .rule = nmt_overwrite_rule(state, NMT_NO_ANOMALY)};
    return nmt_regions_change(&(void *){NULL}, &change);
}

/* The record is in use for as long as its region exists, so a fork child can always find that. */
static nmt_thread_stack open_record(uint32_t number)
{
    struct nmt_stack_record *record = nmt_stack_record_at(number);
    uint32_t generation = nmt_load(&record->generation) + 1;
    atomic_store(&record->generation, generation);
    nmt_mirror_bytes(&record->facts, sizeof record->facts);
    nmt_mirror_store(&record->generation, generation);

    /* Without room in the tree, it is still counted. */
    set_region(&record->facts, state_of(&record->facts));
    return (uint64_t)generation << 32 | number;
}

static nmt_status close_record(uint32_t number, uint32_t generation, bool has_region)
{
    struct nmt_stack_record *record = nmt_stack_record_at(number);
    if (generation % 2 == 0 || atomic_load(&record->generation) != generation)
        return NMT_ENOENT;
    if (has_region)
        set_region(&record->facts, NMT_STATE_FREE);
    if (!atomic_compare_exchange_strong(&record->generation, &generation, generation + 1))
        return NMT_ENOENT;
    nmt_mirror_shared(&record->generation);
    nmt_stack_record_give_back(number);
    return NMT_OK;
}

static bool is_counted_already(void **hint, uint64_t address)
{
    nmt_region region;
    return nmt_regions_find(hint, NMT_PROCESS_SPACE, address, &region) == NMT_OK ||
           nmt_blocks_find_around(&nmt_heap_blocks, address, &(uintptr_t){0}).ticket !=
               NMT_NO_TICKET;
}

static nmt_status record_stack(struct nmt_shard *shard, uint32_t number, uint64_t base,
                               uint64_t bytes, nmt_stack_form form, nmt_thread_stack *out)
{
    if (number == 0)
        return NMT_ENOMEM;
    struct nmt_stack_facts *facts = &nmt_stack_record_at(number)->facts;
    bool is_label = is_counted_already(&shard->regions, base) ||
                    is_counted_already(&shard->regions, base + bytes - 1);
    facts->base = base;
    facts->bytes = bytes;
    facts->form = is_label ? NMT_STACK_LABEL : form;
    if (facts->form == NMT_STACK_COUNTED) {
        nmt_store(&nmt_has_counted_stacks, true);
        nmt_occupy(base, bytes, NMT_ANY_OCCUPANT);
    }
    *out = open_record(number);
    return NMT_OK;
}

nmt_status nmt_thread_stack_record(nmt_category category, const void *base, size_t bytes,
                                   nmt_stack_form form, nmt_thread_stack *out)
{
    if (out != NULL)
        *out = NMT_NO_THREAD_STACK;
    struct nmt_shard *shard = nmt_shard_enter();
    if (shard == NULL)
        return nmt_regions_drop_change();
    if (category == NMT_SCOPE_CATEGORY)
        category = shard->scope;
    nmt_status status = NMT_OK;
    if (out == NULL || nmt_category_find(category) == NULL || (unsigned)form > NMT_STACK_LABEL ||
        bytes > UINT64_MAX - (uintptr_t)base) {
        status = nmt_bad_call();
    } else if (bytes != 0) {
        uint32_t number = nmt_stack_record_take(shard, category, NMT_CALLER());
        status = record_stack(shard, number, nmt_untagged((uintptr_t)base), bytes, form, out);
    }
    nmt_shard_leave(shard);
    return status;
}

nmt_status nmt_thread_stack_delete(nmt_thread_stack stack)
{
    if (stack == NMT_NO_THREAD_STACK)
        return NMT_OK;
    uint32_t number = (uint32_t)stack;
    if (nmt_start() && number >= 1 && number <= last_number() &&
        close_record(number, (uint32_t)(stack >> 32), true) == NMT_OK)
        return NMT_OK;
    nmt_bad_call();
    return NMT_ENOENT;
}

/* Returns the generation of a record that is in use, whose facts these are; or 0. */
static uint32_t read_record(uint32_t number, struct nmt_stack_facts *facts)
{
    const struct nmt_stack_record *record = nmt_stack_record_at(number);
    const uint32_t generation = atomic_load(&record->generation);
    nmt_copy_changing(facts, &record->facts, sizeof *facts);
    nmt_fence();
    return generation % 2 == 1 && generation == atomic_load(&record->generation) ? generation : 0;
}

bool nmt_thread_stacks_find(uint64_t address, nmt_region *out)
{
    for (uint32_t number = last_number(); number >= 1; number--) {
        struct nmt_stack_facts facts;
        if (read_record(number, &facts) != 0 && address - facts.base < facts.bytes) {
            *out = nmt_region_from_state(facts.base, facts.base + facts.bytes, state_of(&facts));
            return true;
        }
    }
    return false;
}

static bool is_in_stack_region(uint64_t address)
{
    nmt_region region;
    return nmt_regions_find(&(void *){NULL}, NMT_PROCESS_SPACE, address, &region) == NMT_OK &&
           region.use == NMT_REGION_THREAD_STACK;
}

/* A thread that leaves by a bare instruction deletes nothing. It is known to be gone once its id
 * is, or another has its stack; and its addresses may be a mapping's by then. */
static void delete_if_abandoned(uint32_t number, uint64_t reused_top)
{
    struct nmt_stack_facts facts;
    const uint32_t generation = read_record(number, &facts);
    if (generation != 0 && facts.tid != 0 &&
        (reused_top != 0 ? facts.base + facts.bytes == reused_top
                         : nmt_os_thread_has_ended(facts.tid)))
        close_record(number, generation,
                     is_in_stack_region(facts.base) &&
                         is_in_stack_region(facts.base + facts.bytes - 1));
}

void nmt_thread_stacks_sweep(void)
{
    for (uint32_t number = last_number(); number >= 1; number--)
        delete_if_abandoned(number, 0);
}

/* The next two take no shard: a thread that never allocates should not need one. */

void nmt_own_stack_record(uint32_t number)
{
    static _Atomic uint32_t cursor;
    struct nmt_stack_facts *facts = &nmt_stack_record_at(number)->facts;
    const uint64_t top = facts->base + facts->bytes;
    if (facts->form == NMT_STACK_REGION && is_in_stack_region(top - 1))
        for (uint32_t other = last_number(); other >= 1; other--)
            delete_if_abandoned(other, top);
    delete_if_abandoned(nmt_add(&cursor, 1) % last_number() + 1, 0);
    facts->tid = nmt_os_thread_id();
    own_number = number;
    open_record(number);
}

static void close_by_number(uint32_t number)
{
    close_record(number, nmt_load(&nmt_stack_record_at(number)->generation), true);
}

void nmt_own_stack_delete(void)
{
    if (own_number == 0 || !nmt_thread_exit_begin())
        return;
    /* A thread from clone(), or a vfork child, may have its creator's variables. */
    const uint32_t thread = nmt_os_thread_id(), owner = nmt_stack_record_at(own_number)->facts.tid;
    if (thread == 0 || owner == 0 || thread == owner) {
        close_by_number(own_number);
        own_number = 0;
    }
    nmt_thread_exit_end();
}

void nmt_thread_stacks_after_fork(void)
{
    for (uint32_t number = last_number(); number >= 1; number--) {
        struct nmt_stack_facts *facts = &nmt_stack_record_at(number)->facts;
        if (number == own_number)
            facts->tid = nmt_os_thread_id();
        else if (facts->tid != 0)
            close_by_number(number);
    }
}
