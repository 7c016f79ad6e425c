#include "../lazy_binding.h"

const bool nmt_knows_lazy_binding = false;

bool nmt_may_be_unbound(const struct nmt_dynamic *module, struct nmt_import import)
{
    (void)module, (void)import;
    return false;
}

void *nmt_look_up_from(const struct nmt_dynamic *module, const char *name)
{
    (void)module, (void)name;
    return NULL;
}
