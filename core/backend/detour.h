/* The slow way into the books, which every operation takes while a feature has to see it. This adds
 * to nmt_charge_anyhow() and nmt_discharge_anyhow() the steps of a realloc(), which cannot be
 * undone and so is admitted first. */
#ifndef NMT_BACKEND_DETOUR_H
#define NMT_BACKEND_DETOUR_H

#include "backend/request.h"
#include "blocks.h"
#include "walker.h"

/* Fills in request. replaced may have no ticket. False if it is refused. */
bool nmt_request_admit(struct nmt_request *request, nmt_category category, uint64_t bytes,
                       struct nmt_block replaced);

/* One of these two follows an admission. */
void nmt_request_cancel(const struct nmt_request *request);
/* Discharges replaced and charges the request, or NMT_UNTRACKED_TICKET. It is never refused, so it
 * may also be one that was not admitted, with only its category and bytes set. The caller then
 * calls nmt_budgets_call_back(). */
nmt_ticket nmt_request_complete(struct nmt_request *request, struct nmt_block replaced,
                                struct nmt_caller caller);

/* Counts the free of a block that is in no table, unless that is to be expected. */
void nmt_note_unmatched_free(void);

#endif
