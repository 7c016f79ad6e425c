/* Paths, descriptors and folders. */
#include "report/files.h"
#include "report/windows/win32.h"

#include <errno.h>
#include <stdarg.h>

#define NULL_DEVICE  "/dev/null"
#define VERBATIM     "//?/"
#define VERBATIM_UNC VERBATIM "UNC"

wchar_t *nmt_wide_path(wchar_t wide[PATH_MAX], const char *path)
{
    enum { ROOM = sizeof VERBATIM_UNC, SHORT_PATH = MAX_PATH - 16 };
    wchar_t given[NMT_WIDE_PATH_MAX], full[PATH_MAX - ROOM];
    const DWORD length = nmt_widen(given, strcmp(path, NULL_DEVICE) == 0 ? "NUL" : path)
                             ? GetFullPathNameW(given, NMT_COUNT_OF(full), full, NULL)
                             : 0;
    wide[0] = L'\0';
    if (length == 0 || length >= NMT_COUNT_OF(full))
        return wide;
    if (length <= SHORT_PATH || wcsncmp(full, L"\\\\?\\", 4) == 0)
        return wcscpy(wide, full);
    const bool is_remote = full[0] == L'\\';
    return wcscat(wcscpy(wide, is_remote ? L"\\\\?\\UNC" : L"\\\\?\\"), full + is_remote);
}

char *nmt_narrow_path(char path[PATH_MAX], const wchar_t *wide)
{
    char text[3 * PATH_MAX];
    text[nmt_narrow(text, sizeof text - 1, wide, wcslen(wide))] = '\0';
    nmt_use_forward_slashes(text);
    if (nmt_has_prefix(text, VERBATIM_UNC "/"))
        return nmt_format_path(path, "/%s", text + strlen(VERBATIM_UNC));
    const bool has_drive = nmt_has_prefix(text, VERBATIM) && strchr(text, ':') != NULL;
    return nmt_format_path(path, "%s", text + (has_drive ? strlen(VERBATIM) : 0));
}

static int result_of(BOOL is_done)
{
    return is_done ? 0 : nmt_set_errno();
}

int open(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    const bool is_private = (flags & O_CREAT) && (va_arg(rest, int) & 077) == 0;
    va_end(rest);
    const DWORD rights =
        (flags & O_WRONLY ? 0 : GENERIC_READ) | (flags & (O_WRONLY | O_RDWR) ? GENERIC_WRITE : 0);
    const DWORD making = flags & O_EXCL    ? CREATE_NEW
                         : flags & O_TRUNC ? CREATE_ALWAYS
                         : flags & O_CREAT ? OPEN_ALWAYS
                                           : OPEN_EXISTING;
    const DWORD kind = flags & O_TEMPORARY ? FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE
                                           : FILE_ATTRIBUTE_NORMAL;
    struct nmt_privacy privacy;
    HANDLE file =
        CreateFileW(NMT_WIDE(path), rights, NMT_SHARE_ALL,
                    is_private ? nmt_private_to_user(&privacy) : NULL, making, kind, NULL);
    if (file == INVALID_HANDLE_VALUE)
        return nmt_set_errno();
    const int fd = _open_osfhandle((intptr_t)file, (flags & O_APPEND) | O_NOINHERIT);
    if (fd < 0)
        CloseHandle(file);
    return fd;
}

/* The C library would end the process for a descriptor that is not one. */
static HANDLE handle_of(int fd)
{
    return fd >= 0 ? (HANDLE)_get_osfhandle(fd) : NULL;
}

static int describe(HANDLE file, struct stat *status)
{
    BY_HANDLE_FILE_INFORMATION facts;
    const DWORD kind = GetFileType(file);
    *status = (struct stat){.st_mode = S_IFCHR};
    if (kind == FILE_TYPE_CHAR || kind == FILE_TYPE_PIPE)
        return 0;
    if (!GetFileInformationByHandle(file, &facts))
        return nmt_set_errno();
    const int64_t bytes = (int64_t)facts.nFileSizeHigh << 32 | facts.nFileSizeLow;
    const int64_t ns = (int64_t)nmt_unix_ns_of(facts.ftLastWriteTime);
    *status = (struct stat){
        .st_dev = facts.dwVolumeSerialNumber,
        .st_ino = (uint64_t)facts.nFileIndexHigh << 32 | facts.nFileIndexLow,
        .st_mode =
            (facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY ? S_IFDIR : S_IFREG) | DEFFILEMODE,
        .st_nlink = facts.nNumberOfLinks,
        .st_size = bytes,
        .st_blocks = (bytes + S_BLKSIZE - 1) / S_BLKSIZE,
        .st_mtim = {ns / NMT_NS_PER_SECOND, (long)(ns % NMT_NS_PER_SECOND)},
    };
    return 0;
}

static HANDLE look_at(const wchar_t *path)
{
    return CreateFileW(path, FILE_READ_ATTRIBUTES, NMT_SHARE_ALL, NULL, OPEN_EXISTING,
                       FILE_FLAG_BACKUP_SEMANTICS, NULL);
}

int stat(const char *path, struct stat *status)
{
    HANDLE file = look_at(NMT_WIDE(path));
    if (file == INVALID_HANDLE_VALUE)
        return nmt_set_errno();
    const int result = describe(file, status);
    CloseHandle(file);
    return result;
}

int fstat(int fd, struct stat *status)
{
    return describe(handle_of(fd), status);
}

char *realpath(const char *path, char *resolved)
{
    wchar_t wide[PATH_MAX], final[PATH_MAX];
    if (_wcsicmp(nmt_wide_path(wide, path), L"\\\\.\\NUL") == 0)
        return nmt_format_path(resolved, NULL_DEVICE);
    HANDLE file = look_at(wide);
    if (file == INVALID_HANDLE_VALUE) {
        nmt_set_errno();
        return NULL;
    }
    /* Some file systems cannot say. */
    const DWORD length = GetFinalPathNameByHandleW(file, final, PATH_MAX, 0);
    CloseHandle(file);
    return nmt_narrow_path(resolved, length > 0 && length < PATH_MAX ? final : wide);
}

int access(const char *path, int mode)
{
    const DWORD kind = GetFileAttributesW(NMT_WIDE(path));
    if (kind == INVALID_FILE_ATTRIBUTES)
        return nmt_set_errno();
    const bool is_program = _stricmp(strrchr(path, '.') ?: "", ".exe") == 0;
    if (((mode & W_OK) && (kind & FILE_ATTRIBUTE_READONLY)) || ((mode & X_OK) && !is_program)) {
        errno = EACCES;
        return -1;
    }
    return 0;
}

int unlink(const char *path)
{
    return result_of(DeleteFileW(NMT_WIDE(path)));
}

int rename(const char *from, const char *to)
{
    return result_of(MoveFileExW(NMT_WIDE(from), NMT_WIDE(to), MOVEFILE_REPLACE_EXISTING));
}

int mkdir(const char *path, int mode)
{
    (void)mode;
    return result_of(CreateDirectoryW(NMT_WIDE(path), NULL));
}

int rmdir(const char *path)
{
    return result_of(RemoveDirectoryW(NMT_WIDE(path)));
}

int isatty(int fd)
{
    return GetConsoleMode(handle_of(fd), &(DWORD){0});
}

#define AT(offset) (&(OVERLAPPED){.Offset = (DWORD)(offset), .OffsetHigh = (DWORD)((offset) >> 32)})

ssize_t pread(int fd, void *out, size_t bytes, int64_t offset)
{
    DWORD done = 0;
    if (offset < 0) {
        errno = EINVAL;
        return -1;
    }
    return ReadFile(handle_of(fd), out, (DWORD)NMT_MIN(bytes, INT_MAX), &done, AT(offset)) ||
                   GetLastError() == ERROR_HANDLE_EOF
               ? (ssize_t)done
               : nmt_set_errno();
}

ssize_t pwrite(int fd, const void *data, size_t bytes, int64_t offset)
{
    DWORD done = 0;
    return WriteFile(handle_of(fd), data, (DWORD)NMT_MIN(bytes, INT_MAX), &done, AT(offset))
               ? (ssize_t)done
               : nmt_set_errno();
}

DIR
{
    HANDLE search;
    bool has_next;
    WIN32_FIND_DATAW next;
    struct dirent entry;
};

DIR *opendir(const char *path)
{
    DIR *listing = calloc(1, sizeof *listing);
    if (listing == NULL)
        return NULL;
    listing->search = FindFirstFileW(NMT_WIDE(NMT_PATH("%s/*", path)), &listing->next);
    listing->has_next = listing->search != INVALID_HANDLE_VALUE;
    if (listing->has_next)
        return listing;
    nmt_set_errno();
    free(listing);
    return NULL;
}

struct dirent *readdir(DIR *listing)
{
    if (!listing->has_next)
        return NULL;
    const WIN32_FIND_DATAW *next = &listing->next;
    char *name = listing->entry.d_name;
    name[nmt_narrow(name, sizeof listing->entry.d_name - 1, next->cFileName,
                    wcslen(next->cFileName))] = '\0';
    listing->entry.d_type = next->dwFileAttributes & FILE_ATTRIBUTE_REPARSE_POINT ? DT_LNK
                            : next->dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY   ? DT_DIR
                                                                                  : DT_REG;
    listing->has_next = FindNextFileW(listing->search, &listing->next);
    return &listing->entry;
}

int closedir(DIR *listing)
{
    FindClose(listing->search);
    free(listing);
    return 0;
}
