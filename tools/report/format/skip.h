/* What --skip takes: a name as a report or the source spells it, in any letter case. `*` and `?`
 * are wildcards; brackets are not, since names hold them. */
#ifndef NMT_REPORT_FORMAT_SKIP_H
#define NMT_REPORT_FORMAT_SKIP_H

#include "report/format/page.h"

struct nmt_skip {
    const char *glob; /* for fnmatch() */
    const char *word; /* its longest run of letters and digits, which every match holds */
    bool has_wildcard;
};

/* Its text belongs to the page. */
struct nmt_skip nmt_skip_parse(struct nmt_page *page, const char *text);

/* The pattern may leave out outer namespaces, and template arguments. */
bool nmt_skip_matches_function(struct nmt_page *page, struct nmt_skip pattern,
                               const char *function);
/* It may leave out outer folders, and a library's version. */
bool nmt_skip_matches_path(struct nmt_skip pattern, const char *path);

#endif
