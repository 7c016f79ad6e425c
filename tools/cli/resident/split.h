/* Resident memory in parts that add up to the kernel's figure: of one process, or of several. */
#ifndef NMT_CLI_SPLIT_H
#define NMT_CLI_SPLIT_H

#include "report/format/rows.h"
#include "resident/heap.h"

/* The parts are the owners, and the live heap. */
enum {
    CLI_LIVE_HEAP = CLI_OWNERS,
    CLI_PARTS,
};

enum cli_list {
    CLI_LIST_REGIONS,
    CLI_LIST_FILES,       /* a module with its static data */
    CLI_LIST_FILES_APART, /* its static data under a name of its own */
    CLI_LIST_STATIC_DATA,
    CLI_LIST_PINNERS, /* by outline, or by category where there is no stack */
    CLI_LIST_HUGETLB, /* by shared object */
    CLI_LISTS,
};

/* Zeroed memory is an empty one. */
struct cli_split {
    int64_t resident[CLI_PARTS], total, swapped, hugetlb, static_data;
    /* Of the allocator's part. All are 0 unless the blocks were read. */
    int64_t empty_page_bytes, pinned_bytes, slack_bytes;
    int64_t absent_bytes; /* live, but not resident */
    bool is_measured;
    /* Bytes by name, in the first metric of each row. */
    struct cli_items {
        NMT_ARRAY(struct nmt_row) rows;
        struct nmt_row_index index;
    } lists[CLI_LISTS];
    struct nmt_texts names;
};

void cli_split_add(struct cli_split *split, struct cli_survey *survey);
struct nmt_ranking cli_split_rank(const struct cli_split *split, struct nmt_page *page,
                                  enum cli_list list);
void cli_split_free(struct cli_split *split);

#endif
