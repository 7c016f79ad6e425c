/* What relocation patching must know about a CPU: imports that the loader has not bound yet. */
#ifndef NMT_PRELOAD_LAZY_BINDING_H
#define NMT_PRELOAD_LAZY_BINDING_H

#include "os/linux/dynamic.h"

/* Whether the import's slot may still lead to the loader. */
bool nmt_may_be_unbound(const struct nmt_dynamic *module, struct nmt_import import);

/* What the module's own lookup of name finds, which depends on how it was opened; NULL if the
 * module gives no way to ask. Takes the loader's lock, and clears a pending dlerror(). */
void *nmt_look_up_from(const struct nmt_dynamic *module, const char *name);

#endif
