#include "environment.h"

#include "api/config.h"
#include "following.h"
#include "lookup.h"
#include "os/linux/seccomp.h"
#include "os/linux/syscall.h"
#include "os/os.h"
#include "program.h"
#include "thread/process.h"

#include <alloca.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define SEPARATORS ": "

bool nmt_sets_variable(const char *entry, const char *name)
{
    size_t length = strlen(name);
    return strncmp(entry, name, length) == 0 && entry[length] == '=';
}

static const char *file_name(const char *path, size_t length)
{
    const char *slash = memrchr(path, '/', length);
    return slash != NULL ? slash + 1 : path;
}

/* By file name, since the path may be bare or hold $LIB. */
static bool names_shim(const char *path, size_t length)
{
    const char *own = nmt_shim_module()->l_name;
    const char *own_name = file_name(own, strlen(own)), *name = file_name(path, length);
    return (size_t)(path + length - name) == strlen(own_name) &&
           memcmp(name, own_name, strlen(own_name)) == 0;
}

const char *nmt_find_shim(const char *entry, size_t *length)
{
    if (!nmt_sets_variable(entry, "LD_PRELOAD"))
        return NULL;
    for (const char *path = entry + strlen(NMT_PRELOAD_PREFIX); *path != '\0';
         path += *length + (path[*length] != '\0')) {
        *length = nmt_word_length(path, SEPARATORS);
        if (names_shim(path, *length))
            return path;
    }
    return NULL;
}

const char *nmt_shims_entry(char *const *variables)
{
    while (*variables != NULL && nmt_find_shim(*variables, &(size_t){0}) == NULL)
        variables++;
    return *variables;
}

static char other_libcs_shim[PATH_MAX];

static void locate_other_shim(enum nmt_libc own_libc)
{
    const char *own = nmt_shim_module()->l_name, *name = file_name(own, strlen(own));
    const size_t folder_length = (size_t)(name - own), inner_length = strlen(NMT_MUSL_FOLDER);
    if (strlen(own) + inner_length >= sizeof other_libcs_shim)
        return;
    if (own_libc == NMT_GLIBC)
        stpcpy(stpcpy(mempcpy(other_libcs_shim, own, folder_length), NMT_MUSL_FOLDER), name);
    else if (folder_length > inner_length &&
             strncmp(name - inner_length, NMT_MUSL_FOLDER, inner_length) == 0)
        stpcpy(mempcpy(other_libcs_shim, own, folder_length - inner_length), name);
}

const char *nmt_shim_for(enum nmt_libc libc)
{
    if (libc == NMT_THIS_LIBC)
        return nmt_shim_module()->l_name;
    return other_libcs_shim[0] != '\0' ? other_libcs_shim : NULL;
}

/* Any but the other libc's own path is taken for a shim of our libc. */
bool nmt_names_unfit_shim(const char *entry, enum nmt_libc libc)
{
    size_t length;
    const char *path = nmt_find_shim(entry, &length);
    return path != NULL && (libc == NMT_THIS_LIBC) == (length == strlen(other_libcs_shim) &&
                                                       memcmp(path, other_libcs_shim, length) == 0);
}

char *nmt_replace_shim(const char *entry, const char *shim, char *room)
{
    size_t length;
    const char *path = nmt_find_shim(entry, &length);
    stpcpy(stpcpy(mempcpy(room, entry, (size_t)(path - entry)), shim), path + length);
    return room;
}

bool nmt_can_read_shim(const char *path, size_t length)
{
    if (length >= PATH_MAX || path[0] != '/' || memchr(path, '$', length) != NULL)
        return true;
    char *copy = alloca(length + 1);
    *(char *)mempcpy(copy, path, length) = '\0';
    long result = NMT_SYSCALL(SYS_faccessat, AT_FDCWD, copy, R_OK);
    return result != -ENOENT && result != -EACCES;
}

/* The sanitizers read /proc/self/environ only up to the first empty entry, so what is left over
 * becomes a variable there. */
void nmt_cut_text(char *start, char *end)
{
    size_t rest_length = strlen(end);
    memmove(start, end, rest_length + 1);
    if (end - start > 1) {
        memset(start + rest_length + 1, '_', (size_t)(end - start - 2));
        end[rest_length - 1] = '=';
    }
}

bool nmt_remove_shim(char *entry)
{
    const char *list = entry + strlen(NMT_PRELOAD_PREFIX);
    size_t length;
    for (char *path; (path = (char *)nmt_find_shim(entry, &length)) != NULL;) {
        char *rest = path + length + (path[length] != '\0');
        if (*rest == '\0' && path > list)
            path--; /* the last library takes the separator before it */
        nmt_cut_text(path, rest);
    }
    return list[0] != '\0';
}

static bool stays_unfollowed(char *entry)
{
    static const char *const names[] = {NMT_CONFIG_VARIABLES};
    for (size_t i = 0; i < NMT_COUNT_OF(names); i++)
        if (nmt_sets_variable(entry, names[i]))
            return false;
    return !nmt_sets_variable(entry, "LD_PRELOAD") || nmt_remove_shim(entry);
}

/* Some programs find the auxiliary vector by walking past the end of the environment, so the words
 * that were left over become entries to be ignored. */
static void close_gap(char **end, char **old_end)
{
    *end = NULL;
    for (char **word = end + 1; word < old_end && (old_end - end) % 2 == 0; word += 2)
        *word = (char *)AT_IGNORE;
}

/* unsetenv() would do nothing: libc has yet to point environ at this array. */
void nmt_tidy_environment(char **variables, bool follows_children)
{
    locate_other_shim(NMT_THIS_LIBC);
    if (follows_children && nmt_current_level() != NMT_LEVEL_OFF)
        nmt_following_start();
    const uint32_t added = nmt_additions_received();
    char **kept = variables;
    for (; *variables != NULL; variables++) {
        char *entry = *variables;
        *variables = NULL;
        if (!nmt_sets_variable(entry, NMT_SECCOMP_VARIABLE) && nmt_additions_undo(added, entry) &&
            (follows_children || stays_unfollowed(entry)))
            *kept++ = entry;
    }
    close_gap(kept, variables);
}

void nmt_export_filters(void)
{
    char *filters = (char *)nmt_seccomp_filters(), **entry = environ;
    if (filters == NULL || entry == NULL)
        return;
    while (*entry != NULL && !nmt_sets_variable(*entry, NMT_SECCOMP_VARIABLE))
        entry++;
    if (*entry != NULL) {
        *entry = filters;
        return;
    }
    size_t bytes = (size_t)(entry - environ) * sizeof *entry;
    char **longer = nmt_os_map(bytes + 2 * sizeof *entry);
    if (longer != NULL) {
        *(char **)mempcpy(longer, environ, bytes) = filters;
        environ = longer;
    }
}
