#include "report/symbols/held.h"

#include "report/files.h"
#include "report/symbols/elf_files.h"

#include <stdio.h>
#include <unistd.h>

enum { MOST_HELD = 128 };
#define LEAST_HOLD_NS (5 * NMT_NS_PER_SECOND)

struct nmt_held_file {
    struct nmt_file_identity identity; /* owns its path */
    int fd;                            /* -1 if the file was not found */
    char fd_path[sizeof "/proc/self/fd/2147483647"];
    int64_t seen_ns;
};

static struct nmt_held_file *find(struct nmt_held_files *held,
                                  const struct nmt_file_identity *identity)
{
    NMT_EACH (file, held->files) {
        if (nmt_is_same_build(&file->identity, identity))
            return file;
    }
    return NULL;
}

static void release(struct nmt_held_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    free((char *)file->identity.path);
}

/* Files that are in use stay, or a program with many libraries would push out its own executable.
 */
static bool make_room(struct nmt_held_files *held, int64_t now_ns)
{
    for (size_t i = 0; held->files.count == MOST_HELD && i < MOST_HELD; i++) {
        if (now_ns - held->files.at[i].seen_ns > LEAST_HOLD_NS) {
            release(&held->files.at[i]);
            held->files.at[i] = held->files.at[--held->files.count];
        }
    }
    return held->files.count < MOST_HELD;
}

void nmt_held_files_add(struct nmt_held_files *held, const struct nmt_file_identity *identity,
                        struct nmt_loader loader)
{
    const int64_t now_ns = nmt_clock_ns(CLOCK_MONOTONIC);
    struct nmt_held_file *known = find(held, identity), file = {*identity, .seen_ns = now_ns};
    if (known != NULL)
        known->seen_ns = now_ns;
    if (known != NULL || !make_room(held, now_ns))
        return;
    file.identity.path = strdup(identity->path);
    file.fd = nmt_elf_files_find_binary(identity, loader);
    snprintf(file.fd_path, sizeof file.fd_path, "/proc/self/fd/%d", file.fd);
    if (file.identity.path == NULL || !nmt_array_push(&held->files, file))
        release(&file);
}

const char *nmt_held_files_path(struct nmt_held_files *held,
                                const struct nmt_file_identity *identity)
{
    const struct nmt_held_file *file = find(held, identity);
    return file != NULL && file->fd >= 0 ? file->fd_path : NULL;
}

void nmt_held_files_free(struct nmt_held_files *held)
{
    NMT_EACH (file, held->files)
        release(file);
    free(held->files.at);
    *held = (struct nmt_held_files){0};
}
