/* Names from a PDB, through dbghelp. */
#include "report/symbols/names.h"
#include "report/symbols/windows/sources.h"
#include "report/windows/win32.h"

#include <dbghelp.h>

/* MinGW's header lacks these. */
DWORD WINAPI SymAddrIncludeInlineTrace(HANDLE session, DWORD64 address);
BOOL WINAPI SymQueryInlineTrace(HANDLE session, DWORD64 start, DWORD start_context,
                                DWORD64 start_return, DWORD64 address, DWORD *context,
                                DWORD *index);
BOOL WINAPI SymFromInlineContextW(HANDLE session, DWORD64 address, ULONG context, DWORD64 *offset,
                                  SYMBOL_INFOW *symbol);
BOOL WINAPI SymGetLineFromInlineContextW(HANDLE session, DWORD64 address, ULONG context,
                                         DWORD64 module, DWORD *offset, IMAGEHLP_LINEW64 *line);

enum { LONGEST_NAME = MAX_SYM_NAME };

/* dbghelp serves one thread at a time. It takes any value for a process, so this lock's address
 * keeps our session apart from any of the host's. */
static SRWLOCK lock = SRWLOCK_INIT;
#define SESSION ((HANDLE)&lock)

/* context picks one of the frames at an address that has inlined calls, and is otherwise 0. */
static void add_frame(struct nmt_place *place, struct nmt_findings *findings, uint64_t address,
                      DWORD context)
{
    union {
        SYMBOL_INFOW symbol;
        char room[sizeof(SYMBOL_INFOW) + LONGEST_NAME * sizeof(wchar_t)];
    } found = {.symbol = {.SizeOfStruct = sizeof(SYMBOL_INFOW), .MaxNameLen = LONGEST_NAME}};
    IMAGEHLP_LINEW64 line = {.SizeOfStruct = sizeof line};
    const bool has_name =
        context != 0
            ? SymFromInlineContextW(SESSION, address, context, &(DWORD64){0}, &found.symbol)
            : SymFromAddrW(SESSION, address, &(DWORD64){0}, &found.symbol);
    if (!has_name || (found.symbol.Flags & SYMFLAG_EXPORT))
        return;
    const bool has_line =
        context != 0
            ? SymGetLineFromInlineContextW(SESSION, address, context, 0, &(DWORD){0}, &line)
            : SymGetLineFromAddrW64(SESSION, address, &(DWORD){0}, &line);
    char *symbol = nmt_utf8_copy(found.symbol.Name);
    char *bare = symbol != NULL && nmt_is_mangled(symbol) ? nmt_bare_name(symbol) : NULL;
    char *file = has_line ? nmt_utf8_copy(line.FileName) : NULL;
    nmt_place_add_frame(place, findings, bare ?: symbol, file, has_line ? line.LineNumber : 0);
    free(file);
    free(bare);
    free(symbol);
}

static void find_place(struct nmt_place *place, struct nmt_findings *findings, uint64_t address)
{
    DWORD inlined = SymAddrIncludeInlineTrace(SESSION, address), context = 0;
    if (inlined > 0 &&
        !SymQueryInlineTrace(SESSION, address, 0, address, address, &context, &(DWORD){0}))
        inlined = context = 0;
    for (DWORD depth = 0; depth <= inlined; depth++)
        add_frame(place, findings, address, context + depth);
}

static bool load(const struct nmt_pe_file *file)
{
    IMAGEHLP_MODULEW64 module = {.SizeOfStruct = sizeof module};
    return SymLoadModuleExW(SESSION, NULL, NMT_WIDE(file->path), NULL, file->base,
                            file->image_bytes, NULL, 0) != 0 &&
           SymGetModuleInfoW64(SESSION, file->base, &module) && module.SymType == SymPdb &&
           !module.PdbUnmatched;
}

bool nmt_pdb_find(const struct nmt_pe_file *file, const char *folders, struct nmt_place *places,
                  size_t count, struct nmt_findings *findings)
{
    /* By the end of the process, the thread that has the lock has been killed. */
    if (!RtlDllShutdownInProgress())
        AcquireSRWLockExclusive(&lock);
    else if (!TryAcquireSRWLockExclusive(&lock))
        return false;
    const DWORD options_of_host = SymGetOptions();
    SymSetOptions(SYMOPT_LOAD_LINES | SYMOPT_UNDNAME | SYMOPT_EXACT_SYMBOLS |
                  SYMOPT_FAIL_CRITICAL_ERRORS | SYMOPT_NO_PROMPTS);
    wchar_t *search = nmt_wide_copy(folders);
    for (wchar_t *slash = search; slash != NULL && (slash = wcschr(slash, L'/')) != NULL;)
        *slash = L'\\';
    bool is_loaded = false;
    if (search != NULL && SymInitializeW(SESSION, search, FALSE)) {
        is_loaded = load(file);
        for (size_t i = 0; i < count && is_loaded; i++)
            if (places[i].frame_count == 0)
                find_place(&places[i], findings, file->base + places[i].address);
        SymCleanup(SESSION);
    }
    free(search);
    SymSetOptions(options_of_host);
    ReleaseSRWLockExclusive(&lock);
    return is_loaded;
}
