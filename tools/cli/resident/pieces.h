/* The kernel's mappings, cut wherever the owner changes: the kernel merges neighbours that have
 * nothing to do with each other. The resident bytes of a mapping's pieces add up to its own. */
#ifndef NMT_CLI_PIECES_H
#define NMT_CLI_PIECES_H

#include "cli.h"
#include "report/format/json_values.h"
#include "resident/mappings.h"

enum cli_owner {
    CLI_OWNER_ALLOCATOR,
    CLI_OWNER_REGION,
    CLI_OWNER_STACK,
    CLI_OWNER_FILE,
    CLI_OWNER_NMT,
    CLI_OWNER_UNKNOWN, /* mapped past the shim, as glibc's malloc does for large blocks */
    CLI_OWNERS,
};

struct cli_piece {
    uint64_t start, end;
    const struct cli_mapping *mapping;
    enum cli_owner owner;
    const char *name; /* printable */
    int64_t resident_bytes;
};

/* One look at a live process, and a page to show it on. */
struct cli_survey {
    struct nmt_snapshot *snapshot;
    struct cli_mappings mappings;
    NMT_ARRAY(struct cli_piece) pieces; /* by address */
    struct nmt_render_options options;
    struct nmt_page page;
};

/* --format, for text or JSON. */
extern const struct cli_option cli_survey_options[];

void cli_survey_begin(struct cli_survey *survey, const char *pid);
/* Adds the PID and the notes to object, prints it and releases it. */
void cli_survey_print_json(struct cli_survey *survey, json_t *object);
void cli_survey_end(struct cli_survey *survey);

#endif
