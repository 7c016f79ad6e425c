/* The C library has no streams but those of files, so the others go through a temporary one. */
#include "report/files.h"
#include "report/windows/win32.h"

#include <inttypes.h>

struct relay {
    struct relay *older;
    FILE *stream;
    cookie_io_functions_t functions;
    void *cookie;
    char **text; /* these two for open_memstream() */
    size_t *bytes;
};

static _Thread_local struct relay *newest;

static FILE *stream_of(int fd, const char *mode)
{
    FILE *stream = fd >= 0 ? fdopen(fd, mode) : NULL;
    if (stream == NULL && fd >= 0)
        close(fd);
    return stream;
}

FILE *fopen(const char *path, const char *mode)
{
    const int flags =
        mode[0] == 'r' ? O_RDONLY : O_WRONLY | O_CREAT | (mode[0] == 'a' ? O_APPEND : O_TRUNC);
    return stream_of(open(path, flags, DEFFILEMODE), (char[]){mode[0], 'b', '\0'});
}

FILE *fopencookie(void *cookie, const char *mode, cookie_io_functions_t functions)
{
    (void)mode;
    wchar_t wide[MAX_PATH + 1] = L"";
    char path[PATH_MAX];
    uint64_t random = 0;
    getrandom(&random, sizeof random, 0);
    GetTempPathW(NMT_COUNT_OF(wide), wide);
    nmt_narrow_path(path, wide);
    struct relay *relay = malloc(sizeof *relay);
    FILE *stream = relay != NULL ? stream_of(open(NMT_PATH("%snmt-%" PRIx64, path, random),
                                                  O_RDWR | O_CREAT | O_EXCL | O_TEMPORARY, 0600),
                                             "w+b")
                                 : NULL;
    if (stream == NULL) {
        free(relay);
        return NULL;
    }
    *relay = (struct relay){newest, stream, functions, .cookie = cookie};
    newest = relay;
    return stream;
}

static ssize_t append(void *cookie, const char *data, size_t bytes)
{
    const struct relay *relay = cookie;
    char *longer = realloc(*relay->text, *relay->bytes + bytes + 1);
    if (longer == NULL)
        return 0;
    memcpy(longer + *relay->bytes, data, bytes);
    longer[ *relay->bytes += bytes] = '\0';
    *relay->text = longer;
    return (ssize_t)bytes;
}

FILE *open_memstream(char **text, size_t *bytes)
{
    FILE *stream = fopencookie(NULL, "w", (cookie_io_functions_t){append});
    if (stream == NULL)
        return NULL;
    newest->cookie = newest;
    newest->text = text;
    newest->bytes = bytes;
    *text = calloc(1, 1);
    *bytes = 0;
    return stream;
}

static bool deliver(const struct relay *relay)
{
    char piece[4096];
    if (ferror(relay->stream) || fflush(relay->stream) != 0)
        return false;
    rewind(relay->stream);
    for (size_t bytes; (bytes = fread(piece, 1, sizeof piece, relay->stream)) > 0;)
        if (relay->functions.write(relay->cookie, piece, bytes) != (ssize_t)bytes)
            return false;
    return !ferror(relay->stream);
}

int fclose(FILE *stream)
{
#undef fclose
    struct relay **link = &newest;
    while (*link != NULL && (*link)->stream != stream)
        link = &(*link)->older;
    struct relay *relay = *link;
    if (relay != NULL)
        *link = relay->older;
    const bool is_delivered = relay == NULL || deliver(relay);
    free(relay);
    return fclose(stream) == 0 && is_delivered ? 0 : EOF;
}
