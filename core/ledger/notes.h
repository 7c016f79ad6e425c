/* What the ledger's header tells readers about nmt itself. Any thread may add to it. */
#ifndef NMT_LEDGER_NOTES_H
#define NMT_LEDGER_NOTES_H

#include "ledger/layout.h"

void nmt_note_loss(enum nmt_loss loss);
void nmt_note_flag(enum nmt_ledger_flag flag);
void nmt_clear_flag(enum nmt_ledger_flag flag);
void nmt_note_peak(int64_t bytes);
/* Modulo 2^64, so a negated size takes it off. */
void nmt_note_own_bytes(size_t bytes);

#endif
