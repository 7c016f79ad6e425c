/* One look at a live process, tracked or not, and a page to show it on. */
#ifndef NMT_CLI_SURVEY_H
#define NMT_CLI_SURVEY_H

#include "cli.h"
#include "report/format/json_values.h"
#include "report/live/mappings.h"
#include "report/live/pages.h"

enum cli_owner {
    CLI_OWNER_ALLOCATOR,
    CLI_OWNER_REGION,
    CLI_OWNER_STACK,
    CLI_OWNER_FILE,
    CLI_OWNER_NMT,
    CLI_OWNER_UNKNOWN, /* mapped past the shim, as glibc's malloc does for large blocks */
    CLI_OWNERS,
};

/* A part of a mapping with one owner. It has the pages whose first bytes it holds. */
struct cli_piece {
    uint64_t start, end;
    const struct nmt_mapping *mapping;
    enum cli_owner owner;
    const char *name; /* printable */
    int64_t resident_bytes;
    bool is_static_data; /* of the module that is named */
};

static inline const char *cli_static_data_name(struct nmt_page *page, const char *module)
{
    return nmt_page_text(page, "static data of %s", module);
}

/* Resident pages that lie together in one piece. */
struct cli_run {
    uint64_t start, end;
    size_t piece;
    double weight; /* the part of each page that counts here */
};

struct cli_survey {
    pid_t pid;
    bool is_tracked;      /* otherwise the snapshot is empty */
    bool is_proportional; /* each page is divided among the processes that map it, as in PSS */
    struct nmt_snapshot *snapshot;
    struct nmt_pages pages;
    struct nmt_mappings mappings;
    NMT_ARRAY(struct cli_piece) pieces; /* by address */
    NMT_ARRAY(struct cli_run) runs;     /* by address */
    struct nmt_render_options options;
    struct nmt_page page;
};

void cli_survey_begin(struct cli_survey *survey, const char *pid);
/* Of a member of a tree, which is proportional. snapshot is NULL if it is not tracked, and stays
 * the caller's. It takes over the mappings. False if the process cannot be looked at. End it in
 * either case. */
bool cli_survey_begin_member(struct cli_survey *survey, pid_t pid, struct nmt_snapshot *snapshot,
                             struct nmt_mappings mappings);
/* Only a page, for the sum of the members. It takes over the snapshot. */
void cli_survey_begin_sum(struct cli_survey *survey, struct nmt_snapshot *tree);
void cli_survey_print_title(struct cli_survey *survey);
/* Adds the PID and the notes to object, prints it and releases it. */
void cli_survey_print_json(struct cli_survey *survey, json_t *object);
void cli_survey_end(struct cli_survey *survey);

#endif
