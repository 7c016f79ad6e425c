/* A module's file and its debug files: ELF on Linux, and PE on Windows. */
#ifndef NMT_REPORT_SYMBOLS_IMAGE_H
#define NMT_REPORT_SYMBOLS_IMAGE_H

#include "report/symbols/places.h"
#include "report/symbols/search.h"

struct nmt_image;

struct nmt_image_facts {
    bool is_open; /* a file of the wanted build was found */
    bool changed; /* another build has taken its place */
    /* Sentences for the report, or NULL: on a debug file that was of no use, and on the servers. */
    const char *note, *server_note;
    size_t binary_bytes, debug_bytes;
};

/* NULL if there is no memory. identity must outlive the image. */
struct nmt_image *nmt_image_open(const struct nmt_file_identity *identity,
                                 struct nmt_loader loader);
/* image may be NULL. */
void nmt_image_close(struct nmt_image *image);

struct nmt_image_facts nmt_image_facts(const struct nmt_image *image);

/* Gives each place its symbol and its frames, as far as the files tell. */
void nmt_image_find(struct nmt_image *image, struct nmt_place *places, size_t count,
                    struct nmt_findings *findings);

/* Its machine code, for nmt_call_decoder; or NULL. */
struct nmt_code_file *nmt_image_code(struct nmt_image *image);

/* Whether a function of this bare name is one through which an embedded allocator gives out
 * blocks. */
bool nmt_is_allocator_entry(const char *function);

#endif
