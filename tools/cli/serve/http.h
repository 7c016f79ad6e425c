/* An HTTP server for GET requests, on one thread that does nothing but move bytes. It is a module
 * of its own, lib/nmt/http.so, which only `nmt serve` loads: libmicrohttpd and its TLS libraries
 * would double the cost of a live summary. */
#ifndef NMT_CLI_HTTP_H
#define NMT_CLI_HTTP_H

#include "report/error.h"

#include <stdio.h>

enum cli_http_status {
    CLI_HTTP_OK = 200,
    CLI_HTTP_BAD_REQUEST = 400,
    CLI_HTTP_FORBIDDEN = 403,
    CLI_HTTP_NOT_FOUND = 404,
    CLI_HTTP_BAD_METHOD = 405,
    CLI_HTTP_FAILED = 500,
    CLI_HTTP_BUSY = 503,
};

struct cli_exchange {
    const char *path;
    const char *pid, *started, *tree; /* the query's, or NULL */
    const char *host;                 /* as the client named us */
    int socket;

    FILE *body;
    const char *content_type;
    struct nmt_error error; /* takes the place of the body, unless the status is CLI_HTTP_OK */
    _Atomic size_t *unsent_bytes; /* unless NULL, counts the body until the client has it */

    /* Any thread calls this, once, and then leaves the exchange alone. */
    void (*answer)(struct cli_exchange *exchange, enum cli_http_status status);
};

struct cli_http_server {
    int socket; /* listening */
    unsigned most_connections;
    /* Sees to it that the exchange is answered. It must not take long. */
    void (*accept)(struct cli_exchange *exchange);
    struct MHD_Daemon *daemon;
};

struct cli_http_module {
    bool (*start)(struct cli_http_server *server);
    /* Only once every exchange has been answered. */
    void (*stop)(struct cli_http_server *server);
};

extern const struct cli_http_module cli_http_module;

#endif
