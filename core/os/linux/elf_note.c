#include "os/linux/elf_note.h"

#include "base/compiler.h"

#include <string.h>

enum { OWNER_BYTES = 4 };

static bool is_loaded(const Elf64_Phdr *part, struct nmt_program_headers segments)
{
    for (const Elf64_Phdr *segment = segments.first; segment != segments.end; segment++)
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_R) != 0 &&
            part->p_vaddr >= segment->p_vaddr &&
            part->p_vaddr + part->p_memsz <= segment->p_vaddr + segment->p_memsz)
            return true;
    return false;
}

const void *nmt_elf_note_find(uintptr_t bias, struct nmt_program_headers segments,
                              const char owner[static 4], uint32_t type, uint32_t *value_bytes)
{
    for (const Elf64_Phdr *segment = segments.first; segment != segments.end; segment++) {
        if (segment->p_type != PT_NOTE || !is_loaded(segment, segments))
            continue;
        const uint8_t *at = (const uint8_t *)(bias + segment->p_vaddr);
        const uint8_t *end = at + segment->p_memsz;
        size_t alignment = segment->p_align == 8 ? 8 : 4;
        while (end - at > (ptrdiff_t)sizeof(Elf64_Nhdr)) {
            const Elf64_Nhdr *note = (const Elf64_Nhdr *)at;
            const uint8_t *value = at + NMT_ROUND_UP(sizeof *note + note->n_namesz, alignment);
            at = value + NMT_ROUND_UP((size_t)note->n_descsz, alignment);
            if (at <= end && note->n_type == type && note->n_namesz == OWNER_BYTES &&
                memcmp(note + 1, owner, OWNER_BYTES) == 0) {
                *value_bytes = note->n_descsz;
                return value;
            }
        }
    }
    return NULL;
}
