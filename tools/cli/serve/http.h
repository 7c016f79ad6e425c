/* An HTTP server for GET requests. It is a module of its own, lib/nmt/http.so, which only
 * `nmt serve` loads: libmicrohttpd and its TLS libraries would double the cost of a live summary.
 */
#ifndef NMT_CLI_HTTP_H
#define NMT_CLI_HTTP_H

#include "report/error.h"

#include <signal.h>
#include <stdio.h>

enum cli_http_status {
    CLI_HTTP_OK = 200,
    CLI_HTTP_BAD_REQUEST = 400,
    CLI_HTTP_FORBIDDEN = 403,
    CLI_HTTP_NOT_FOUND = 404,
    CLI_HTTP_BAD_METHOD = 405,
    CLI_HTTP_FAILED = 500,
};

struct cli_exchange {
    const char *path;
    const char *pid;  /* the query's, or NULL */
    const char *host; /* as the client named us */

    FILE *body;
    const char *content_type;
    struct nmt_error error; /* takes the place of the body, unless the status is CLI_HTTP_OK */
};

struct cli_http_server {
    int socket; /* listening */
    enum cli_http_status (*answer)(struct cli_exchange *exchange, void *context);
    void *context;
    sigset_t stop_signals; /* which the caller has blocked */
};

/* Answers on one thread until a stop signal comes. False if it cannot start. */
bool cli_http_serve(struct cli_http_server *server);

#endif
