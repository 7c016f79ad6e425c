#include "thread/stub.h"

#include "base/free_list.h"
#include "ledger/own_memory.h"

enum { CACHED_STUBS = 256 };

struct nmt_stub *_Atomic nmt_stub_chunks[NMT_MAX_STUBS / NMT_STUBS_PER_CHUNK];
static _Atomic uint32_t stub_count;
static nmt_free_list unused_stubs;

static _Atomic uint32_t *unused_link(nmt_ticket stub)
{
    return &nmt_stub_at(stub)->parent;
}

/* Where two threads race for a chunk, the loser's memory is never touched. */
static nmt_ticket add_stub(void)
{
    for (uint32_t index = atomic_load(&stub_count); index < NMT_MAX_STUBS;) {
        struct nmt_stub *_Atomic *chunk = &nmt_stub_chunks[index / NMT_STUBS_PER_CHUNK];
        if (atomic_load(chunk) == NULL)
            atomic_compare_exchange_strong(chunk, &(struct nmt_stub *){NULL},
                                           nmt_own_memory(NMT_STUBS_PER_CHUNK * sizeof **chunk));
        if (atomic_load(chunk) == NULL)
            break;
        if (atomic_compare_exchange_weak(&stub_count, &index, index + 1))
            return NMT_FIRST_STUB + index;
    }
    return NMT_NO_TICKET;
}

static void fill(nmt_ticket ticket, nmt_ticket behind, nmt_ticket parent, uint32_t record)
{
    struct nmt_stub *stub = nmt_stub_at(ticket);
    nmt_store(&stub->behind, behind);
    nmt_store(&stub->parent, parent);
    nmt_store(&stub->record, record);
}

static nmt_ticket take_stub(void)
{
    return nmt_free_list_pop(&unused_stubs, unused_link) ?: add_stub();
}

void nmt_stub_drop_user(nmt_ticket stub)
{
    if (atomic_fetch_sub(&nmt_stub_at(stub)->users, 1) != 1)
        return;
    nmt_store(&nmt_stub_at(stub)->behind, NMT_NO_TICKET);
    nmt_free_list_push(&unused_stubs, stub, unused_link);
}

/* A record that left no user behind has kept its stub. A named one has none. */
bool nmt_stub_attach(struct nmt_category_record *transient)
{
    const nmt_ticket stub = nmt_load(&transient->stub) ?: take_stub();
    if (stub == NMT_NO_TICKET)
        return false;
    const nmt_ticket behind = nmt_ticket_of_category(transient->named);
    const nmt_ticket parent = nmt_load(&transient->above->stub);
    /* Its neighbours are other threads', so it is written only if it must be. */
    if (nmt_load(&nmt_stub_at(stub)->behind) != behind ||
        nmt_load(&nmt_stub_at(stub)->parent) != parent)
        fill(stub, behind, parent, transient->number);
    nmt_store(&transient->stub, stub);
    return true;
}

void nmt_stub_detach(struct nmt_category_record *transient, uint32_t users)
{
    /* Those that found the record unheld have begun to count themselves out already. */
    _Atomic uint32_t *count = &nmt_stub_at(nmt_load(&transient->stub))->users;
    if (users != 0 && atomic_fetch_add(count, users) + users != 0)
        atomic_store(&transient->stub, NMT_NO_TICKET);
}

/* A site's stub is no more than a pair of tickets, so it serves whichever life of a record has that
 * parent. The cache is one of its users. */
nmt_ticket nmt_stub_for(struct nmt_shard *shard, struct nmt_category_record *transient,
                        nmt_ticket behind)
{
    const nmt_ticket parent = nmt_load(&transient->stub);
    if (behind < NMT_FIRST_SITE)
        return parent;
    if (shard->site_stubs == NULL &&
        (shard->site_stubs = nmt_own_memory(CACHED_STUBS * sizeof(nmt_ticket))) == NULL)
        return NMT_NO_TICKET;
    nmt_ticket *cached = &shard->site_stubs[(parent * 37 + behind) % CACHED_STUBS];
    const nmt_ticket last = *cached;
    if (last != NMT_NO_TICKET && nmt_load(&nmt_stub_at(last)->behind) == behind &&
        nmt_load(&nmt_stub_at(last)->parent) == parent) {
        atomic_fetch_add(&nmt_stub_at(last)->users, 1);
        return last;
    }
    const nmt_ticket stub = take_stub();
    if (stub == NMT_NO_TICKET)
        return NMT_NO_TICKET;
    fill(stub, behind, parent, 0);
    nmt_store(&nmt_stub_at(stub)->users, 2);
    nmt_signal_fence(); /* so that a fork child finds it whole */
    *cached = stub;
    if (last != NMT_NO_TICKET)
        nmt_stub_drop_user(last);
    return stub;
}

struct nmt_category_record *nmt_stub_hold(nmt_ticket stub)
{
    /* The bounds matter only for a ticket that has been discharged before. */
    for (unsigned depth = 0; depth <= NMT_MAX_CATEGORY_DEPTH && nmt_ticket_behind(stub) != 0;
         depth++, stub = nmt_load(&nmt_stub_at(stub)->parent)) {
        const uint32_t number = nmt_load(&nmt_stub_at(stub)->record);
        struct nmt_category_record *record = nmt_category_record(number);
        if (atomic_load(&record->stub) != stub || !nmt_category_try_hold(record))
            continue;
        if (atomic_load(&record->stub) == stub)
            return record;
        nmt_transient_release(record);
    }
    return NULL;
}

void nmt_stub_release(nmt_ticket stub, const struct nmt_category_record *held)
{
    const nmt_ticket end = held != NULL ? nmt_load(&held->stub) : NMT_NO_TICKET;
    for (unsigned depth = 0;
         stub != end && depth <= NMT_MAX_CATEGORY_DEPTH && nmt_ticket_behind(stub) != 0; depth++) {
        const nmt_ticket parent = nmt_load(&nmt_stub_at(stub)->parent);
        nmt_stub_drop_user(stub);
        stub = parent;
    }
}
