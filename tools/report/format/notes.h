/* What a reader must know before trusting the figures, in plain words. */
#ifndef NMT_REPORT_FORMAT_NOTES_H
#define NMT_REPORT_FORMAT_NOTES_H

#include "report/format/page.h"

/* As JSON keys and metric labels spell them. */
extern const char *const nmt_loss_names[NMT_LOSS_KINDS];

extern const struct nmt_flag_name {
    uint32_t bit;
    const char *name;
} nmt_flag_names[]; /* up to one with no name */
const char *nmt_state_name(enum nmt_process_state state);
const char *nmt_level_name(nmt_level level);

/* Printable sentences that belong to the page. */
struct nmt_notes {
    const char **at;
    size_t count;
};

struct nmt_notes nmt_page_notes(struct nmt_page *page);

/* "exited with status 0 after 1.2 s" */
const char *nmt_process_story(struct nmt_page *page);
/* What follows that for a tree; otherwise "". */
const char *nmt_tree_story(struct nmt_page *page);

#define NMT_SIZES_NEED                                                                             \
    "a running process that you may trace, or one that exits at detail level under `nmt run`"

#endif
