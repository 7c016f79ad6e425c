/* A DLL that has libnmt.a inside. */
#include "os/os.h"

#include <nmt/nmt.h>

__declspec(dllexport) const char *module_name_at(uintptr_t address);

const char *module_name_at(uintptr_t address)
{
    struct nmt_os_module module;
    nmt_free(nmt_malloc(NMT_ALL, 1));
    return nmt_os_find_module(address, &module) ? module.name : "";
}
