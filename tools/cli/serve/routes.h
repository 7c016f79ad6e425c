/* What `nmt serve` answers, apart from HTTP itself. */
#ifndef NMT_CLI_ROUTES_H
#define NMT_CLI_ROUTES_H

#include "report/format/format.h"

struct cli_exchange {
    const char *path;
    const char *pid;  /* the query's, or NULL */
    const char *host; /* as the client named us */
    const struct nmt_render_options *options;

    FILE *body;
    const char *content_type;
    struct nmt_error error;
};

/* Returns an HTTP status. Unless that is 200, the error takes the place of the body. */
unsigned cli_route(struct cli_exchange *exchange);

#endif
