/* Loses blocks in the ways that programs do. */
#include "program.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

struct node {
    struct node *left, *right;
    char *text;
};

static void *volatile sink;
static struct node *volatile cache;

static struct node *make_node(void)
{
    return calloc(1, sizeof(struct node));
}

static void lose(void *block)
{
    sink = block;
    sink = NULL;
}

SCENE plain(void)
{
    for (int i = 0; i < 1000; i++)
        lose(calloc(1, 100));
}

static struct node *grow_tree(int depth) // NOLINT(misc-no-recursion)
{
    struct node *node = make_node();
    node->left = depth > 1 ? grow_tree(depth - 1) : NULL;
    node->right = depth > 1 ? grow_tree(depth - 1) : NULL;
    return node;
}

SCENE tree(void)
{
    lose(grow_tree(10));
}

/* The block that hangs from a ring lies before it, and must not be taken for the leader. */
SCENE rings(void)
{
    for (int i = 0; i < 7; i++) {
        char *text = calloc(1, 1000);
        struct node *first = make_node(), *last = first;
        for (int j = 1; j < 5; j++)
            last = last->left = make_node();
        last->left = first;
        last->text = text;
    }
}

/* Its pointer is still there, in free memory. */
SCENE freed_owner(void)
{
    struct node *owners[20];
    for (int i = 0; i < 20; i++) {
        owners[i] = make_node();
        owners[i]->text = calloc(1, 333);
    }
    for (int i = 0; i < 20; i++)
        free(owners[i]);
}

/* malloc's pointer to the rest of its heap points into the last word of such a block. */
SCENE last_in_heap(void)
{
    lose(calloc(1, 5000));
}

/* strcmp() leaves mixtures of pointers in the vector registers, which may point anywhere near libc.
 * So the largest block is kept away from there. */
SCENE sizes(void)
{
    REQUIRE(mmap(NULL, 64 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    lose(malloc(0)); // NOLINT(clang-analyzer-optin.portability.UnixAPI)
    lose(calloc(1, 1));
    lose(calloc(1, 4096));
    lose(calloc(1, 1 << 20));
    lose(aligned_alloc(4096, 8192));
}

static __attribute__((noinline)) void *lose_in_deep_frame(void *unused)
{
    void *volatile frame[8192];
    frame[0] = calloc(1, 777);
    return frame[0] == NULL ? NULL : unused;
}

SCENE old_frame(void)
{
    lose_in_deep_frame(NULL);
}

static void *lose_and_end(void *unused)
{
    static __thread void *volatile own;
    void *volatile local = calloc(1, 555);
    own = calloc(1, 111);
    return local == own ? NULL : unused;
}

SCENE ended_thread(void)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, lose_and_end, NULL) == 0);
    pthread_join(thread, NULL);
}

static __attribute__((noinline)) char *make_value(void)
{
    return calloc(1, 500);
}

SCENE fill_cache(void)
{
    for (int i = 0; i < 4000; i++) {
        struct node *entry = make_node();
        *entry = (struct node){cache, NULL, make_value()};
        cache = entry;
    }
}

/* These are for a process that nmt attaches to after the first. */

SCENE old_owner(void)
{
    cache = make_node();
}

SCENE adopt(void)
{
    cache->text = calloc(1, 222);
}

SCENE freed_large_owner(void)
{
    char **owner = calloc(1, 3000); /* too large for the thread's cache */
    owner[100] = calloc(1, 444);
    free(owner);
}

SCENE child(void)
{
    const pid_t pid = fork();
    if (pid == 0) {
        lose(calloc(1, 4321));
        _exit(0);
    }
    REQUIRE(waitpid(pid, NULL, 0) == pid);
}

SCENE killed_child(void)
{
    const pid_t pid = fork();
    if (pid == 0) {
        lose(calloc(1, 1));
        raise(SIGKILL);
    }
    REQUIRE(waitpid(pid, NULL, 0) == pid);
}

/* As one that uses what a destructor has freed. A new handler shows that the exit now waits. */
static void *crash_during_exit(void *unused)
{
    for (struct sigaction action = {0}; action.sa_handler == SIG_DFL; usleep(100))
        sigaction(SIGSEGV, NULL, &action);
    REQUIRE(write(STDOUT_FILENO, "crashing\n", 9) == 9);
    *(volatile char *)sink = 1;
    return unused;
}

SCENE straggler(void)
{
    REQUIRE(pthread_create(&(pthread_t){0}, NULL, crash_during_exit, NULL) == 0);
}

static __attribute__((noinline)) void exit_with(void *held)
{
    void *volatile local = held;
    exit(local != NULL ? 3 : 0);
}

SCENE exit_in_call(void)
{
    exit_with(calloc(1, 999));
}

SCENE crash(void)
{
    raise(SIGKILL);
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        {"plain", plain},
        {"tree", tree},
        {"rings", rings},
        {"freed-owner", freed_owner},
        {"sizes", sizes},
        {"last-in-heap", last_in_heap},
        {"old-frame", old_frame},
        {"ended-thread", ended_thread},
        {"cache", fill_cache},
        {"child", child},
        {"killed-child", killed_child},
        {"straggler", straggler},
        {"exit", exit_in_call},
        {"crash", crash},
        {"old-owner", old_owner},
        {"adopt", adopt},
        {"freed-large-owner", freed_large_owner},
        {0},
    };
    (void)argc;
    announce();
    for (char line[256], *names[2] = {line}; scanf("%255s", line) == 1; announce())
        play(scenes, names);
    /* The commonest test of all: main() returns with its pointer still in its frame. */
    void *volatile local = argv[1] != NULL ? calloc(1, (size_t)atoi(argv[1])) : NULL; // NOLINT
    return local == argv; // NOLINT(clang-analyzer-unix.Malloc)
}
