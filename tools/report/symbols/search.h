/* The places where a module's file, or its debug file, may be. Whoever is offered one checks it. */
#ifndef NMT_REPORT_SYMBOLS_SEARCH_H
#define NMT_REPORT_SYMBOLS_SEARCH_H

#include "report/collections.h"

#include <limits.h>
#include <sys/types.h>

typedef struct Elf Elf; /* NOLINT(readability-identifier-naming): libelf's */

#define NMT_BUILD_ID_BYTES 32 /* longer ones are compared by this much */

struct nmt_file_identity {
    const char *path;
    char build_id[2 * NMT_BUILD_ID_BYTES + 1]; /* hexadecimal, or "" */
    uint64_t file_bytes, modified_unix_ns;     /* these stand in for a missing build id */
};

bool nmt_is_same_build(const struct nmt_file_identity *a, const struct nmt_file_identity *b);

/* A process that has the file loaded, perhaps in another mount namespace; and where. */
struct nmt_loader {
    pid_t pid; /* or 0 */
    uint64_t address;
    const char *held_path; /* to a file that it had, or NULL */
    const char *held_root; /* to the root folder that it had, or NULL */
};

/* A path to the process's root folder, or "" if there is none. */
const char *nmt_loader_root(struct nmt_loader loader, char path[PATH_MAX]);

/* The program may set these before it names anything. */
extern struct nmt_search_settings {
    NMT_ARRAY(const char *) debug_folders;
    const char *sysroot; /* or NULL */
    bool asks_servers;   /* those in DEBUGINFOD_URLS */
} nmt_search_settings;

struct nmt_search {
    const struct nmt_file_identity *identity;
    struct nmt_loader loader;
    /* Takes the descriptor of a regular file. name is NULL for a mere guess, and otherwise the path
     * under which the wanted file was to be expected. Returns whether the search is over. */
    bool (*offer)(struct nmt_search *search, int fd, const char *name);
};

void nmt_search_binary(struct nmt_search *search);
/* link is the name in the binary's .gnu_debuglink, or NULL. False if no offer has ended it. */
bool nmt_search_debug_file(struct nmt_search *search, const char *link);

void nmt_build_id_text(char text[2 * NMT_BUILD_ID_BYTES + 1], const uint8_t *id, size_t bytes);
/* "" if the file has none. */
void nmt_build_id_of(Elf *elf, char text[2 * NMT_BUILD_ID_BYTES + 1]);

#endif
