/* The answers that list processes. Each is printed from the tables, in one read section, and
 * touches no process and no file. */
#ifndef NMT_CLI_SERVE_LISTINGS_H
#define NMT_CLI_SERVE_LISTINGS_H

#include "report/format/page.h"
#include "serve/http.h"
#include "serve/processes.h"

/* options are those of the poller. On failure the exchange has the error. */
typedef bool cli_listing(struct cli_exchange *exchange, const struct nmt_render_options *options);

cli_listing cli_list_metrics, cli_list_targets, cli_list_index;

/* The running processes, largest first. */
struct cli_census {
    NMT_ARRAY(struct cli_counted {
        nmt_process_id id;
        const struct cli_figures *figures;
    })
    readable;
    size_t unreadable;
};

/* It lasts until the end of the caller's read section, and readable is the caller's to free. */
struct cli_census cli_take_census(struct nmt_page *page);

#endif
