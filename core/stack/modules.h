/* Gives each module a range of 32-bit codes that name its return addresses for good, and notices
 * when a module is unloaded, since its addresses may then come to mean other code. */
#ifndef NMT_STACK_MODULES_H
#define NMT_STACK_MODULES_H

#include "ledger/table.h"
#include "walker.h"

/* Records a module, filling in its first_code. Returns NULL if codes or room have run out. */
const struct nmt_module *nmt_module_add(const struct nmt_module *description, bool is_transient);

/* The frame_code of struct nmt_upcalls. */
uint32_t nmt_module_frame_code(uintptr_t address, const struct nmt_os_module *module);

/* Changes whenever the meaning of addresses has. */
uint32_t nmt_code_generation(void);
/* Makes every walker look at generated code afresh. */
void nmt_code_has_changed(void);

/* Whether the codes of a trail's innermost depth frames are current. If not, what was cached about
 * them is dropped, and the trail is stale. */
bool nmt_modules_confirm(const struct nmt_trail *trail, uint32_t depth);

/* Confirming costs time, which is saved if somebody sees the loader's calls of free() and promises
 * here to pass them all to nmt_modules_note_loader_free(). */
void nmt_modules_watch_loader(void);

extern NMT_HIDDEN struct nmt_watched_loader {
    _Atomic uintptr_t start, bytes;
} nmt_watched_loader;

void nmt_modules_note_loader_free(const void *block);

NMT_INLINE bool nmt_modules_are_watched(void)
{
    return nmt_load(&nmt_watched_loader.bytes) != 0;
}

void nmt_modules_start(void);

NMT_INLINE bool nmt_unloads_are_seen(void)
{
    return NMT_OS_TELLS_UNLOADS || nmt_modules_are_watched();
}

NMT_INLINE bool nmt_is_watched_loader(uintptr_t address)
{
    return address - nmt_load(&nmt_watched_loader.start) < nmt_load(&nmt_watched_loader.bytes);
}

#endif
