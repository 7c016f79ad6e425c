#include "environment.h"

#include "api/config.h"
#include "lookup.h"
#include "os/linux/seccomp.h"
#include "os/os.h"
#include "program.h"

#include <string.h>
#include <unistd.h>

#define SEPARATORS ": "

bool nmt_sets_variable(const char *entry, const char *name)
{
    size_t length = strlen(name);
    return strncmp(entry, name, length) == 0 && entry[length] == '=';
}

/* By file name, since the path may be bare or hold $LIB. */
static bool names_shim(const char *path, size_t length)
{
    const char *own_name = basename(nmt_shim_module()->l_name);
    const char *slash = memrchr(path, '/', length);
    const char *name = slash != NULL ? slash + 1 : path;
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

bool nmt_remove_shim(char *entry)
{
    const char *list = entry + strlen(NMT_PRELOAD_PREFIX);
    size_t length;
    for (char *path; (path = (char *)nmt_find_shim(entry, &length)) != NULL;) {
        char *rest = path + length + (path[length] != '\0');
        size_t rest_length = strlen(rest);
        if (rest_length == 0 && path > list)
            path--; /* the last library takes the separator before it */
        memmove(path, rest, rest_length);
        memset(path + rest_length, 0, (size_t)(rest - path));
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

/* unsetenv() would do nothing: libc has yet to point environ at this array. */
void nmt_tidy_environment(char **variables, bool follows_children)
{
    char **kept = variables;
    for (; *variables != NULL; variables++) {
        char *entry = *variables;
        *variables = NULL;
        if (!nmt_sets_variable(entry, NMT_SECCOMP_VARIABLE) &&
            (follows_children || stays_unfollowed(entry)))
            *kept++ = entry;
    }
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
