#include "region/worker.h"

#include "pile.h"

enum {
    FRESH_NODES = 16,  /* taken from the table at a time: one page */
    BUNDLE_NODES = 64, /* passed between workers at a time */
    KEPT_NODES = 512,  /* unused ones that a worker may keep to itself */
    BATCH_NODES = 64,  /* retired between scans of the epoch records */
    /* The same while publishing: a node must outlast the system calls of a reader outside. */
    PUBLISHED_BATCH_NODES = 192,
    BACKLOG_NODES = 512, /* garbage beyond which a worker yields to whoever holds it back */
    MAX_YIELDS = 8,
    NAP_NODES = 32768, /* garbage in all workers beyond which a yield is a nap */
    NAP_NS = 500000,
};

static _Alignas(NMT_CACHE_LINE_BYTES) ck_epoch_t epochs;
static _Alignas(NMT_CACHE_LINE_BYTES) nmt_pile bundles;
static _Alignas(NMT_CACHE_LINE_BYTES) struct nmt_worker *_Atomic workers;
static _Atomic uint32_t worker_count;
_Atomic bool nmt_garbage_is_piling_up;

#define EACH_WORKER(worker)                                                                        \
    for (struct nmt_worker *worker = atomic_load(&workers); (worker) != NULL;                      \
         (worker) = (worker)->next)

static bool claim_if_idle(struct nmt_worker *worker)
{
    return nmt_load(&worker->claim) == NMT_WORKER_IDLE && nmt_worker_try_claim(worker);
}

static struct nmt_worker *new_worker(void)
{
    struct nmt_worker *worker = nmt_own_memory(sizeof *worker);
    if (worker == NULL)
        return NULL;
    nmt_store(&worker->claim, NMT_WORKER_CLAIMED);
    worker->collect_at = BATCH_NODES;
    ck_epoch_register(&epochs, &worker->record, NULL);
    nmt_add(&worker_count, 1);
    worker->next = atomic_load(&workers);
    while (!atomic_compare_exchange_weak(&workers, &worker->next, worker)) {
    }
    return worker;
}

struct nmt_worker *nmt_worker_claim_any(void **hint)
{
    EACH_WORKER (worker) {
        if (claim_if_idle(worker))
            return *hint = worker;
    }
    return *hint = new_worker();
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

bool nmt_worker_add_nodes(struct nmt_worker *worker)
{
    uint32_t count = BUNDLE_NODES;
    uint32_t first = nmt_pile_pop(&bundles, bundle_link);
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
    *worker->untaken_link = worker->untaken = first;
    worker->unused_count += count;
    return true;
}

/* One thread may only ever release what another reserves. */
static void share_a_bundle(struct nmt_worker *worker)
{
    uint32_t first = worker->unused;
    struct nmt_tree_node *last = nmt_node_at(first);
    for (unsigned i = 1; i < BUNDLE_NODES; i++)
        last = nmt_node_at(last->next);
    worker->unused = last->next;
    worker->unused_count -= BUNDLE_NODES;
    last->next = 0;
    nmt_pile_push(&bundles, first, bundle_link);
}

CK_EPOCH_CONTAINER(struct nmt_worker, entry, worker_of_entry)

static void end_grace_period(ck_epoch_entry_t *entry)
{
    struct nmt_worker *worker = worker_of_entry(entry);
    nmt_epoch_annotate(acquire, worker);
    nmt_node_at(worker->waiting.last)->next = worker->unused;
    worker->unused = worker->waiting.first;
    worker->unused_count += worker->waiting.count;
    worker->waiting = (struct nmt_node_chain){0};
    while (worker->unused_count > KEPT_NODES)
        share_a_bundle(worker);
}

/* Returns how many nodes still wait. */
static uint32_t poll(struct nmt_worker *worker)
{
    if (worker->waiting.count == 0 && worker->retired.count > 0) {
        worker->waiting = worker->retired;
        worker->retired = (struct nmt_node_chain){0};
        /* The CAS that unlinked them, before the epoch that ck_epoch_call() reads. */
        ck_pr_fence_atomic_load();
        ck_epoch_call(&worker->record, &worker->entry, end_grace_period);
    }
    ck_epoch_poll(&worker->record);
    worker->collect_at = worker->retired.count +
                         (worker->mirror_distance != 0 ? PUBLISHED_BATCH_NODES : BATCH_NODES);
    uint32_t garbage = worker->retired.count + worker->waiting.count;
    nmt_store(&worker->garbage_count, garbage);
    return garbage;
}

/* Each of the two chains needs the epoch to move twice, and a poll moves it at most once. */
static uint32_t poll_until_clean(struct nmt_worker *worker)
{
    uint32_t garbage = poll(worker);
    for (unsigned polls = 1; garbage > 0 && polls < 6; polls++)
        garbage = poll(worker);
    return garbage;
}

uint64_t nmt_workers_sweep(void)
{
    uint64_t total = 0;
    bool is_piling_up = false;
    atomic_store(&nmt_garbage_is_piling_up, false);
    EACH_WORKER (worker) {
        if (nmt_load(&worker->garbage_count) > 0 && claim_if_idle(worker)) {
            poll_until_clean(worker);
            nmt_worker_release(worker);
        }
        uint32_t garbage = nmt_load(&worker->garbage_count);
        is_piling_up |= garbage > BACKLOG_NODES;
        total += garbage;
    }
    if (is_piling_up)
        atomic_store(&nmt_garbage_is_piling_up, true);
    return total;
}

/* Someone was preempted in a read section. Left alone, we would pile up garbage for the rest of our
 * time slice, and so would every other runnable writer. But yields do not help a thread that is
 * stopped, and on a busy machine they cost whole slices: so after a failure they come more rarely.
 */
static uint32_t yield_to_readers(struct nmt_worker *worker)
{
    uint32_t garbage = poll_until_clean(worker);
    for (unsigned yields = 0; garbage > BACKLOG_NODES && yields < MAX_YIELDS; yields++) {
        if ((uint64_t)garbage * nmt_load(&worker_count) > NAP_NODES)
            nmt_os_nap(NAP_NS);
        else
            nmt_os_yield();
        garbage = poll(worker);
    }
    worker->yielded_at = garbage;
    return garbage;
}

void nmt_worker_collect(struct nmt_worker *worker)
{
    uint32_t garbage = poll(worker);
    worker->yielded_at = NMT_MIN(worker->yielded_at, garbage);
    if (garbage > NMT_MAX(BACKLOG_NODES, worker->yielded_at + worker->yielded_at / 8))
        garbage = yield_to_readers(worker);
    bool is_piling_up = nmt_load(&nmt_garbage_is_piling_up);
    if (garbage > BACKLOG_NODES && !is_piling_up)
        atomic_store(&nmt_garbage_is_piling_up, true);
    else if (garbage <= BACKLOG_NODES && is_piling_up)
        nmt_workers_sweep();
}

bool nmt_workers_after_fork(void)
{
    bool was_changing = false;
    EACH_WORKER (worker) {
        if (nmt_load(&worker->claim) == NMT_WORKER_IDLE || worker->is_abandoned)
            continue;
        /* Its chains may be half linked, so it stays claimed and its nodes are lost. */
        worker->is_abandoned = true;
        was_changing |= worker->record.active != 0 && worker->workbench != NULL;
        nmt_store(&worker->garbage_count, 0);
        ck_epoch_unregister(&worker->record);
    }
    return was_changing;
}
