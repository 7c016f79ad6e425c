/* Text, the environment and clocks. */
#include "report/files.h"
#include "report/windows/win32.h"

#include <errno.h>
#include <ntsecapi.h>

int nmt_set_errno(void)
{
    static const struct {
        DWORD windows;
        int posix;
    } errors[] = {
        {ERROR_FILE_NOT_FOUND, ENOENT},    {ERROR_PATH_NOT_FOUND, ENOENT},
        {ERROR_INVALID_NAME, ENOENT},      {ERROR_INVALID_DRIVE, ENOENT},
        {ERROR_BAD_NETPATH, ENOENT},       {ERROR_DIRECTORY, ENOTDIR},
        {ERROR_ACCESS_DENIED, EACCES},     {ERROR_WRITE_PROTECT, EROFS},
        {ERROR_SHARING_VIOLATION, EBUSY},  {ERROR_LOCK_VIOLATION, EBUSY},
        {ERROR_FILE_EXISTS, EEXIST},       {ERROR_ALREADY_EXISTS, EEXIST},
        {ERROR_DISK_FULL, ENOSPC},         {ERROR_NOT_SAME_DEVICE, EXDEV},
        {ERROR_NOT_ENOUGH_MEMORY, ENOMEM}, {ERROR_OUTOFMEMORY, ENOMEM},
        {ERROR_BAD_EXE_FORMAT, ENOEXEC},   {ERROR_FILENAME_EXCED_RANGE, ENAMETOOLONG},
        {ERROR_INVALID_HANDLE, EBADF},     {ERROR_INVALID_PARAMETER, EINVAL},
    };
    const DWORD error = GetLastError();
    errno = EIO;
    for (size_t i = 0; i < NMT_COUNT_OF(errors); i++)
        if (errors[i].windows == error)
            errno = errors[i].posix;
    return -1;
}

char *nmt_utf8_copy(const wchar_t *wide)
{
    const int bytes = WideCharToMultiByte(CP_UTF8, 0, wide, -1, NULL, 0, NULL, NULL);
    char *text = calloc((size_t)bytes + 1, 1);
    if (text != NULL)
        WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, bytes, NULL, NULL);
    return text;
}

wchar_t *nmt_wide_copy(const char *text)
{
    const int count = MultiByteToWideChar(CP_UTF8, 0, text, -1, NULL, 0);
    wchar_t *wide = calloc((size_t)count + 1, sizeof *wide);
    if (wide != NULL)
        MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, count);
    return wide;
}

/* Each distinct value is kept for good. */
char *getenv(const char *name)
{
    static _Thread_local struct value {
        struct value *older;
        char text[];
    } * newest;
    wchar_t wide_name[NMT_WIDE_PATH_MAX], wide[PATH_MAX];
    char text[3 * PATH_MAX];
    const DWORD count =
        nmt_widen(wide_name, name) ? GetEnvironmentVariableW(wide_name, wide, PATH_MAX) : 0;
    if (count == 0 || count >= PATH_MAX)
        return NULL;
    text[nmt_narrow(text, sizeof text - 1, wide, count)] = '\0';
    struct value *value = newest;
    while (value != NULL && strcmp(value->text, text) != 0)
        value = value->older;
    if (value == NULL && (value = malloc(sizeof *value + strlen(text) + 1)) != NULL) {
        stpcpy(value->text, text);
        value->older = newest;
        newest = value;
    }
    return value != NULL ? value->text : NULL;
}

int setenv(const char *name, const char *value, int replaces)
{
    wchar_t wide_name[NMT_WIDE_PATH_MAX], wide[NMT_WIDE_PATH_MAX];
    return (!replaces && getenv(name) != NULL) ||
                   (nmt_widen(wide_name, name) && nmt_widen(wide, value) &&
                    SetEnvironmentVariableW(wide_name, wide))
               ? 0
               : nmt_set_errno();
}

int clock_gettime(clockid_t clock, struct timespec *now)
{
    FILETIME time;
    GetSystemTimeAsFileTime(&time);
    const int64_t ns =
        (int64_t)(clock == CLOCK_REALTIME ? nmt_unix_ns_of(time) : GetTickCount64() * 1000000);
    *now = (struct timespec){ns / NMT_NS_PER_SECOND, (long)(ns % NMT_NS_PER_SECOND)};
    return 0;
}

bool nmt_wait_until(HANDLE object, int64_t deadline_ns)
{
    const int64_t left_ms = (deadline_ns - nmt_clock_ns(CLOCK_MONOTONIC)) / 1000000;
    return WaitForSingleObject(object, (DWORD)NMT_MAX(left_ms + 1, 0)) == WAIT_OBJECT_0;
}

/* A zone's name is long here, and not in UTF-8, so a final %Z gives its offset. */
size_t strftime(char *text, size_t size, const char *format, const struct tm *parts)
{
#undef strftime
    if (!nmt_has_suffix(format, "%Z"))
        return strftime(text, size, format, parts);
    struct tm as_utc = *parts, as_local = *parts;
    const int minutes = (int)(_mkgmtime(&as_utc) - mktime(&as_local)) / 60;
    const char *offset =
        NMT_PATH("%c%02d%02d", minutes < 0 ? '-' : '+', abs(minutes) / 60, abs(minutes) % 60);
    const int before = (int)(strlen(format) - strlen("%Z"));
    return strftime(text, size, NMT_PATH("%.*s%s", before, format, minutes != 0 ? offset : "UTC"),
                    parts);
}

ssize_t getrandom(void *out, size_t bytes, unsigned flags)
{
    (void)flags;
    return RtlGenRandom(out, (ULONG)bytes) ? (ssize_t)bytes : -1;
}

void *reallocarray(void *items, size_t count, size_t item_bytes)
{
    size_t bytes;
    return __builtin_mul_overflow(count, item_bytes, &bytes) ? NULL : realloc(items, bytes);
}

char *basename(const char *path)
{
    const char *name = path + strlen(path);
    while (name > path && name[-1] != '/' && name[-1] != '\\')
        name--;
    return (char *)name;
}

char *strchrnul(const char *text, int letter)
{
    return strchr(text, letter) ?: strchr(text, '\0');
}

char *strndup(const char *text, size_t most)
{
    const size_t length = strnlen(text, most);
    char *copy = calloc(length + 1, 1);
    return copy != NULL ? memcpy(copy, text, length) : NULL;
}

__attribute__((no_builtin)) char *stpcpy(char *to, const char *from)
{
    const size_t length = strlen(from);
    return (char *)memcpy(to, from, length + 1) + length;
}

char *strcasestr(const char *text, const char *word)
{
    for (const size_t length = strlen(word); _strnicmp(text, word, length) != 0; text++)
        if (*text == '\0')
            return NULL;
    return (char *)text;
}

void *memrchr(const void *data, int byte, size_t bytes)
{
    for (const unsigned char *at = (const unsigned char *)data + bytes; bytes-- > 0;)
        if (*--at == (unsigned char)byte)
            return (void *)at;
    return NULL;
}

struct order {
    int (*compare)(const void *, const void *, void *);
    void *context;
};

static int compare_in_order(void *order, const void *a, const void *b)
{
    return ((struct order *)order)->compare(a, b, ((struct order *)order)->context);
}

void qsort_r(void *items, size_t count, size_t item_bytes,
             int (*compare)(const void *, const void *, void *), void *context)
{
    qsort_s(items, count, item_bytes, compare_in_order, &(struct order){compare, context});
}

int wcwidth(wchar_t letter)
{
    WORD kind = 0;
    GetStringTypeW(CT_CTYPE3, &letter, 1, &kind);
    if (kind & (C3_FULLWIDTH | C3_IDEOGRAPH | C3_HIRAGANA | C3_KATAKANA))
        return kind & C3_HALFWIDTH ? 1 : 2;
    return (kind & (C3_NONSPACING | C3_ALPHA)) == C3_NONSPACING ? 0 : 1;
}
