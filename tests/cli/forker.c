/* Builds a tree of processes from its arguments, which it obeys one after another:
 *
 *   a N, b N     allocate N bytes, from one of two stacks       free I   free the Ith of those
 * blocks map N        map and touch private pages                    unmap    the last of those
 *   reserve N    reserve addresses                              commit I N   the Ith N bytes of
 * them anon N       map and touch shared pages                     file PATH    likewise, of a file
 *   scope PATH   allocate in a category from now on             open NAME    or a short-lived one
 *   [ ... ]      a child does what is inside, and we wait until it has
 *   title TEXT   exit   exec (of this program, with the rest of the brackets)
 *
 * Then the first prints its PID, and all wait for the end of their input. SIGUSR1 makes one leak.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PIPE_ACROSS_EXEC = 99 };

static void *volatile blocks[4096], *volatile leaked;
static size_t block_count, mapped_bytes;
static char *mapped, *reserved;
static int done_pipe;

static __attribute__((noinline)) void take_a(size_t bytes)
{
    blocks[block_count++] = memset(malloc(bytes), 'a', bytes);
}

static __attribute__((noinline)) void take_b(size_t bytes)
{
    blocks[block_count++] = memset(malloc(bytes), 'b', bytes);
}

static __attribute__((noinline)) void leak_a_little(int signal)
{
    leaked = malloc(1000); // NOLINT(bugprone-signal-handler): the process only waits
    (void)!write(STDOUT_FILENO, "\n", signal != 0);
}

static __attribute__((noinline)) void map_pages(size_t bytes, int flags, int fd)
{
    mapped = mmap(NULL, mapped_bytes = bytes, PROT_READ | PROT_WRITE, flags, fd, 0);
    memset(mapped, 1, bytes);
}

static void map_file(const char *path)
{
    struct stat status;
    const int fd = open(path, O_RDWR);
    if (fstat(fd, &status) != 0)
        abort();
    map_pages((size_t)status.st_size, MAP_SHARED, fd);
}

/* The shim exports the API. */
static void enter_category(const char *name, bool is_short_lived)
{
    static unsigned scope;
    unsigned (*get)(const char *) = dlsym(RTLD_DEFAULT, "nmt_category_get");
    unsigned (*open_in)(unsigned, const char *) = dlsym(RTLD_DEFAULT, "nmt_category_open");
    unsigned (*swap)(unsigned) = dlsym(RTLD_DEFAULT, "nmt_scope_swap");
    swap(scope = is_short_lived ? open_in(scope, name) : get(name));
}

static char **after_group(char **word)
{
    for (int depth = 1; depth > 0; word++)
        depth += (strcmp(*word, "[") == 0) - (strcmp(*word, "]") == 0);
    return word;
}

/* Returns where to go on. */
static char **start_child(char **word)
{
    int ends[2];
    if (pipe(ends) != 0)
        abort();
    const bool is_child = fork() == 0;
    close(ends[!is_child]);
    if (is_child) {
        close(done_pipe);
        done_pipe = ends[1];
        return word;
    }
    (void)!read(ends[0], &(char){0}, 1);
    close(ends[0]);
    return after_group(word);
}

static size_t number(char ***word)
{
    return strtoul(*(*word)++, NULL, 0);
}

int main(int argc, char **argv)
{
    char **words = calloc((size_t)argc + 1, sizeof *words);
    const size_t title_bytes = (size_t)(strchr(argv[argc - 1], '\0') - argv[0]);
    for (int i = 0; i < argc; i++)
        words[i] = strdup(argv[i]);
    done_pipe = fcntl(PIPE_ACROSS_EXEC, F_GETFD) >= 0 ? PIPE_ACROSS_EXEC : -1;
    signal(SIGUSR1, leak_a_little);
    for (char **word = words + 1; *word != NULL && strcmp(*word, "]") != 0;) {
        const char *verb = *word++;
        if (strcmp(verb, "a") == 0) {
            take_a(number(&word));
        } else if (strcmp(verb, "b") == 0) {
            take_b(number(&word));
        } else if (strcmp(verb, "free") == 0) {
            free(blocks[number(&word)]);
        } else if (strcmp(verb, "map") == 0 || strcmp(verb, "anon") == 0) {
            map_pages(number(&word), MAP_ANONYMOUS | (*verb == 'm' ? MAP_PRIVATE : MAP_SHARED), -1);
        } else if (strcmp(verb, "unmap") == 0) {
            munmap(mapped, mapped_bytes);
        } else if (strcmp(verb, "reserve") == 0) {
            reserved = mmap(NULL, number(&word), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        } else if (strcmp(verb, "commit") == 0) {
            const size_t index = number(&word), bytes = number(&word);
            mprotect(reserved + index * bytes, bytes, PROT_READ | PROT_WRITE);
        } else if (strcmp(verb, "file") == 0) {
            map_file(*word++);
        } else if (strcmp(verb, "scope") == 0 || strcmp(verb, "open") == 0) {
            enter_category(*word++, *verb == 'o');
        } else if (strcmp(verb, "title") == 0) {
            strncpy(argv[0], *word++, title_bytes);
        } else if (strcmp(verb, "[") == 0) {
            word = start_child(word);
        } else if (strcmp(verb, "exit") == 0) {
            exit(0);
        } else if (strcmp(verb, "exec") == 0) {
            dup2(done_pipe, PIPE_ACROSS_EXEC);
            if (done_pipe != PIPE_ACROSS_EXEC)
                close(done_pipe);
            after_group(word)[-1] = NULL;
            word[-1] = words[0];
            execv(words[0], word - 1);
        }
    }
    if (done_pipe < 0)
        dprintf(STDOUT_FILENO, "%d\n", getpid());
    close(done_pipe);
    while (read(STDIN_FILENO, &(char){0}, 1) != 0) {
    }
    _exit(0);
}
