#include "report/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

char *nmt_format_path(char path[PATH_MAX], const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (vsnprintf(path, PATH_MAX, format, arguments) >= PATH_MAX)
        path[0] = '\0';
    va_end(arguments);
    return path;
}

int nmt_open_regular(const char *path, struct stat *status)
{
    if (stat(path, status) != 0)
        return -1;
    if (!S_ISREG(status->st_mode)) {
        errno = S_ISDIR(status->st_mode) ? EISDIR : EINVAL;
        return -1;
    }
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd >= 0)
        fstat(fd, status);
    return fd;
}

/* Under sudo, HOME may be another user's. */
static bool is_own_folder(const char *path, bool makes)
{
    struct stat status;
    if (makes)
        mkdir(path, S_IRWXU);
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid();
}

bool nmt_user_folder(char path[PATH_MAX], const char *variable, const char *in_home, bool makes)
{
    const char *chosen = secure_getenv(variable), *home = secure_getenv("HOME");
    const bool is_chosen = chosen != NULL && chosen[0] == '/';
    const char *base = is_chosen ? chosen : home;
    if (base == NULL || base[0] != '/' || !is_own_folder(base, makes && is_chosen))
        return false;
    const char *rest = NMT_PATH("%s/nmt", is_chosen ? "" : NMT_PATH("/%s", in_home));
    for (const char *end = rest; *end != '\0';) {
        end = strchrnul(end + 1, '/');
        if (!is_own_folder(nmt_format_path(path, "%s%.*s", base, (int)(end - rest), rest), makes))
            return false;
    }
    return true;
}
