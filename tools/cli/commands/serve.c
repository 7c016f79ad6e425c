/* The HTTP side of `nmt serve`. One thread answers all requests, which bounds its memory. */
#include "report/files.h"
#include "report_options.h"
#include "serve/routes.h"

#include <arpa/inet.h>
#include <microhttpd.h>
#include <netdb.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_HOST "127.0.0.1"
#define DEFAULT_PORT "9768"

enum {
    MAX_CONNECTIONS = 64,
    IDLE_SECONDS = 30,
};

static const char *listen_address = DEFAULT_HOST ":" DEFAULT_PORT;

struct server {
    struct nmt_render_options options;
    bool is_loopback;
};

/* Splits HOST, HOST:PORT, [HOST] or [HOST]:PORT. Returns the port, or NULL if there is none. */
static const char *split_address(const char *address, char host[NI_MAXHOST])
{
    bool bracketed = *address == '[';
    const char *end = strchrnul(address, bracketed ? ']' : ':');
    snprintf(host, NI_MAXHOST, "%.*s", (int)(end - address - bracketed), address + bracketed);
    end += *end == ']';
    return *end == '\0' ? NULL : end + (*end == ':');
}

/* A web page can point a name of its own at 127.0.0.1, and would then be free to read us. */
static bool is_safe_host(const char *address)
{
    char host[NI_MAXHOST];
    struct in6_addr parsed;
    split_address(address, host);
    return strcasecmp(host, "localhost") == 0 || inet_pton(AF_INET, host, &parsed) == 1 ||
           inet_pton(AF_INET6, host, &parsed) == 1;
}

static unsigned answer(const struct server *server, const char *method,
                       struct cli_exchange *exchange)
{
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0) {
        nmt_fail(&exchange->error, "only GET and HEAD are allowed");
        return MHD_HTTP_METHOD_NOT_ALLOWED;
    }
    if (server->is_loopback && !is_safe_host(exchange->host)) {
        nmt_fail(&exchange->error,
                 "on loopback, the Host header must be localhost or an IP address");
        return MHD_HTTP_FORBIDDEN;
    }
    return cli_route(exchange);
}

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
    const struct server *server = context;
    const char *host =
        MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_HOST);
    char *body = NULL;
    size_t bytes = 0;
    struct cli_exchange exchange = {
        .path = path,
        .pid = MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "pid"),
        .host = host != NULL ? host : "localhost",
        .options = &server->options,
        .body = open_memstream(&body, &bytes),
    };
    if (exchange.body == NULL)
        return MHD_NO;
    unsigned status = answer(server, method, &exchange);
    if (status != MHD_HTTP_OK) {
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

static struct addrinfo *resolve(const char *address)
{
    char host[NI_MAXHOST] = "", port[sizeof "65535"] = DEFAULT_PORT;
    address += strspn(address, " ");
    bool only_port = address[strspn(address, "0123456789 \t\r\n")] == '\0';
    const char *given_port = only_port ? address : split_address(address, host);
    if (given_port != NULL)
        snprintf(port, sizeof port, "%hu",
                 (uint16_t)cli_parse_number("the port of --listen", given_port, 0, UINT16_MAX));
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found;
    int failure = getaddrinfo(*host != '\0' ? host : DEFAULT_HOST, port, &hints, &found);
    if (failure != 0)
        cli_usage_error("cannot listen on '%s': %s", address, gai_strerror(failure));
    return found;
}

/* We bind the socket, since libmicrohttpd does not say why it could not. */
static int open_socket(struct server *server)
{
    struct addrinfo *address = resolve(listen_address);
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(fd, address->ai_addr, address->ai_addrlen) != 0 || listen(fd, SOMAXCONN) != 0 ||
        getsockname(fd, address->ai_addr, &address->ai_addrlen) != 0)
        cli_fail("cannot listen on %s: %m", listen_address);
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
    getnameinfo(address->ai_addr, address->ai_addrlen, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    bool is_ipv6 = address->ai_family == AF_INET6;
    freeaddrinfo(address);
    server->is_loopback = nmt_has_prefix(host, "127.") || strcmp(host, "::1") == 0;
    cli_note("serving http://%s%s%s:%s/", is_ipv6 ? "[" : "", host, is_ipv6 ? "]" : "", port);
    if (!server->is_loopback)
        cli_note("anyone who can reach this address can read command lines and stacks");
    return fd;
}

static int serve(char **operands)
{
    (void)operands;
    struct server server = {.options = cli_render_options(stdout)};
    struct nmt_error error;
    if (!nmt_render_metrics(stdout, NULL, 0, &server.options, &error)) /* only checks the options */
        cli_usage_error("%s", error.text);
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &stops, NULL);
    struct MHD_Daemon *daemon = MHD_start_daemon(
        MHD_USE_AUTO_INTERNAL_THREAD, 0, NULL, NULL, handle, &server, MHD_OPTION_LISTEN_SOCKET,
        open_socket(&server), MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CONNECTIONS,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS, MHD_OPTION_END);
    if (daemon == NULL)
        cli_fail("cannot start the HTTP server: %m");
    sigwait(&stops, &(int){0});
    MHD_stop_daemon(daemon);
    return EXIT_SUCCESS;
}

static const struct cli_option serve_options[] = {
    {"listen", 'l', "ADDRESS", "PORT or HOST:PORT (default " DEFAULT_HOST ":" DEFAULT_PORT ")",
     &listen_address, NULL},
    {0},
};

const struct cli_command serve_command = {
    .name = "serve",
    .operands = "",
    .summary = "offer metrics and heap profiles over HTTP",
    .description =
        "Serves this machine's tracked processes until it is interrupted: /metrics for\n"
        "Prometheus, /debug/pprof/heap?pid=PID for pprof, Parca or Pyroscope, /targets to\n"
        "discover them, and /report?pid=PID for a browser. There is no authentication.\n"
        "The view options choose the rows in /metrics: by default, the top 50 categories.\n",
    .examples = "nmt serve\n"
                "nmt serve --listen 9100 --view library --top 10\n"
                "go tool pprof 'http://127.0.0.1:" DEFAULT_PORT "/debug/pprof/heap?pid=4242'\n",
    .options = {serve_options, cli_view_options},
    .run = serve,
};
