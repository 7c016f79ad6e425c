#include "thread/tickets.h"

#include "ledger/notes.h"
#include "thread/category.h"
#include "thread/stub.h"
#include "thread/tally.h"

nmt_ticket nmt_root_ticket = 1;

static void inherit_named(void)
{
    NMT_EACH_RECORD (struct nmt_category_record, category, NMT_TABLE_CATEGORIES) {
        category->inherited = (struct nmt_tally){0};
        nmt_store(&category->inherited_peak_mark, 0);
        nmt_store(&category->arena_bytes_at_fork, nmt_load(&category->arena_bytes));
    }
    NMT_EACH_RECORD (struct nmt_account_record, account, NMT_TABLE_ACCOUNTS) {
        struct nmt_tally *inherited =
            &nmt_category_record(nmt_load(&account->owner) % NMT_MAX_CATEGORIES)->inherited;
        nmt_add(&inherited->allocated_bytes, (uint64_t)nmt_tally_live_bytes(&account->tally));
        nmt_add(&inherited->allocated_blocks, (uint64_t)nmt_tally_live_blocks(&account->tally));
        nmt_store(&inherited->at_peak_bytes, nmt_tally_live_bytes(inherited));
    }
}

/* An open transient gives new blocks the same stub as old ones, so all of those pass for new. */
static void inherit_transient(struct nmt_category_record *transient)
{
    const struct nmt_sum sum = nmt_transient_sum(transient);
    nmt_store(&transient->bytes_at_fork, sum.allocated_bytes - sum.freed_bytes);
    nmt_store(&transient->blocks_at_fork, sum.allocated_blocks - sum.freed_blocks);
    const nmt_ticket stub = nmt_load(&transient->stub);
    if (stub != NMT_NO_TICKET)
        nmt_store(&nmt_stub_at(stub)->behind, nmt_ticket_of_category(transient->named));
}

void nmt_tickets_inherit(nmt_ticket first_own_site)
{
    struct nmt_ledger_header *header = nmt_header();
    header->ticket_bank = (header->ticket_bank + 1) % NMT_TICKET_BANKS;
    header->first_own_site = first_own_site;
    nmt_root_ticket = header->ticket_bank * NMT_BANK_TICKETS + 1;
    inherit_named();
    NMT_EACH_RECORD (struct nmt_category_record, transient, NMT_TABLE_TRANSIENTS) {
        if (nmt_load(&transient->handle) != 0)
            inherit_transient(transient);
    }
    nmt_note_flag(NMT_LEDGER_COUNTS_INHERITED);
}

/* Threads may race for the mark, which moves the figure at the peak by a block. */
void nmt_tickets_count_free(nmt_ticket ticket, uint64_t bytes)
{
    if (!nmt_ticket_is_inherited(nmt_header(), ticket))
        return;
    struct nmt_category_record *category = nmt_category_record(nmt_category_of_ticket(ticket));
    nmt_tally_mark_peak(&category->inherited, &category->inherited_peak_mark,
                        nmt_load(&nmt_header()->peak_mark));
    nmt_tally_add_shared(&category->inherited, bytes, true);
}
