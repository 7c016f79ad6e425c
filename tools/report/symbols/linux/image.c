#include "report/symbols/image.h"

#include "report/symbols/call_sites.h"
#include "report/symbols/debug_info.h"
#include "report/symbols/symbol_tables.h"

struct nmt_image {
    struct nmt_elf_files files;
    struct nmt_debug_info debug_info;
    struct nmt_code_file *code; /* opened on first use */
};

struct nmt_image *nmt_image_open(const struct nmt_file_identity *identity, struct nmt_loader loader)
{
    struct nmt_image *image = malloc(sizeof *image);
    if (image != NULL)
        *image = (struct nmt_image){nmt_elf_files_open(identity, loader),
                                    .debug_info = {&image->files, .path = identity->path}};
    return image;
}

void nmt_image_close(struct nmt_image *image)
{
    if (image == NULL)
        return;
    nmt_debug_info_free(&image->debug_info);
    if (image->code != NULL)
        nmt_call_decoder->close(image->code);
    nmt_elf_files_close(&image->files);
    free(image);
}

struct nmt_image_facts nmt_image_facts(const struct nmt_image *image)
{
    const struct nmt_elf_files *files = &image->files;
    struct nmt_image_facts facts = {
        .is_open = files->binary != NULL || files->debug != NULL,
        .changed = files->changed,
        .note = files->note,
        .server_note = files->server_note[0] != '\0' ? files->server_note : NULL,
    };
    elf_rawfile(files->binary, &facts.binary_bytes);
    elf_rawfile(files->debug, &facts.debug_bytes);
    return facts;
}

void nmt_image_find(struct nmt_image *image, struct nmt_place *places, size_t count,
                    struct nmt_findings *findings)
{
    nmt_elf_find_symbols(&image->files, places, count);
    nmt_debug_info_find(&image->debug_info, places, count, findings);
}

struct nmt_code_file *nmt_image_code(struct nmt_image *image)
{
    if (image->code == NULL && image->files.binary != NULL)
        image->code = nmt_call_decoder->open(image->files.binary);
    return image->code;
}
