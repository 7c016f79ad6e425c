/* Where `nmt serve` listens, whom it answers, and how it starts and stops. */
#include "base/compiler.h"
#include "report/files.h"
#include "report/symbols/debuginfod.h"
#include "report_options.h"
#include "serve/kept.h"
#include "serve/places.h"
#include "serve/poller.h"
#include "serve/processes.h"
#include "serve/recorder.h"
#include "serve/routes.h"
#include "serve/truncation.h"
#include "serve/watcher.h"

#include <arpa/inet.h>
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <netdb.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DEFAULT_HOST "127.0.0.1"
#define DEFAULT_PORT "9768"
#define DEFAULT_KEEP "256M"

/* The longest waits at a start and at a stop. Docker kills a server ten seconds after SIGTERM. */
#define START_NS (2 * NMT_NS_PER_SECOND)
#define STOP_NS  (4 * NMT_NS_PER_SECOND)

enum { MOST_CONNECTIONS = 1000 };

static const char *listen_address = DEFAULT_HOST ":" DEFAULT_PORT;
static const char *keep = DEFAULT_KEEP, *keep_folder;

static bool is_loopback;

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

static void accept_request(struct cli_exchange *exchange)
{
    if (!is_loopback || is_safe_host(exchange->host))
        return cli_route(exchange);
    nmt_fail(&exchange->error, "on loopback, the Host header must be localhost or an IP address");
    exchange->answer(exchange, CLI_HTTP_FORBIDDEN);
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

static int open_socket(void)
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
    is_loopback = nmt_has_prefix(host, "127.") || strcmp(host, "::1") == 0;
    cli_note("serving http://%s%s%s:%s/", is_ipv6 ? "[" : "", host, is_ipv6 ? "]" : "", port);
    if (!is_loopback)
        cli_note("anyone who can reach this address can read command lines and stacks");
    return fd;
}

static const struct cli_http_module *load_http(void)
{
    void *module = dlopen(cli_library_path((char[PATH_MAX]){0}, "nmt/http.so"), RTLD_NOW);
    void *entry = module != NULL ? dlsym(module, "cli_http_module") : NULL;
    if (entry == NULL)
        cli_fail("cannot load the HTTP server: %s", dlerror());
    return entry;
}

/* A service may have no home folder. */
static const char *choose_keep_folder(void)
{
    static char path[PATH_MAX];
    struct stat status;
    if (keep_folder == NULL)
        return nmt_user_folder(path, "XDG_STATE_HOME", ".local/state", true) ? path
                                                                             : "/var/lib/nmt";
    if ((mkdir(keep_folder, S_IRWXU) != 0 && errno != EEXIST) ||
        realpath(keep_folder, path) == NULL)
        cli_fail("--keep-dir: cannot make %s: %m", keep_folder);
    if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        cli_fail("--keep-dir: %s is not a folder", keep_folder);
    if (access(path, R_OK | W_OK | X_OK) != 0)
        cli_fail("--keep-dir: cannot write in %s: %m", keep_folder);
    return path;
}

/* Each starts after those that it wakes. The first scrape should not show an empty machine. */
static void start_tasks(const struct nmt_render_options *options, const char *folder,
                        int64_t keep_bytes)
{
    nmt_debuginfod_set_defaults();
    cli_survive_truncation();
    malloc_trim(
        0); /* under another allocator the first call sets glibc's up, which must not race */
    cli_rcu_join();
    cli_rcu_drain(); /* starts liburcu's thread, which would take the priority of its first user */
    cli_processes_open();
    cli_places_start();
    cli_recorder_start(folder, keep_bytes);
    cli_poller_start(options);
    cli_task_start(&cli_watcher_task);
    cli_routes_start(options);
    const int64_t deadline_ns = cli_now_ns() + START_NS;
    cli_task_catch_up(&cli_watcher_task, deadline_ns);
    cli_task_catch_up(&cli_poller_task, deadline_ns);
    cli_task_catch_up(&cli_recorder_task, deadline_ns);
}

/* What has died by now is still kept. False if some thread is not done in time. */
static bool stop_tasks(void)
{
    struct cli_task *const tasks[] = {&cli_watcher_task, &cli_recorder_task, &cli_poller_task,
                                      &cli_proportional_task, &cli_places_task};
    const int64_t deadline_ns = cli_now_ns() + STOP_NS;
    bool have_stopped = true;
    for (size_t i = 0; i < NMT_COUNT_OF(tasks); i++)
        have_stopped &= cli_task_stop(tasks[i], deadline_ns);
    return have_stopped;
}

static sigset_t block_signals(void)
{
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &stops, NULL);
    signal(SIGPIPE, SIG_IGN); /* the reader of our notes may go */
    signal(SIGXFSZ, SIG_IGN);
    return stops;
}

static int serve(char **operands)
{
    (void)operands;
    static struct nmt_render_options options;
    options = cli_render_options(stdout);
    options.format = NMT_FORMAT_PROMETHEUS;
    struct nmt_error error;
    if (!nmt_render_settle(&options, &error))
        cli_usage_error("%s", error.text);
    if (options.view == NMT_VIEW_SIZE)
        cli_usage_error(
            "the size view would go through every block at each scrape; use `nmt report`");
    const int64_t keep_bytes = cli_parse_size("--keep", keep);
    const char *folder = keep_bytes > 0 ? choose_keep_folder() : NULL;
    const struct cli_http_module *module = load_http();
    const sigset_t stops = block_signals();
    struct cli_http_server http = {.socket = open_socket(),
                                   .most_connections =
                                       NMT_MIN(cli_holdings_prepare() / 5, MOST_CONNECTIONS),
                                   .accept = accept_request};
    start_tasks(&options, folder, keep_bytes);
    if (!module->start(&http))
        cli_fail("cannot start the HTTP server: %m");

    sigwait(&stops, &(int){0});
    const bool has_answered = cli_routes_stop(cli_now_ns() + STOP_NS);
    if (has_answered)
        module->stop(&http);
    const bool have_tasks_stopped = stop_tasks();
    if (have_tasks_stopped)
        cli_kept_close();
    if (!have_tasks_stopped || !has_answered)
        _exit(EXIT_SUCCESS); /* exit() would take libraries away from under a thread */
    cli_rcu_drain();
    return EXIT_SUCCESS;
}

static const struct cli_option serve_options[] = {
    {"listen", 'l', "ADDRESS", "PORT or HOST:PORT (default " DEFAULT_HOST ":" DEFAULT_PORT ")",
     &listen_address, NULL},
    {"keep", 0, "SIZE",
     "the most disk for ended processes (default " DEFAULT_KEEP ");\n0 keeps none", &keep, NULL},
    {"keep-dir", 0, "DIR", "where to keep them (default ~/.local/state/nmt)", &keep_folder, NULL},
    {0},
};

const struct cli_command serve_command = {
    .name = "serve",
    .operands = "",
    .summary = "offer metrics and profiles over HTTP, and keep dead processes",
    .description =
        "Serves this machine's tracked processes until it is interrupted: /metrics for\n"
        "Prometheus, /debug/pprof/heap?pid=PID for pprof, Parca or Pyroscope, /targets to\n"
        "discover them, and / for a browser. There is no authentication. The last state\n"
        "of a process that dies is kept, with its names, also for `nmt report PID`.\n"
        "The view options choose the rows in /metrics: by default, the top 50 categories.\n",
    .examples = "nmt serve\n"
                "nmt serve --listen 9100 --view library --top 10\n"
                "sudo nmt serve --keep 1G --keep-dir /var/lib/nmt\n"
                "go tool pprof 'http://127.0.0.1:" DEFAULT_PORT "/debug/pprof/heap?pid=4242'\n",
    .options = {serve_options, cli_view_options, cli_symbol_options},
    .run = serve,
};
