/* The report on one process, running or ended, or on a tree. */
#ifndef NMT_CLI_SERVE_REPORTS_H
#define NMT_CLI_SERVE_REPORTS_H

#include "report/format/format.h"
#include "serve/http.h"

enum cli_http_status cli_report(struct cli_exchange *exchange,
                                const struct nmt_render_options *options);

#endif
