/* A window cannot replace pages, so each goes into a hole, where the first to come wins. The file
 * grows by zeros that are appended: they take their storage at once, so no store to a window can
 * fault, and a thread that comes late overwrites nothing.
 *
 * Making and removing the file take the lock of the process's heap. */
#include "ledger/file.h"

#include "ledger/storage.h"
#include "ledger/windows/folder.h"

#include <string.h>

static wchar_t path[NMT_WIDE_PATH_MAX + NMT_NAME_ROOM_BYTES]; /* absolute; "" if there is none */
static HANDLE file = INVALID_HANDLE_VALUE;

/* Makes the folder too. */
static bool choose_path(const char *folder, const struct nmt_ledger_header *header)
{
    static char usual[NMT_FOLDER_PATH_BYTES]; /* too much for the stack of a fiber */
    static wchar_t wide[NMT_WIDE_PATH_MAX];
    char name[NMT_NAME_ROOM_BYTES];
    if (folder == NULL && nmt_folder_default(usual))
        folder = usual;
    if (folder == NULL || !nmt_widen(wide, folder))
        return false;
    const DWORD length = GetFullPathNameW(wide, NMT_WIDE_PATH_MAX - 1, path, NULL);
    if (length == 0 || length >= NMT_WIDE_PATH_MAX - 1)
        return false;
    CreateDirectoryW(path, NULL);
    nmt_prune(folder);
    wchar_t *end = path + length - (path[length - 1] == L'\\');
    *end++ = L'\\';
    nmt_write_ledger_name(name, header);
    return MultiByteToWideChar(CP_UTF8, 0, name, -1, end, NMT_NAME_ROOM_BYTES) > 0;
}

/* A temporary file is written to the disk only when memory is short. */
bool nmt_file_create(const char *folder, struct nmt_ledger_header *header, uint64_t size_bytes)
{
    NMT_KEEP_LAST_ERROR();
    (void)size_bytes;
    struct nmt_privacy privacy;
    SECURITY_ATTRIBUTES *security = nmt_private_to_user(&privacy);
    if (security != NULL && choose_path(folder, header))
        file = CreateFileW(path, GENERIC_READ | GENERIC_WRITE, NMT_SHARE_ALL, security, CREATE_NEW,
                           FILE_ATTRIBUTE_TEMPORARY | FILE_ATTRIBUTE_NOT_CONTENT_INDEXED, NULL);
    if (file != INVALID_HANDLE_VALUE && nmt_ledger_mark_live(file))
        return true;
    nmt_file_forget();
    return false;
}

void nmt_file_remove(void)
{
    NMT_KEEP_LAST_ERROR();
    if (file != INVALID_HANDLE_VALUE)
        nmt_ledger_remove(path);
}

/* The thread that was making the file has been killed. */
void nmt_file_forget(void)
{
    NMT_KEEP_LAST_ERROR();
    nmt_file_remove();
    if (file != INVALID_HANDLE_VALUE)
        CloseHandle(file);
    file = INVALID_HANDLE_VALUE;
}

/* The handle holds the lock, and lets the file grow. */
void nmt_file_close(bool is_used)
{
    (void)is_used;
}

static uint64_t file_bytes(void)
{
    LARGE_INTEGER size = {0};
    GetFileSizeEx(file, &size);
    return (uint64_t)size.QuadPart;
}

/* The file never takes the last half of what would be free without it, and detail stops sooner. */
bool nmt_file_take_room(uint64_t end_offset, size_t bytes, bool is_detail)
{
    static char zeros[NMT_OS_MAX_PAGE_BYTES];
    NMT_KEEP_LAST_ERROR();
    (void)bytes;
    FILE_FS_SIZE_INFORMATION disk;
    if (!NT_SUCCESS(NtQueryVolumeInformationFile(file, &(IO_STATUS_BLOCK){0}, &disk, sizeof disk,
                                                 FileFsSizeInformation)))
        return false;
    const uint64_t free_bytes = (uint64_t)disk.AvailableAllocationUnits.QuadPart *
                                disk.SectorsPerAllocationUnit * disk.BytesPerSector;
    if (end_offset > (free_bytes + file_bytes()) / (is_detail ? 3 : 2))
        return false;
    while (file_bytes() < end_offset) {
        OVERLAPPED at_end = {.Offset = MAXDWORD, .OffsetHigh = MAXDWORD};
        if (!WriteFile(file, zeros, sizeof zeros, &(DWORD){0}, &at_end))
            return false;
    }
    return true;
}

/* The next extent will have it. */
void nmt_file_give_back_room(size_t bytes)
{
    (void)bytes;
}

/* Anywhere else a hole might be filled with the host's memory. */
static bool is_own_hole(const void *window)
{
    return (uintptr_t)window - (NMT_OWN_ADDRESSES + NMT_OS_WINDOW_DISTANCE) <
           (uintptr_t)NMT_OS_WINDOW_DISTANCE;
}

/* MEM_MAPPED or MEM_PRIVATE, if some thread has filled the hole; otherwise 0. A host that reserves
 * terabytes, or at random, may cover it too: but not with so little, beginning just there. */
static DWORD filling_of(const char *window)
{
    MEMORY_BASIC_INFORMATION pages, beyond;
    if (VirtualQuery(window, &pages, sizeof pages) == 0 || pages.State != MEM_COMMIT ||
        pages.Protect != PAGE_READWRITE)
        return 0;
    const char *start = pages.AllocationBase;
    const size_t most_bytes = pages.Type == MEM_MAPPED ? NMT_SEGMENT_BYTES : nmt_os_window_bytes();
    return VirtualQuery(start + most_bytes, &beyond, sizeof beyond) != 0 &&
                   beyond.AllocationBase != start
               ? pages.Type
               : 0;
}

bool nmt_file_map(uint64_t offset, void *previous_page, void *window, size_t bytes)
{
    NMT_KEEP_LAST_ERROR();
    (void)previous_page;
    if (!is_own_hole(window))
        return false;
    HANDLE section = CreateFileMappingW(file, NULL, PAGE_READWRITE, 0, 0, NULL);
    if (section != NULL) {
        MapViewOfFileEx(section, FILE_MAP_WRITE, (DWORD)(offset >> 32), (DWORD)offset, bytes,
                        window);
        CloseHandle(section);
    }
    return filling_of(window) == MEM_MAPPED;
}

bool nmt_file_map_start(void *window, size_t bytes)
{
    return nmt_file_map(0, NULL, window, bytes);
}

bool nmt_file_plug(void *window)
{
    NMT_KEEP_LAST_ERROR();
    if (!is_own_hole(window))
        return false;
    VirtualAlloc(window, nmt_os_window_bytes(), MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
    return filling_of(window) != 0;
}

bool nmt_file_unmap(void *window, size_t bytes)
{
    (void)window, (void)bytes;
    return false;
}

/* There is no fork, and `nmt run` reads only what the file holds. */

void nmt_file_drop_inherited_lock(void)
{
}

void nmt_file_await_reading(void)
{
}

void nmt_file_await_scan(void)
{
}
