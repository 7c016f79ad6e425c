/* What the programs of this folder share. Each plays the scenes that it is asked for by name. */
#ifndef LEAKS_PROGRAM_H
#define LEAKS_PROGRAM_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SCENE static __attribute__((noinline, noclone)) void
#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0                                                                         \
                 : (fprintf(stderr, "line %d: %s: %m\n", __LINE__, #condition), _exit(99)))

struct scene {
    const char *name;
    void (*play)(void);
};

/* So that no stale pointer stands in for the one that a scene is about. One in an argument register
 * would be put on the stack by the next variadic function, so a call overwrites those. */
static __attribute__((noinline)) void wipe_stack(void)
{
    char below[16 << 10];
    syscall(SYS_getpid, 0L, 0L, 0L, 0L, 0L, 0L, 0L);
    explicit_bzero(below, sizeof below);
}

static inline void play(const struct scene *scenes, char **names)
{
    for (; *names != NULL; names++) {
        const struct scene *scene = scenes;
        while (scene->name != NULL && strcmp(scene->name, *names) != 0)
            scene++;
        REQUIRE(scene->name != NULL);
        scene->play();
        wipe_stack();
    }
}

static inline void announce(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* nmt is no ancestor, which Yama would ask */
    static char line[16]; /* dprintf() would leave pointers to its freed buffer on the stack */
    REQUIRE(write(STDOUT_FILENO, line, (size_t)snprintf(line, sizeof line, "%d\n", getpid())) > 0);
}

static inline void await_end_of_input(void)
{
    for (char byte; read(STDIN_FILENO, &byte, 1) > 0;)
        continue;
}

#endif
