/* The notes of a loaded module, read in place. */
#ifndef NMT_OS_LINUX_ELF_NOTE_H
#define NMT_OS_LINUX_ELF_NOTE_H

#include "os/linux/dynamic.h"

/* The value of the first note that has this owner and type, and is mapped; or NULL. The owner's
 * name has three letters. */
const void *nmt_elf_note_find(uintptr_t bias, struct nmt_program_headers segments,
                              const char owner[static 4], uint32_t type, uint32_t *value_bytes);

#endif
