#include "base/hash.h"
#include "os/windows/system.h"

enum { PAGE_BYTES = 4096, MOST_TRIES = 64 };

size_t nmt_os_page_bytes(void)
{
    return PAGE_BYTES;
}

/* Each copy of nmt begins elsewhere, and steps over what it finds taken. */
void *nmt_os_reserve(size_t bytes)
{
    NMT_KEEP_LAST_ERROR();
    static _Atomic uintptr_t used_bytes;
    const uintptr_t half = NMT_OS_WINDOW_DISTANCE / 2;
    const uintptr_t first = nmt_mix((uintptr_t)&used_bytes) & -nmt_os_window_bytes();
    for (unsigned tries = 0; tries < MOST_TRIES && bytes < half; tries++) {
        const uintptr_t step = NMT_ROUND_UP(bytes, nmt_os_window_bytes()) << tries / 4;
        /* So that it ends below the windows. */
        const uintptr_t offset = (first + nmt_add(&used_bytes, step)) % half;
        void *start =
            VirtualAlloc((void *)(NMT_OWN_ADDRESSES + offset), bytes, MEM_RESERVE, PAGE_READWRITE);
        if (start != NULL)
            return start;
    }
    return VirtualAlloc(NULL, bytes, MEM_RESERVE, PAGE_READWRITE);
}

bool nmt_os_commit(void *start, size_t bytes)
{
    NMT_KEEP_LAST_ERROR();
    return bytes == 0 || VirtualAlloc(start, bytes, MEM_COMMIT, PAGE_READWRITE) != NULL;
}

void *nmt_os_map(size_t bytes)
{
    void *start = nmt_os_reserve(bytes);
    if (start == NULL || nmt_os_commit(start, bytes))
        return start;
    nmt_os_unmap(start, bytes);
    return NULL;
}

/* No call replaces pages while other threads read them. */
bool nmt_os_map_over(void *start, size_t bytes)
{
    (void)start, (void)bytes;
    return false;
}

void nmt_os_unmap(void *start, size_t bytes)
{
    NMT_KEEP_LAST_ERROR();
    (void)bytes;
    VirtualFree(start, 0, MEM_RELEASE);
}

/* There is no fork. */
bool nmt_os_wipe_on_fork(void *start, size_t bytes)
{
    (void)start, (void)bytes;
    return true;
}

/* Committed pages have their storage. */
bool nmt_os_populate(void *start, size_t bytes)
{
    (void)start, (void)bytes;
    return true;
}

/* To touch a guard page would use it up. */
static bool is_accessible(const MEMORY_BASIC_INFORMATION *pages)
{
    return pages->State == MEM_COMMIT && pages->Protect != 0 &&
           (pages->Protect & (PAGE_NOACCESS | PAGE_EXECUTE | PAGE_GUARD)) == 0;
}

static bool query(uintptr_t address, MEMORY_BASIC_INFORMATION *pages)
{
    return VirtualQuery((const void *)address, pages, sizeof *pages) != 0;
}

static uintptr_t end_of(const MEMORY_BASIC_INFORMATION *pages)
{
    return (uintptr_t)pages->BaseAddress + pages->RegionSize;
}

bool nmt_os_is_readable(uintptr_t address)
{
    NMT_KEEP_LAST_ERROR();
    MEMORY_BASIC_INFORMATION pages;
    return query(address, &pages) && is_accessible(&pages) &&
           (address + sizeof(uint64_t) <= end_of(&pages) ||
            (query(end_of(&pages), &pages) && is_accessible(&pages)));
}

bool nmt_os_is_unreadable(uintptr_t address)
{
    return !nmt_os_is_readable(address);
}

bool nmt_os_visit_mappings(nmt_mapping_visitor *visit, void *context)
{
    NMT_KEEP_LAST_ERROR();
    MEMORY_BASIC_INFORMATION pages;
    for (uintptr_t address = 0; query(address, &pages); address = end_of(&pages)) {
        if (pages.State != MEM_FREE &&
            !visit(context, (struct nmt_range){address, end_of(&pages)}, is_accessible(&pages)))
            break;
    }
    return true;
}
