/* A stub is the ticket of what counts in a transient. It outlives the transient's record, and then
 * forwards to the parent's stub, so a block that is left over costs 16 bytes and no record.
 *
 * Each record in use has a stub. Its users are the blocks and arenas of the transient and of its
 * descendants. While the record lasts, its own figures count them; then the stub does. A block that
 * has a call stack gets a stub for its site, which forwards to the record's. */
#ifndef NMT_THREAD_STUB_H
#define NMT_THREAD_STUB_H

#include "thread/transient.h"

#define NMT_STUBS_PER_CHUNK (1u << 12)
#define NMT_MAX_STUBS       (1u << 26)

struct nmt_stub {
    _Atomic nmt_ticket behind; /* of the named category or the site; NMT_NO_TICKET while unused */
    _Atomic nmt_ticket parent; /* a stub, or NMT_NO_TICKET; while unused, the next unused one */
    _Atomic uint32_t record;   /* the number of the one that it was made for; 0 for a site's */
    _Atomic uint32_t users;    /* below zero until the record has handed its count over */
};

extern NMT_HIDDEN struct nmt_stub *_Atomic nmt_stub_chunks[NMT_MAX_STUBS / NMT_STUBS_PER_CHUNK];

NMT_INLINE bool nmt_ticket_is_stub(nmt_ticket ticket)
{
    return ticket >= NMT_FIRST_STUB;
}

NMT_INLINE struct nmt_stub *nmt_stub_at(nmt_ticket stub)
{
    const uint32_t index = stub - NMT_FIRST_STUB;
    return atomic_load(&nmt_stub_chunks[index / NMT_STUBS_PER_CHUNK]) + index % NMT_STUBS_PER_CHUNK;
}

/* What a ticket of any value counts as in its named category; NMT_NO_TICKET for a false stub. */
NMT_INLINE nmt_ticket nmt_ticket_behind(nmt_ticket ticket)
{
    const uint32_t index = ticket - NMT_FIRST_STUB;
    if (!nmt_ticket_is_stub(ticket))
        return ticket;
    return index < NMT_MAX_STUBS && nmt_load(&nmt_stub_chunks[index / NMT_STUBS_PER_CHUNK]) != NULL
               ? nmt_load(&nmt_stub_at(ticket)->behind)
               : NMT_NO_TICKET;
}

/* At the two ends of a record's life. False if there is no memory. */
bool nmt_stub_attach(struct nmt_category_record *transient);
void nmt_stub_detach(struct nmt_category_record *transient, uint32_t users);

/* The stub of a block that is being counted in a held transient, given its ticket in the named
 * category. NMT_NO_TICKET if that is a site's, and there is no memory. */
nmt_ticket nmt_stub_for(struct nmt_shard *shard, struct nmt_category_record *transient,
                        nmt_ticket behind);

/* Ends a use of a site's stub alone. */
void nmt_stub_drop_user(nmt_ticket stub);

/* For one of a stub's users: the nearest transient in which it still counts, held; or NULL. */
struct nmt_category_record *nmt_stub_hold(nmt_ticket stub);
/* Ends that use, given that result. */
void nmt_stub_release(nmt_ticket stub, const struct nmt_category_record *held);

#endif
