#include "serve/http.h"

#include <microhttpd.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { IDLE_SECONDS = 30 };

/* Its connection is suspended from the acceptance to the answer. */
struct request {
    struct cli_exchange exchange;
    struct MHD_Connection *connection;
    _Atomic enum cli_http_status status; /* 0 until the answer */
    char *body;                          /* NULL if memory ran out */
    size_t bytes;
};

static void finish_body(struct request *request, enum cli_http_status status)
{
    struct cli_exchange *exchange = &request->exchange;
    if (status != CLI_HTTP_OK) {
        rewind(exchange->body);
        fprintf(exchange->body, "%s\n", exchange->error.text);
        exchange->content_type = "text/plain; charset=utf-8";
    }
    const bool has_failed = ferror(exchange->body);
    if (fclose(exchange->body) != 0 || has_failed) {
        free(request->body);
        request->body = NULL;
    }
    exchange->body = NULL;
    if (exchange->unsent_bytes != NULL)
        *exchange->unsent_bytes += request->bytes;
    request->status = status;
}

static void answer(struct cli_exchange *exchange, enum cli_http_status status)
{
    struct request *request = (struct request *)exchange;
    struct MHD_Connection *connection = request->connection;
    finish_body(request, status);
    MHD_resume_connection(connection);
}

static enum MHD_Result respond(struct request *request)
{
    struct MHD_Response *response =
        request->body != NULL
            ? MHD_create_response_from_buffer(request->bytes, request->body, MHD_RESPMEM_PERSISTENT)
            : NULL;
    if (response == NULL)
        return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, request->exchange.content_type);
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    if (request->status == CLI_HTTP_BUSY) {
        MHD_add_response_header(response, MHD_HTTP_HEADER_RETRY_AFTER, "5");
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
    }
    const enum MHD_Result result =
        MHD_queue_response(request->connection, request->status, response);
    MHD_destroy_response(response);
    return result;
}

static void end_request(void *unused, struct MHD_Connection *connection, void **state,
                        enum MHD_RequestTerminationCode why)
{
    (void)unused, (void)connection, (void)why;
    struct request *request = *state;
    if (request == NULL)
        return;
    if (request->status == 0)
        finish_body(request, CLI_HTTP_FAILED);
    if (request->exchange.unsent_bytes != NULL)
        *request->exchange.unsent_bytes -= request->bytes;
    free(request->body);
    free(request);
    *state = NULL;
}

/* A key with no value counts as one with "". */
static const char *argument(struct MHD_Connection *connection, const char *key)
{
    const char *value = NULL;
    return MHD_lookup_connection_value_n(connection, MHD_GET_ARGUMENT_KIND, key, strlen(key),
                                         &value, NULL) == MHD_YES
               ? value ?: ""
               : NULL;
}

static struct request *begin_request(struct MHD_Connection *connection, const char *path)
{
    struct request *request = calloc(1, sizeof *request);
    if (request == NULL)
        return NULL;
    request->connection = connection;
    request->exchange = (struct cli_exchange){
        .path = path,
        .pid = argument(connection, "pid"),
        .started = argument(connection, "started"),
        .tree = argument(connection, "tree"),
        .host = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_HOST)
                    ?: "localhost",
        .socket =
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        .body = open_memstream(&request->body, &request->bytes),
        .answer = answer,
    };
    if (request->exchange.body != NULL)
        return request;
    free(request);
    return NULL;
}

/* It is called for the headers, for any body, at the request's end, and again after the answer. */
static enum MHD_Result handle(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_bytes, void **state)
{
    (void)version, (void)upload;
    const struct cli_http_server *server = context;
    struct request *request = *state;
    if (request == NULL) {
        *state = request = begin_request(connection, path);
        if (request == NULL)
            return MHD_NO;
        if (strcmp(method, MHD_HTTP_METHOD_GET) == 0 || strcmp(method, MHD_HTTP_METHOD_HEAD) == 0)
            return MHD_YES;
        request->exchange.error = (struct nmt_error){"only GET and HEAD are allowed"};
        finish_body(request, CLI_HTTP_BAD_METHOD);
    }
    if (request->status != 0)
        return respond(request);
    if (*upload_bytes == 0) {
        MHD_suspend_connection(connection);
        server->accept(&request->exchange);
    }
    *upload_bytes = 0;
    return MHD_YES;
}

static bool start(struct cli_http_server *server)
{
    server->daemon = MHD_start_daemon(
        MHD_USE_AUTO_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, handle, server,
        MHD_OPTION_LISTEN_SOCKET, server->socket, MHD_OPTION_CONNECTION_LIMIT,
        server->most_connections, MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
        MHD_OPTION_NOTIFY_COMPLETED, end_request, NULL, MHD_OPTION_END);
    return server->daemon != NULL;
}

static void stop(struct cli_http_server *server)
{
    MHD_stop_daemon(server->daemon);
}

const struct cli_http_module cli_http_module = {start, stop};
