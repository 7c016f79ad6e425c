/* What a copy of the tracker shows to the others. */
#include "api/library/linux/copy.h"

#include "entry_list.h"

#include <stddef.h>

/* The build gives each entry this second name, which nothing can interpose. */
#define DECLARE(name) NMT_HIDDEN nmt_any_function name##_own;
NMT_ENTRY_LIST(DECLARE)

#define ENTRY(name) {#name, name##_own},
const struct nmt_entry nmt_own_entries[] = {NMT_ENTRY_LIST(ENTRY){NULL, NULL}};

#define TEXT_OF_(number) #number
#define TEXT_OF(number)  TEXT_OF_(number)

/* clang-format off */
__asm__(".pushsection .note.nmt, \"a\", %note\n"
        ".balign 4\n"
        ".long 4, 4, " TEXT_OF(NMT_COPY_NOTE_TYPE) "\n" /* after the sizes of owner and value */
        ".asciz \"" NMT_COPY_NOTE_OWNER "\"\n"
        ".long nmt_this_copy - .\n"
        ".popsection");
/* clang-format on */
