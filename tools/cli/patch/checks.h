/* Decides which of the entry points to patch, and whether that is safe and sees every block. */
#ifndef NMT_CLI_PATCH_CHECKS_H
#define NMT_CLI_PATCH_CHECKS_H

#include "patch/names.h"
#include "report/error.h"

/* Leaves out the functions whose blocks are counted further on. genuine is as for
 * names_find(). */
void checks_drop_wrappers(const struct code *code, struct found_names *found, unsigned genuine);

/* As in struct nmt_planned_entry. */
bool checks_frees_alone(const struct code *code, const struct found_names *found,
                        const struct found_entry *entry);

/* own holds all that the entry points reach. The error completes "... is not counted: ". */
bool checks_pass(const struct code *code, const struct found_names *found,
                 const struct code_reach *own, struct nmt_error *obstacle);

#endif
