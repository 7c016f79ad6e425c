/* The modules that another process has loaded, and their symbols, through libdw. */
#ifndef NMT_CLI_ATTACH_IMAGE_H
#define NMT_CLI_ATTACH_IMAGE_H

#include <elfutils/libdwfl.h>
#include <stdbool.h>

enum module_role {
    MODULE_UNKNOWN,
    MODULE_PROGRAM,
    MODULE_LIBC,
    MODULE_LOADER,
    MODULE_ALLOCATOR, /* a shared library other than libc that defines malloc */
    MODULE_NMT,
};

struct image {
    pid_t tid;
    Dwfl *dwfl;                       /* ready to unwind threads that we have stopped */
    Dwfl_Module *libc, *loader, *nmt; /* NULL if not loaded; musl is its own loader */
    Dwfl_Module *threads; /* libpthread before glibc 2.34, if it is loaded; otherwise libc */
    Dwfl_Module *executable;
    bool has_split_libc; /* before glibc 2.34 */
    bool executable_defines_malloc;
    bool is_musl;
    uint64_t debug_address; /* of the loader's struct r_debug */
};

struct image_symbol {
    uint64_t address, bytes; /* 0 if there is none */
};

/* False if the process has ended or may not be read. Close the image in either case. */
bool image_open(struct image *image, pid_t tid);
/* The same, but its dwfl has no way to unwind yet. */
bool image_list(struct image *image, pid_t tid);
void image_close(struct image *image);

bool image_read(const struct image *image, uint64_t address, void *bytes, size_t size);

/* NULL if none holds the address. */
Dwfl_Module *image_module_at(const struct image *image, uint64_t address);
enum module_role image_role(Dwfl_Module *module);

/* A global symbol that module, which may be NULL, defines. */
struct image_symbol image_symbol(Dwfl_Module *module, const char *name);

/* Whether its glibc is 2.minor or later. */
bool image_has_glibc(const struct image *image, int minor);

/* The code that the loader chose for libc's indirect functions, such as memcpy(). Returns how many
 * of at most count it stored. */
size_t image_string_functions(const struct image *image, struct image_symbol *functions,
                              size_t count);

/* Executable bytes between the end of a code segment and the end of its page, or 0. */
uint64_t image_code_padding(const struct image *image, size_t bytes);

#endif
