/* Names from DWARF and from COFF symbols, through libbacktrace. */
#include "report/symbols/names.h"
#include "report/symbols/windows/sources.h"
#include "report/windows/win32.h"

#include <backtrace.h>
#include <errno.h>

/* libbacktrace is built to call these four. It has no way to free a state, so each gets a heap. */
void *nmt_dwarf_malloc(size_t bytes);
void *nmt_dwarf_realloc(void *block, size_t bytes);
void nmt_dwarf_free(void *block);
int nmt_dwarf_open(const char *path, int flags, ...);

static _Thread_local HANDLE heap;

void *nmt_dwarf_malloc(size_t bytes)
{
    return HeapAlloc(heap, 0, bytes);
}

void *nmt_dwarf_realloc(void *block, size_t bytes)
{
    return block != NULL ? HeapReAlloc(heap, 0, block, bytes) : nmt_dwarf_malloc(bytes);
}

void nmt_dwarf_free(void *block)
{
    HeapFree(heap, 0, block);
}

int nmt_dwarf_open(const char *path, int flags, ...)
{
    (void)flags;
    const int fd = open(path, O_RDONLY);
    errno = EIO; /* after ENOENT it would take our own executable */
    return fd;
}

struct lookup {
    struct nmt_place *place;
    struct nmt_findings *findings;
    const char *symbol; /* from the table, or NULL */
};

/* What cannot be read leaves a frame without a name or a line. */
static void ignore_error(void *lookup, const char *message, int error)
{
    (void)lookup, (void)message, (void)error;
}

static void take_symbol(void *lookup, uintptr_t pc, const char *name, uintptr_t start,
                        uintptr_t bytes)
{
    (void)pc, (void)start, (void)bytes;
    ((struct lookup *)lookup)->symbol = name;
}

static int take_frame(void *context, uintptr_t pc, const char *file, int line, const char *function)
{
    (void)pc;
    const struct lookup *lookup = context;
    function = function ?: lookup->symbol;
    if (function == NULL)
        return 0;
    char *name = nmt_bare_name(function);
    nmt_place_add_frame(lookup->place, lookup->findings, name, file, (uint32_t)line);
    free(name);
    return 0;
}

void nmt_dwarf_find(const struct nmt_pe_file *file, struct nmt_place *places, size_t count,
                    struct nmt_findings *findings)
{
    heap = HeapCreate(HEAP_NO_SERIALIZE, 0, 0);
    struct backtrace_state *state =
        heap != NULL ? backtrace_create_state(file->path, false, ignore_error, NULL) : NULL;
    findings->out_of_memory |= state == NULL;
    for (struct nmt_place *place = places; place < places + count && state != NULL; place++) {
        struct lookup lookup = {place, findings, NULL};
        const uintptr_t pc = file->base + place->address;
        if (place->frame_count > 0)
            continue;
        backtrace_syminfo(state, pc, take_symbol, ignore_error, &lookup);
        backtrace_pcinfo(state, pc, take_frame, ignore_error, &lookup);
        if (place->frame_count == 0)
            take_frame(&lookup, pc, NULL, 0, NULL);
    }
    if (heap != NULL)
        HeapDestroy(heap);
}
