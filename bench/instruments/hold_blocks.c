/* hold-blocks SHAPE COUNT: holds COUNT small blocks, loses one in a thousand more, and waits to
 * be killed. With LeakSanitizer it prints the milliseconds of one check, and its result, instead.
 *
 *   array     one block points to all others, in order of address
 *   list      each points to the next by address
 *   tree      a binary tree, whose nodes lie at random
 *   shuffled  a list, whose nodes lie at random */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

int __lsan_do_recoverable_leak_check(void) __attribute__((weak));

struct node {
    struct node *left, *right;
    size_t value;
};

static void *volatile root, *volatile last_lost;

static struct node *make_node(size_t value)
{
    struct node *node = malloc(sizeof *node);
    if (node == NULL)
        exit(EXIT_FAILURE);
    *node = (struct node){.value = value};
    return node;
}

static void shuffle(struct node **nodes, size_t count)
{
    uint64_t state = 1;
    for (size_t i = count; i > 1; i--) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        struct node **other = &nodes[(state >> 32) * i >> 32], *node = *other;
        *other = nodes[i - 1];
        nodes[i - 1] = node;
    }
}

static void build(const char *shape, size_t count)
{
    const size_t bytes = count * sizeof(struct node *);
    struct node **nodes =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (nodes == MAP_FAILED)
        exit(EXIT_FAILURE);
    for (size_t i = 0; i < count; i++) {
        if (i % 1000 == 0)
            last_lost = make_node(0);
        nodes[i] = make_node(i % 100);
    }
    last_lost = NULL;
    if (strcmp(shape, "tree") == 0 || strcmp(shape, "shuffled") == 0)
        shuffle(nodes, count);
    root = nodes[0];
    if (strcmp(shape, "array") == 0) {
        root = memcpy(malloc(bytes), nodes, bytes);
    } else if (strcmp(shape, "tree") == 0) {
        for (size_t i = 1; i < count; i++)
            *(i % 2 == 1 ? &nodes[(i - 1) / 2]->left : &nodes[(i - 1) / 2]->right) = nodes[i];
    } else {
        for (size_t i = 1; i < count; i++)
            nodes[i - 1]->left = nodes[i];
    }
    munmap(nodes, bytes);
}

static double now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return EXIT_FAILURE;
    build(argv[1], strtoul(argv[2], NULL, 10));
    if (__lsan_do_recoverable_leak_check != NULL) {
        const double start_ms = now_ms();
        const int has_found = __lsan_do_recoverable_leak_check();
        printf("%f %d\n", now_ms() - start_ms, has_found);
        return EXIT_SUCCESS;
    }
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    puts("ready");
    fflush(stdout);
    return pause();
}
