#include "region/context.h"

#include "base/free_list.h"
#include "ledger/own_memory.h"

enum {
    FRESH_NODES = 16,  /* taken from the table at a time: one page */
    BUNDLE_NODES = 64, /* passed between contexts at a time */
    KEPT_NODES = 512,  /* unused ones that a context may keep to itself */
    BATCH_NODES = 64,  /* retired between scans of the epoch records */
    /* The same while publishing: a node must outlast the system calls of a reader outside. */
    PUBLISHED_BATCH_NODES = 192,
    BACKLOG_NODES = 512, /* garbage beyond which a context yields to whoever holds it back */
    MAX_YIELDS = 8,
    NAP_NODES = 32768, /* garbage in all contexts beyond which a yield is a nap */
    NAP_NS = 500000,
};

static _Alignas(NMT_CACHE_LINE_BYTES) ck_epoch_t epochs;
static _Alignas(NMT_CACHE_LINE_BYTES) nmt_free_list bundles;
static _Alignas(NMT_CACHE_LINE_BYTES) struct nmt_context *_Atomic contexts;
static _Atomic uint32_t context_count;
_Atomic bool nmt_garbage_is_piling_up;

#define EACH_CONTEXT(context)                                                                      \
    for (struct nmt_context *context = atomic_load(&contexts); (context) != NULL;                  \
         (context) = (context)->next)

static bool claim_if_idle(struct nmt_context *context)
{
    return nmt_load(&context->claim) == NMT_CONTEXT_IDLE && nmt_context_try_claim(context);
}

static struct nmt_context *new_context(void)
{
    struct nmt_context *context = nmt_own_memory(sizeof *context);
    if (context == NULL)
        return NULL;
    nmt_store(&context->claim, NMT_CONTEXT_CLAIMED);
    context->collect_at = BATCH_NODES;
    ck_epoch_register(&epochs, &context->record, NULL);
    nmt_add(&context_count, 1);
    context->next = atomic_load(&contexts);
    while (!atomic_compare_exchange_weak(&contexts, &context->next, context)) {
    }
    return context;
}

struct nmt_context *nmt_context_claim_any(void **hint)
{
    EACH_CONTEXT(context)
    {
        if (claim_if_idle(context))
            return *hint = context;
    }
    return *hint = new_context();
}

static uint32_t append_fresh_nodes(void)
{
    uint32_t first = nmt_table_append(NMT_TABLE_REGION_NODES, FRESH_NODES * NMT_NODE_BYTES,
                                      FRESH_NODES * NMT_NODE_BYTES);
    if (first == NMT_TABLE_FULL)
        return first;
    for (uint32_t i = 1; i < FRESH_NODES; i++)
        nmt_node_at(first)[i - 1].next = first + i * NMT_NODE_BYTES;
    return first;
}

static _Atomic uint32_t *bundle_link(uint32_t first)
{
    return &nmt_node_at(first)->next_bundle;
}

bool nmt_context_add_nodes(struct nmt_context *context)
{
    uint32_t count = BUNDLE_NODES;
    uint32_t first = nmt_free_list_pop(&bundles, bundle_link);
    if (first == 0) {
        count = FRESH_NODES;
        first = append_fresh_nodes();
    }
    if (first == NMT_TABLE_FULL)
        return false;
    if (first == 0) { /* which ends a chain */
        first = NMT_NODE_BYTES;
        count--;
    }
    *context->untaken_link = context->untaken = first;
    context->unused_count += count;
    return true;
}

/* One thread may only ever release what another reserves. */
static void share_a_bundle(struct nmt_context *context)
{
    uint32_t first = context->unused;
    struct nmt_tree_node *last = nmt_node_at(first);
    for (unsigned i = 1; i < BUNDLE_NODES; i++)
        last = nmt_node_at(last->next);
    context->unused = last->next;
    context->unused_count -= BUNDLE_NODES;
    last->next = 0;
    nmt_free_list_push(&bundles, first, bundle_link);
}

CK_EPOCH_CONTAINER(struct nmt_context, entry, context_of_entry)

static void end_grace_period(ck_epoch_entry_t *entry)
{
    struct nmt_context *context = context_of_entry(entry);
    nmt_epoch_annotate(acquire, context);
    nmt_node_at(context->waiting.last)->next = context->unused;
    context->unused = context->waiting.first;
    context->unused_count += context->waiting.count;
    context->waiting = (struct nmt_node_chain){0};
    while (context->unused_count > KEPT_NODES)
        share_a_bundle(context);
}

/* Returns how many nodes still wait. */
static uint32_t poll(struct nmt_context *context)
{
    if (context->waiting.count == 0 && context->retired.count > 0) {
        context->waiting = context->retired;
        context->retired = (struct nmt_node_chain){0};
        /* The CAS that unlinked them, before the epoch that ck_epoch_call() reads. */
        nmt_fence();
        ck_epoch_call(&context->record, &context->entry, end_grace_period);
    }
    ck_epoch_poll(&context->record);
    context->collect_at = context->retired.count +
                          (context->mirror_distance != 0 ? PUBLISHED_BATCH_NODES : BATCH_NODES);
    uint32_t garbage = context->retired.count + context->waiting.count;
    nmt_store(&context->garbage_count, garbage);
    return garbage;
}

/* Each of the two chains needs the epoch to move twice, and a poll moves it at most once. */
static uint32_t poll_until_clean(struct nmt_context *context)
{
    uint32_t garbage = poll(context);
    for (unsigned polls = 1; garbage > 0 && polls < 6; polls++)
        garbage = poll(context);
    return garbage;
}

uint64_t nmt_contexts_sweep(void)
{
    uint64_t total = 0;
    bool is_piling_up = false;
    atomic_store(&nmt_garbage_is_piling_up, false);
    EACH_CONTEXT(context)
    {
        if (nmt_load(&context->garbage_count) > 0 && claim_if_idle(context)) {
            poll_until_clean(context);
            nmt_context_release(context);
        }
        uint32_t garbage = nmt_load(&context->garbage_count);
        is_piling_up |= garbage > BACKLOG_NODES;
        total += garbage;
    }
    if (is_piling_up)
        atomic_store(&nmt_garbage_is_piling_up, true);
    return total;
}

/* Its chains may be half linked, so it stays claimed and its nodes are lost. */
static void abandon(struct nmt_context *context)
{
    context->is_abandoned = true;
    nmt_store(&context->garbage_count, 0);
    ck_epoch_unregister(&context->record);
}

/* A thread that was killed in a read section would hold all garbage back for good. */
static void abandon_those_of_killed_threads(void)
{
    EACH_CONTEXT(context)
    {
        uint32_t reader = atomic_load(&context->reader);
        if (nmt_os_thread_was_killed(reader) &&
            atomic_compare_exchange_strong(&context->reader, &reader, 0))
            abandon(context);
    }
}

/* Someone was preempted in a read section. Left alone, we would gather garbage for the rest of our
 * time slice, and so would every other runnable writer. But yields do not help a thread that is
 * stopped, and on a busy machine they cost whole slices: so after a failure they come more rarely.
 */
static uint32_t yield_to_readers(struct nmt_context *context)
{
    abandon_those_of_killed_threads();
    uint32_t garbage = poll_until_clean(context);
    for (unsigned yields = 0; garbage > BACKLOG_NODES && yields < MAX_YIELDS; yields++) {
        if ((uint64_t)garbage * nmt_load(&context_count) > NAP_NODES)
            nmt_os_nap(NAP_NS);
        else
            nmt_os_yield();
        garbage = poll(context);
    }
    context->yielded_at = garbage;
    return garbage;
}

void nmt_context_collect(struct nmt_context *context)
{
    uint32_t garbage = poll(context);
    context->yielded_at = NMT_MIN(context->yielded_at, garbage);
    if (garbage > NMT_MAX(BACKLOG_NODES, context->yielded_at + context->yielded_at / 8))
        garbage = yield_to_readers(context);
    bool is_piling_up = nmt_load(&nmt_garbage_is_piling_up);
    if (garbage > BACKLOG_NODES && !is_piling_up)
        atomic_store(&nmt_garbage_is_piling_up, true);
    else if (garbage <= BACKLOG_NODES && is_piling_up)
        nmt_contexts_sweep();
}

bool nmt_contexts_after_fork(void)
{
    bool was_changing = false;
    EACH_CONTEXT(context)
    {
        if (nmt_load(&context->claim) == NMT_CONTEXT_IDLE || context->is_abandoned)
            continue;
        was_changing |= context->record.active != 0 && context->draft != NULL;
        abandon(context);
    }
    return was_changing;
}
