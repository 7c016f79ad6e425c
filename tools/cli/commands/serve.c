/* Where `nmt serve` listens, and whom it answers. */
#include "report/files.h"
#include "report_options.h"
#include "serve/routes.h"

#include <arpa/inet.h>
#include <dlfcn.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_HOST "127.0.0.1"
#define DEFAULT_PORT "9768"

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

static enum cli_http_status answer(struct cli_exchange *exchange, void *context)
{
    const struct server *server = context;
    if (!server->is_loopback || is_safe_host(exchange->host))
        return cli_route(exchange, &server->options);
    nmt_fail(&exchange->error, "on loopback, the Host header must be localhost or an IP address");
    return CLI_HTTP_FORBIDDEN;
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

static void *load_http(void)
{
    void *module = dlopen("$ORIGIN/../lib/nmt/http.so", RTLD_NOW);
    void *entry = module != NULL ? dlsym(module, "cli_http_serve") : NULL;
    if (entry == NULL)
        cli_fail("cannot load the HTTP server: %s", dlerror());
    return entry;
}

static int serve(char **operands)
{
    (void)operands;
    struct server server = {.options = cli_render_options(stdout)};
    struct nmt_error error;
    if (!nmt_render_metrics(stdout, NULL, 0, &server.options, &error)) /* only checks the options */
        cli_usage_error("%s", error.text);
    __typeof__(cli_http_serve) *serve_http = load_http();
    struct cli_http_server http = {.answer = answer, .context = &server};
    sigemptyset(&http.stop_signals);
    sigaddset(&http.stop_signals, SIGINT);
    sigaddset(&http.stop_signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &http.stop_signals, NULL);
    http.socket = open_socket(&server);
    if (!serve_http(&http))
        cli_fail("cannot start the HTTP server: %m");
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
    .options = {serve_options, cli_view_options, cli_symbol_options},
    .run = serve,
};
