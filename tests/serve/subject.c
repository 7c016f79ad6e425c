/* Does what its arguments say, one after another. At "wait" it prints a line, and goes on when the
 * test sends a byte. */
#include <nmt/nmt.h>

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB      ((size_t)1 << 20)
#define NOINLINE __attribute__((noinline))

static char **words; /* from the one at hand */
static char *program;
static void *volatile kept;

static NOINLINE void fill_cache(void)
{
    kept = memset(nmt_malloc(nmt_category_get("cache"), 8 * MIB), 1, 8 * MIB);
}

static NOINLINE void fill_queue(void)
{
    kept = nmt_malloc(nmt_category_get("queue"), 64 * MIB);
}

static void churn_in(nmt_category category, size_t bytes)
{
    nmt_free(nmt_malloc(category, bytes));
}

static nmt_category query;

static void open_query(void)
{
    query = nmt_category_open(nmt_category_get("db"), "query");
    churn_in(query, MIB);
    kept = nmt_malloc(query, MIB);
}

static void close_query(void)
{
    nmt_free(kept);
    nmt_category_close(query);
}

/* The two paths differ only in the middle, which a label leaves out. */
static void fill_namesakes(void)
{
    for (const char *mark = "ab"; *mark != '\0'; mark++) {
        char path[NMT_MAX_PATH_BYTES] = "";
        memset(path, 'x', 240);
        path[80] = *mark;
        kept = nmt_malloc(nmt_category_get(path), 32 * MIB);
    }
}

static sem_t may_go_on, has_acted;

static void *work(void *unused)
{
    pthread_setname_np(pthread_self(), "worker");
    churn_in(NMT_ALL, 4 * MIB);
    sem_post(&has_acted);
    sem_wait(&may_go_on);
    pthread_setname_np(pthread_self(), "idle");
    sem_post(&has_acted);
    sem_wait(&may_go_on);
    return unused;
}

static pthread_t workers[2];

static void start_workers(void)
{
    sem_init(&may_go_on, 0, 0);
    sem_init(&has_acted, 0, 0);
    for (int i = 0; i < 2; i++) {
        pthread_create(&workers[i], NULL, work, NULL);
        sem_wait(&has_acted);
    }
}

static void rename_worker(void)
{
    sem_post(&may_go_on);
    sem_wait(&has_acted);
}

static void end_workers(void)
{
    for (int i = 0; i < 3; i++)
        sem_post(&may_go_on);
    for (int i = 0; i < 2; i++)
        pthread_join(workers[i], NULL);
}

/* As a server does, over its first argument. */
static void set_title(void)
{
    snprintf(program, strlen(program) + 1, "%s", getenv("TITLE"));
}

static void wait_for_test(void)
{
    char line[16];
    int length = snprintf(line, sizeof line, "%d\n", getpid());
    if (write(STDOUT_FILENO, line, (size_t)length) != length || read(STDIN_FILENO, line, 1) != 1)
        exit(EXIT_SUCCESS);
}

static void make_child(void)
{
    if (fork() != 0)
        return;
    fill_queue();
    wait_for_test();
    exit(EXIT_SUCCESS);
}

/* Until it allocates, it has only its parent's tables. */
static void make_idle_child(void)
{
    if (fork() != 0) {
        wait(NULL);
        _exit(EXIT_SUCCESS);
    }
}

static void replace_self(void)
{
    *words = program;
    execv(program, words);
}

static void die(void)
{
    raise(SIGKILL);
}

static void release(void)
{
    nmt_free(kept);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*perform)(void);
    } actions[] = {
        {"cache", fill_cache},     {"queue", fill_queue},         {"open", open_query},
        {"close", close_query},    {"namesakes", fill_namesakes}, {"workers", start_workers},
        {"rename", rename_worker}, {"join", end_workers},         {"title", set_title},
        {"wait", wait_for_test},   {"exec", replace_self},        {"die", die},
        {"free", release},         {"fork", make_child},          {"idle", make_idle_child},
    };
    program = argv[0];
    for (words = argv + 1; words < argv + argc; words++) {
        for (size_t i = 0; i < sizeof actions / sizeof *actions; i++) {
            if (strcmp(*words, actions[i].name) == 0)
                actions[i].perform();
        }
    }
    return EXIT_SUCCESS;
}
