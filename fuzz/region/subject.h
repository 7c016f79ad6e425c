/* The tracker under test: how a step calls it, and how it is compared with the model.
 * A check that fails says why, and aborts. */
#ifndef NMT_FUZZ_SUBJECT_H
#define NMT_FUZZ_SUBJECT_H

#include "model.h"

#include <nmt/region.h>

extern size_t subject_line; /* of the step in hand, or 0 */

#define CHECK(condition, ...) ((condition) ? (void)0 : subject_fail(__VA_ARGS__))
_Noreturn void subject_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Empties the tracker, its peaks and the model. Must come before any other use of nmt. */
void subject_reset(struct model *model, uint64_t origin);

nmt_status subject_change(const struct model *model, const struct step *step);

/* Digests of the answer to a find or a list. found has room for TRACE_PAGES regions. */
uint64_t subject_answer(const struct model *model, const struct step *step, nmt_region *found);
uint64_t subject_expected_answer(const struct model *model, const struct step *step);

/* Differs after each publication. */
uint64_t subject_version(void);

void subject_check_tree(void);
void subject_check_regions(const struct model *model);
/* Only while no change is in flight. Peaks and anomalies are exact only if none have overlapped. */
void subject_check_totals(const struct model *model, bool have_overlapped);
/* Only while no thread is inside nmt: each node is in the tree or unused, once. */
void subject_check_memory(void);

#endif
