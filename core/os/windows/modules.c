/* The loader's list has a lock, so nmt keeps a list of its own, which the loader's notifications
 * feed. Those come one at a time. */
#include "os/module_table.h"
#include "os/windows/system.h"

#include <string.h>

/* Never unmapped. That of a DLL that has gone is used again if it comes back under that path. */
struct entry {
    struct entry *older;
    _Atomic uintptr_t base, bytes; /* base is 0 while it is not loaded */
    _Atomic uint64_t file_bytes, modified_unix_ns;
    char path[];
};

static struct entry *_Atomic newest;
static _Atomic uint64_t changes;
static void (*_Atomic unload_hook)(void);

static void *take_room(size_t bytes)
{
    static char *next, *end;
    bytes = NMT_ROUND_UP(bytes, _Alignof(struct entry));
    if (bytes > (size_t)(end - next)) {
        next = nmt_os_reserve(nmt_os_window_bytes());
        end = next != NULL ? next + nmt_os_window_bytes() : NULL;
    }
    return next != NULL && nmt_os_commit(next, bytes) ? (next += bytes) - bytes : NULL;
}

static struct entry *entry_for(const UNICODE_STRING *wide_path)
{
    static char path[3 * NMT_WIDE_PATH_MAX];
    const size_t length =
        nmt_narrow(path, sizeof path - 1, wide_path->Buffer, wide_path->Length / sizeof(wchar_t));
    path[length] = '\0';
    nmt_use_forward_slashes(path);
    struct entry *entry = nmt_load(&newest);
    while (entry != NULL && (nmt_load(&entry->base) != 0 || strcmp(entry->path, path) != 0))
        entry = entry->older;
    if (entry == NULL && (entry = take_room(sizeof *entry + length + 1)) != NULL) {
        entry->older = nmt_load(&newest);
        memcpy(entry->path, path, length);
        atomic_store(&newest, entry); /* pairs with the load in visit_entries() */
    }
    return entry;
}

static const IMAGE_NT_HEADERS64 *headers_at(uintptr_t base)
{
    return (const IMAGE_NT_HEADERS64 *)(base + (DWORD)((const IMAGE_DOS_HEADER *)base)->e_lfanew);
}

static void remove_modules(uintptr_t start, uintptr_t bytes)
{
    for (struct entry *entry = nmt_load(&newest); entry != NULL; entry = entry->older) {
        const uintptr_t base = nmt_load(&entry->base);
        if (base == 0 || base >= start + bytes || base + nmt_load(&entry->bytes) <= start)
            continue;
        atomic_store(&entry->base, 0);
        atomic_fetch_add(&changes, 1);
        void (*hook)(void) = atomic_load(&unload_hook);
        if (hook != NULL)
            hook();
    }
}

static void add_module(const void *base, const UNICODE_STRING *path)
{
    const uintptr_t bytes = headers_at((uintptr_t)base)->OptionalHeader.SizeOfImage;
    /* The first list may have held this one, or one that was never initialized and went untold. */
    remove_modules((uintptr_t)base, bytes);
    struct entry *entry = entry_for(path);
    if (entry == NULL)
        return;
    /* Now, since opening a path takes the heap's lock. */
    WIN32_FILE_ATTRIBUTE_DATA file = {0};
    GetFileAttributesExW(path->Buffer, GetFileExInfoStandard, &file);
    nmt_store(&entry->file_bytes, (uint64_t)file.nFileSizeHigh << 32 | file.nFileSizeLow);
    nmt_store(&entry->modified_unix_ns, nmt_unix_ns_of(file.ftLastWriteTime));
    nmt_store(&entry->bytes, bytes);
    atomic_store(&entry->base, (uintptr_t)base); /* pairs with the loads of base below */
    atomic_fetch_add(&changes, 1);
}

void nmt_os_watch_unloads(void (*function)(void))
{
    atomic_store(&unload_hook, function);
}

struct notification {
    ULONG flags;
    const UNICODE_STRING *path, *name;
    const void *base;
};

static void NTAPI notice(ULONG reason, const struct notification *module, void *context)
{
    enum { LOADED = 1 };
    NMT_KEEP_LAST_ERROR();
    (void)context;
    if (reason == LOADED)
        add_module(module->base, module->path);
    else
        remove_modules((uintptr_t)module->base, 1);
}

/* nmt's own module is pinned, since the loader and ending threads call it. */
static void NTAPI list_modules(void *own_module, DWORD reason, void *reserved)
{
    typedef NTSTATUS NTAPI register_function(ULONG, __typeof__(notice) *, void *, void **);
    (void)reserved;
    if (reason != DLL_PROCESS_ATTACH)
        return;
    NMT_KEEP_LAST_ERROR();
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
                       own_module, &(HMODULE){NULL});
    /* No import library has it. */
    void *address = GetProcAddress(GetModuleHandleW(L"ntdll"), "LdrRegisterDllNotification");
    if (!NT_SUCCESS(((register_function *)address)(0, notice, NULL, &(void *){NULL})))
        return;
    const LIST_ENTRY *head = &NtCurrentTeb()->ProcessEnvironmentBlock->Ldr->InMemoryOrderModuleList;
    for (const LIST_ENTRY *link = head->Flink; link != head; link = link->Flink) {
        const LDR_DATA_TABLE_ENTRY *module =
            CONTAINING_RECORD(link, LDR_DATA_TABLE_ENTRY, InMemoryOrderLinks);
        add_module(module->DllBase, &module->FullDllName);
    }
}
NMT_TLS_CALLBACK(list_modules);

static uint64_t list_version(void)
{
    return atomic_load(&changes);
}

static bool visit_entries(nmt_module_visitor *visit, void *context)
{
    for (const struct entry *entry = atomic_load(&newest); entry != NULL; entry = entry->older) {
        const uintptr_t base = atomic_load(&entry->base);
        if (base != 0)
            visit(context, (struct nmt_range){base, base + nmt_load(&entry->bytes)}, entry);
    }
    return true;
}

static bool holds(const struct nmt_os_module *module, uint64_t offset, uint64_t bytes)
{
    return offset != 0 && offset + bytes <= module->end - module->start;
}

/* Its start is NULL if the module has none. */
static const uint8_t *directory_of(const struct nmt_os_module *module, unsigned number,
                                   const uint8_t **end)
{
    const IMAGE_OPTIONAL_HEADER64 *header = &headers_at(module->start)->OptionalHeader;
    const IMAGE_DATA_DIRECTORY *directory = &header->DataDirectory[number];
    if (header->Magic != IMAGE_NT_OPTIONAL_HDR64_MAGIC || number >= header->NumberOfRvaAndSizes ||
        !holds(module, directory->VirtualAddress, directory->Size))
        return *end = NULL;
    *end = (const uint8_t *)module->start + directory->VirtualAddress + directory->Size;
    return *end - directory->Size;
}

/* The GUID and the age by which its PDB is known. */
static void find_build_id(struct nmt_os_module *module)
{
    enum { SIGNATURE_BYTES = 4, ID_BYTES = sizeof(GUID) + sizeof(DWORD) };
    const uint8_t *end, *start = directory_of(module, IMAGE_DIRECTORY_ENTRY_DEBUG, &end);
    for (size_t i = 0; i < (size_t)(end - start) / sizeof(IMAGE_DEBUG_DIRECTORY); i++) {
        const IMAGE_DEBUG_DIRECTORY *entry = (const IMAGE_DEBUG_DIRECTORY *)start + i;
        const uint8_t *record = (const uint8_t *)module->start + entry->AddressOfRawData;
        if (entry->Type == IMAGE_DEBUG_TYPE_CODEVIEW &&
            holds(module, entry->AddressOfRawData, SIGNATURE_BYTES + ID_BYTES) &&
            memcmp(record, "RSDS", SIGNATURE_BYTES) == 0) {
            module->build_id = record + SIGNATURE_BYTES;
            module->build_id_bytes = ID_BYTES;
        }
    }
}

static void find_code(struct nmt_os_module *module)
{
    const IMAGE_NT_HEADERS64 *headers = headers_at(module->start);
    const IMAGE_SECTION_HEADER *sections = IMAGE_FIRST_SECTION(headers);
    module->code_start = UINTPTR_MAX;
    for (unsigned i = 0; i < headers->FileHeader.NumberOfSections; i++) {
        const uintptr_t start = module->start + sections[i].VirtualAddress;
        if (sections[i].Characteristics & IMAGE_SCN_MEM_EXECUTE) {
            module->code_start = NMT_MIN(module->code_start, start);
            module->code_end = NMT_MAX(module->code_end, start + sections[i].Misc.VirtualSize);
        }
    }
}

bool nmt_os_find_module(uintptr_t address, struct nmt_os_module *module)
{
    static const struct nmt_module_list list = {list_version, visit_entries};
    const struct entry *entry = nmt_module_table_find(&list, address);
    const uintptr_t base = entry != NULL ? atomic_load(&entry->base) : 0;
    if (base == 0)
        return false;
    *module = (struct nmt_os_module){.handle = entry,
                                     .name = entry->path,
                                     .start = base,
                                     .end = base + nmt_load(&entry->bytes),
                                     .bias = base};
    find_code(module);
    find_build_id(module);
    module->unwind_index = module->unwind_start =
        directory_of(module, IMAGE_DIRECTORY_ENTRY_EXCEPTION, &module->unwind_end);
    return module->code_start < module->code_end;
}

bool nmt_os_module_is_permanent(const struct nmt_os_module *module)
{
    return module->start == (uintptr_t)GetModuleHandleW(NULL);
}

uintptr_t nmt_os_loader_address(void)
{
    return (uintptr_t)RtlDllShutdownInProgress;
}

/* Threads begin in code that has unwind tables. */
bool nmt_os_is_entry_code(const struct nmt_os_module *module, uintptr_t address)
{
    (void)module, (void)address;
    return false;
}

/* A heap promises 16 bytes, and its segments keep no more. */
size_t nmt_os_malloc_spacing_bytes(uintptr_t malloc_address)
{
    (void)malloc_address;
    return 0;
}

/* _msize() gives what was asked of malloc(), and cannot be interposed. */
void nmt_os_limit_usable_size(nmt_size_function *function)
{
    (void)function;
}

size_t nmt_os_module_path(const struct nmt_os_module *module, char *path, size_t capacity)
{
    struct nmt_os_module program = {.name = ""};
    if (module == NULL)
        nmt_os_find_module((uintptr_t)GetModuleHandleW(NULL), &program);
    const char *name = (module ?: &program)->name;
    const size_t length = NMT_MIN(strlen(name), capacity - 1);
    memcpy(path, name, length);
    path[length] = '\0';
    return length;
}

bool nmt_os_file_stamp(const char *path, uint64_t *bytes, uint64_t *modified_unix_ns)
{
    const struct entry *entry = atomic_load(&newest);
    while (entry != NULL && (atomic_load(&entry->base) == 0 || strcmp(entry->path, path) != 0))
        entry = entry->older;
    if (entry == NULL || nmt_load(&entry->file_bytes) == 0)
        return false;
    *bytes = nmt_load(&entry->file_bytes);
    *modified_unix_ns = nmt_load(&entry->modified_unix_ns);
    return true;
}
