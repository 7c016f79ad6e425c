/* What `nmt top` shows, as lines of text that the text report's own parts produce. */
#ifndef NMT_CLI_SCREEN_H
#define NMT_CLI_SCREEN_H

#include "report/format/format.h"

struct cli_screen {
    char *text;
    NMT_ARRAY(const char *) lines;
    size_t head_lines;      /* stay in place; the last is the heading of those that scroll */
    NMT_ARRAY(char *) rows; /* the name of each scrolling line that can be opened */
};

/* Shows the options' view or, if opened is not NULL, the stacks of its row with that name. */
struct cli_screen cli_screen_new(const struct nmt_snapshot *snapshot,
                                 const struct nmt_render_options *options, const char *opened);
void cli_screen_free(struct cli_screen *screen);

#endif
