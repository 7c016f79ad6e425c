#include "../binding.h"

/* None of glibc's calls another through an import. */
void *nmt_malloc_function_bind(const char *name)
{
    return nmt_binding_add(name, true);
}
