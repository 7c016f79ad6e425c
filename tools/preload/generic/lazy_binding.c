/* No import counts as lazy here, so those stay unpatched. Under musl there are none. */
#include "../lazy_binding.h"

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
