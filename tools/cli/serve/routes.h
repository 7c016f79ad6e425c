/* What `nmt serve` answers, apart from HTTP itself. Listings and reports have workers of their own,
 * so the one never waits for the other. */
#ifndef NMT_CLI_ROUTES_H
#define NMT_CLI_ROUTES_H

#include "report/format/format.h"
#include "serve/http.h"

/* options choose the rows in /metrics, and must last. */
void cli_routes_start(const struct nmt_render_options *options);
/* Passes the exchange to a worker, or answers it. */
void cli_route(struct cli_exchange *exchange);
/* False if an answer is still being made at the deadline. */
bool cli_routes_stop(int64_t deadline_ns);

#endif
