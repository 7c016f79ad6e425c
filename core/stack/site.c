#include "stack/site.h"

#include "ledger/hash_map.h"
#include "ledger/notes.h"
#include "ledger/own_memory.h"
#include "stack/cap.h"
#include "stack/sampler.h"

#include <string.h>

enum { SITES_PER_BATCH = 32 };

static struct nmt_hash_map sites;
/* A shard owns sites under a number of its own, which it gets anew after each restart. */
static _Atomic uint32_t last_owner;
static uint32_t last_old_owner;

NMT_COLD nmt_ticket nmt_site_drop(nmt_category category)
{
    nmt_note_loss(NMT_LOSS_DROPPED_STACKS);
    nmt_note_flag(NMT_LEDGER_STACKLESS);
    return nmt_ticket_of_category(category);
}

void nmt_sites_restart(void)
{
    sites = NMT_EMPTY_HASH_MAP;
    last_old_owner = nmt_load(&last_owner);
}

/* After a restart a shard lets go of the tables' old parts. */
static void renew_owner(struct nmt_shard *shard)
{
    struct nmt_stack_state *state = shard->stacks;
    if (state != NULL) {
        if (shard->cached_cells != NULL)
            memset(state->cached_cells, 0, sizeof state->cached_cells);
        shard->cached_cells = NULL;
        state->held_cells = 0;
        state->sites = state->cells = state->frames = (struct nmt_batch){0};
    }
    nmt_signal_fence(); /* a child that is forked before here starts over */
    shard->site_owner = nmt_add(&last_owner, 1) + 1;
}

/* An owner or a mark that has outgrown its 16 bits leaves the shard to count in cells. */
static bool can_own_sites(const struct nmt_shard *shard)
{
    return shard->site_owner < UINT16_MAX && shard->peak_mark <= UINT16_MAX;
}

void nmt_stacks_catch_up(struct nmt_shard *shard)
{
    struct nmt_stack_state *state = shard->stacks;
    if (shard->site_owner <= last_old_owner)
        renew_owner(shard);
    shard->mark_and_owner =
        can_own_sites(shard) ? shard->peak_mark << 16 | shard->site_owner : UINT32_MAX;
    nmt_sampler_restart(shard);
    if (state == NULL || state->epoch == shard->epoch)
        return;
    uint32_t code_generation = nmt_code_generation();
    if (state->user_count != shard->user_count)
        nmt_walker_reset(&state->walker);
    state->walker.trail.is_stale |= shard->code_generation != code_generation;
    shard->code_generation = code_generation;
    shard->stack_top = shard->stack_bytes = 0;
    state->user_count = shard->user_count;
    state->epoch = shard->epoch;
}

NMT_COLD struct nmt_stack_state *nmt_stack_state_slow(struct nmt_shard *shard)
{
    enum { TOUCHED_BYTES = 24 << 10 };
    if (shard->stacks == NULL)
        shard->stacks = nmt_own_sparse_memory(
            NMT_ROUND_UP(sizeof *shard->stacks, nmt_os_page_bytes()), TOUCHED_BYTES);
    nmt_stacks_catch_up(shard);
    return shard->stacks;
}

struct nmt_stack nmt_stack_here(struct nmt_walker *walker, struct nmt_caller caller,
                                const struct nmt_home *home, uint32_t depth)
{
    struct nmt_trail *trail = &walker->trail;
    struct nmt_stack stack = nmt_walk(walker, caller, home, depth);
    if (!nmt_unloads_are_seen() &&
        (trail->frames[trail->count].code_bits & NMT_CODE_IS_TRANSIENT) != 0 &&
        !nmt_modules_confirm(trail, stack.depth)) {
        trail->is_stale = true;
        stack = nmt_walk(walker, caller, home, depth);
    }
    if (NMT_UNLIKELY(home->is_fiber))
        nmt_fiber_learn(walker, caller, home);
    return stack;
}

nmt_ticket nmt_site_find(struct nmt_site_kind kind, struct nmt_stack stack)
{
    return nmt_hash_map_find(&sites, nmt_site_key(kind, stack));
}

static nmt_ticket add_record(struct nmt_shard *shard, const union nmt_site_facts *facts)
{
    const uint32_t bytes = sizeof(struct nmt_site_record);
    uint32_t offset =
        nmt_batch_take(&shard->stacks->sites, NMT_TABLE_SITES, bytes, SITES_PER_BATCH * bytes);
    nmt_ticket ticket = NMT_FIRST_SITE + offset / bytes;
    if (offset == NMT_TABLE_FULL || ticket >> NMT_TICKET_BITS != 0)
        return NMT_NO_TICKET;
    struct nmt_site_record *site = nmt_site_record(ticket);
    nmt_mirror_store(&site->mark_and_owner, can_own_sites(shard) ? shard->mark_and_owner : 0);
    nmt_mirror_store(&site->facts.word, nmt_load(&facts->word));
    return ticket;
}

/* A site that loses the race for its key stays empty. */
nmt_ticket nmt_site_add(struct nmt_shard *shard, struct nmt_site_kind kind, struct nmt_stack stack,
                        uint32_t stored_count)
{
    NMT_ASSERT(stack.depth > 0 && stack.depth <= stored_count);
    struct nmt_stack_state *state = shard->stacks;
    const uint32_t frames = nmt_frames_store(&state->frames, &state->walker.trail, stored_count);
    union nmt_site_facts facts = {
        {kind.category, stack.depth, stack.end, kind.size_class, frames, false}};
    nmt_ticket ticket = frames != NMT_TABLE_FULL ? add_record(shard, &facts) : NMT_NO_TICKET;
    return ticket != NMT_NO_TICKET ? nmt_hash_map_insert(&sites, nmt_site_key(kind, stack), ticket)
                                   : NMT_NO_TICKET;
}

nmt_ticket nmt_site_add_twin(struct nmt_shard *shard, nmt_ticket original)
{
    return add_record(shard, &nmt_site_record(original)->facts);
}

nmt_ticket nmt_site_of_walk(struct nmt_shard *shard, struct nmt_site_kind kind, uint64_t bytes,
                            struct nmt_stack stack)
{
    nmt_ticket ticket = nmt_site_find(kind, stack);
    /* With the frames beyond the cut, since the next stack is likely to share them. */
    if (NMT_UNLIKELY(ticket == NMT_NO_TICKET) && nmt_cap_fullness() < NMT_ROOM_WITHOUT_CARE)
        ticket = nmt_site_add(shard, kind, stack, shard->stacks->walker.trail.count);
    return NMT_LIKELY(ticket != NMT_NO_TICKET) ? ticket : nmt_cap_choose_site(shard, kind, bytes);
}

nmt_ticket nmt_site_here(struct nmt_shard *shard, nmt_category category, uint64_t bytes,
                         struct nmt_caller caller)
{
    struct nmt_stack_state *state = nmt_stack_state_of(shard);
    if (NMT_UNLIKELY(state == NULL))
        return nmt_site_drop(category);
    struct nmt_home home = nmt_home_of(&state->walker, caller);
    return nmt_site_of_walk(shard, (struct nmt_site_kind){category, 0}, bytes,
                            nmt_stack_here(&state->walker, caller, &home, shard->depth));
}
