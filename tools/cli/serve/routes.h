/* What `nmt serve` answers, apart from HTTP itself. */
#ifndef NMT_CLI_ROUTES_H
#define NMT_CLI_ROUTES_H

#include "report/format/format.h"
#include "serve/http.h"

/* options choose the rows in /metrics. */
enum cli_http_status cli_route(struct cli_exchange *exchange,
                               const struct nmt_render_options *options);

#endif
