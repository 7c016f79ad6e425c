/* Whether the loader can preload the shim into a program. The shim asks before an exec, and
 * `nmt run` before it launches. All of this has the guarantees of os.h. */
#ifndef NMT_PRELOAD_PROGRAM_H
#define NMT_PRELOAD_PROGRAM_H

#include "base/digits.h"
#include "os/linux/libc.h"

#include <limits.h>
#include <stdbool.h>
#include <string.h>

enum nmt_program_kind {
    NMT_PROGRAM_PRELOADABLE, /* or unknown */
    NMT_PROGRAM_STATIC,      /* it ignores LD_PRELOAD, and passes it on to its children */
    /* With the shim in LD_PRELOAD, these would print an error or not start. */
    NMT_PROGRAM_PRIVILEGED,
    NMT_PROGRAM_OTHER_CPU,
    NMT_PROGRAM_OTHER_LIBC,
};

struct nmt_program {
    enum nmt_program_kind kind;
    enum nmt_libc libc; /* of one that is preloadable; our own if that is not known */
    bool may_exist;
    char interpreter[256]; /* if it is a script, the program that kind speaks of; otherwise "" */
};

/* The shim needs glibc 2.N or later. It knows its own N, and `nmt` reads that from its file. */
int nmt_shim_glibc_minor(void);

/* Where musl's shim lies, from the folder of glibc's. They have the same name. */
#define NMT_MUSL_FOLDER "nmt/musl/"

/* folder and path are as for openat(). */
void nmt_program_inspect(int folder, const char *path, struct nmt_program *program);

/* The path that execvp() would run for name. It may lie in room. */
const char *nmt_program_find(const char *name, char room[PATH_MAX]);

#define NMT_DESCRIPTOR_PATH_BYTES (sizeof "/proc/self/fd/" + sizeof(struct nmt_digits))

/* The path of one of our descriptors. Returns room. */
const char *nmt_descriptor_path(long file, char room[NMT_DESCRIPTOR_PATH_BYTES]);

/* As strcspn(). That, like memmem(), may read a stack canary, which lies in thread-local storage.
 */
static inline size_t nmt_word_length(const char *text, const char *separators)
{
    size_t length = 0;
    while (strchr(separators, text[length]) == NULL)
        length++;
    return length;
}

#endif
