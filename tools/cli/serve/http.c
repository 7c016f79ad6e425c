#include "serve/http.h"

#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_CONNECTIONS = 64,
    IDLE_SECONDS = 30,
};

/* Takes over body. */
static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status,
                               const char *content_type, char *body, size_t bytes)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(bytes, body, MHD_RESPMEM_MUST_FREE);
    if (response == NULL) {
        free(body);
        return MHD_NO;
    }
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, content_type);
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result handle(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_bytes, void **request_state)
{
    (void)version, (void)upload, (void)upload_bytes, (void)request_state;
    const struct cli_http_server *server = context;
    const char *host =
        MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_HOST);
    char *body = NULL;
    size_t bytes = 0;
    struct cli_exchange exchange = {
        .path = path,
        .pid = MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "pid"),
        .host = host != NULL ? host : "localhost",
        .error = {"only GET and HEAD are allowed"},
        .body = open_memstream(&body, &bytes),
    };
    if (exchange.body == NULL)
        return MHD_NO;
    bool reads =
        strcmp(method, MHD_HTTP_METHOD_GET) == 0 || strcmp(method, MHD_HTTP_METHOD_HEAD) == 0;
    unsigned status = reads ? server->answer(&exchange, server->context) : CLI_HTTP_BAD_METHOD;
    if (status != CLI_HTTP_OK) {
        rewind(exchange.body);
        fprintf(exchange.body, "%s\n", exchange.error.text);
        exchange.content_type = "text/plain; charset=utf-8";
    }
    bool failed = ferror(exchange.body);
    if (fclose(exchange.body) == 0 && !failed)
        return respond(connection, status, exchange.content_type, body, bytes);
    free(body);
    return MHD_NO;
}

bool cli_http_serve(struct cli_http_server *server)
{
    struct MHD_Daemon *daemon = MHD_start_daemon(
        MHD_USE_AUTO_INTERNAL_THREAD, 0, NULL, NULL, handle, server, MHD_OPTION_LISTEN_SOCKET,
        server->socket, MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CONNECTIONS,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS, MHD_OPTION_END);
    if (daemon == NULL)
        return false;
    sigwait(&server->stop_signals, &(int){0});
    MHD_stop_daemon(daemon);
    return true;
}
