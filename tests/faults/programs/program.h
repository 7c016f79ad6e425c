/* What the programs share. Most take the names of steps as arguments, and perform them in turn. */
#ifndef NMT_TESTS_FAULTS_PROGRAM_H
#define NMT_TESTS_FAULTS_PROGRAM_H

#include "../../cases/case.h"

#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* For what a system may lack. In the untracked run, this status skips the test. */
#define REQUIRE(condition) ((condition) ? (void)0 : (perror(#condition), _exit(77)))

struct step {
    const char *name;
    void (*perform)(void);
};

/* The N of a step that is given as NAME=N. */
static unsigned long amount;

static inline void perform_one(const struct step *steps, size_t count, const char *word)
{
    size_t length = strcspn(word, "="), i = 0;
    for (; strlen(steps[i].name) != length || strncmp(steps[i].name, word, length) != 0; i++)
        CHECK(i + 1 < count);
    amount = word[length] == '=' ? strtoul(word + length + 1, NULL, 10) : 0;
    steps[i].perform();
}

static inline int perform(const struct step *steps, size_t count, int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        perform_one(steps, count, argv[i]);
    return 0;
}

/* Yama lets only ancestors read a process's memory, and nmt is none. A child must ask again. */
static inline void allow_tracing(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
}

/* Prints a line without stdio, which would allocate. */
static inline void say(long number)
{
    char line[24];
    int length = snprintf(line, sizeof line, "%ld\n", number);
    CHECK(write(STDOUT_FILENO, line, (size_t)length) == length);
}

/* Goes on when the test sends a byte, or closes the pipe. */
static inline void wait_for_byte(void)
{
    char byte;
    CHECK(read(STDIN_FILENO, &byte, 1) >= 0);
}

static inline void wait_for_test(void)
{
    allow_tracing();
    say(getpid());
    wait_for_byte();
}

/* For a child: lives until the test closes the pipe, and leaves the bytes in it to its parent. */
static inline _Noreturn void stay(void)
{
    allow_tracing();
    say(getpid());
    CHECK(poll(&(struct pollfd){.fd = STDIN_FILENO}, 1, -1) == 1);
    _exit(0);
}

static inline pid_t checked_fork(void)
{
    pid_t child = fork();
    CHECK(child >= 0);
    return child;
}

static inline pthread_t start_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, function, argument) == 0);
    return thread;
}

/* Holds 70,000 bytes. */
static SITE __attribute__((unused)) void keep(void)
{
    leak(70000);
}

/* Allocates 32 bytes, and holds none. */
static SITE __attribute__((unused)) void churn(void)
{
    void *block = malloc(32);
    CHECK(block);
    KEEP(block);
    free(block);
}

/* Calls leaf from a different stack for each value of bits. The lowest bit is the outermost. */
static SITE __attribute__((unused)) void by_path(unsigned long bits, int depth, void (*leaf)(void))
{
    /* The assembly comments keep the compiler from merging the two calls. */
    if (depth == 0) {
        leaf();
        KEEP(0);
    } else if (bits & 1) {
        __asm__ volatile("/* before 1 */");
        by_path(bits >> 1, depth - 1, leaf);
        __asm__ volatile("/* after 1 */");
    } else {
        __asm__ volatile("/* before 0 */");
        by_path(bits >> 1, depth - 1, leaf);
        __asm__ volatile("/* after 0 */");
    }
}

static inline void by_many_paths(unsigned long count, void (*leaf)(void))
{
    for (unsigned long bits = 0; bits < count; bits++)
        by_path(bits, 24, leaf);
}

static inline void churn_everywhere(void)
{
    by_many_paths(amount, churn);
}

#endif
