/* What the shim does when its process starts and ends. */
#include "binding.h"
#include "config.h"
#include "lookup.h"
#include "modules.h"
#include "process.h"

#include <string.h>
#include <unistd.h>

#define PRELOAD_PREFIX     "LD_PRELOAD="
#define PRELOAD_SEPARATORS ": "

bool nmt_is_preloaded = true;

static void describe_heap(void)
{
    if (nmt_is_defined_ahead("malloc")) {
        nmt_note_flag(NMT_LEDGER_HEAP_HIDDEN);
    } else {
        const char *path = nmt_next_module("malloc")->l_name;
        nmt_publish_store(&nmt_header()->allocator, nmt_text_add(path, strlen(path)));
    }
}

/* By file name, since the entry may be bare or hold $LIB. */
static bool names_shim(const char *entry, size_t length)
{
    const char *own_name = basename(nmt_shim_module()->l_name);
    const char *slash = memrchr(entry, '/', length);
    const char *name = slash != NULL ? slash + 1 : entry;
    return (size_t)(entry + length - name) == strlen(own_name) &&
           memcmp(name, own_name, strlen(own_name)) == 0;
}

/* Edits in place. Returns whether any library is left. */
static bool remove_shim_from(char *list)
{
    char *entry = list;
    while (*entry != '\0') {
        size_t length = strcspn(entry, PRELOAD_SEPARATORS);
        char *rest = entry + length + (entry[length] != '\0');
        if (!names_shim(entry, length)) {
            entry = rest;
            continue;
        }
        size_t rest_length = strlen(rest);
        if (rest_length == 0 && entry > list)
            entry--; /* the last entry takes the separator before it */
        memmove(entry, rest, rest_length);
        memset(entry + rest_length, 0, (size_t)(rest - entry));
    }
    return list[0] != '\0';
}

static bool is_own_variable(const char *variable)
{
    static const char *const names[] = {NMT_CONFIG_VARIABLES};
    size_t length = strcspn(variable, "=");
    for (size_t i = 0; i < NMT_COUNT_OF(names); i++)
        if (strlen(names[i]) == length && memcmp(variable, names[i], length) == 0)
            return true;
    return false;
}

/* unsetenv() would do nothing: libc has yet to point environ at this array. */
static void leave_environment(char **variables)
{
    char **kept = variables;
    for (; *variables != NULL; variables++) {
        char *variable = *variables;
        *variables = NULL;
        bool is_preload = strncmp(variable, PRELOAD_PREFIX, strlen(PRELOAD_PREFIX)) == 0;
        if (is_preload ? remove_shim_from(variable + strlen(PRELOAD_PREFIX))
                       : !is_own_variable(variable))
            *kept++ = variable;
    }
}

/* The shim is linked with -z initfirst, so this runs before any code of the program or of its
 * libraries could probe for a hook or start a child. */
__attribute__((constructor(101))) static void start(int count, char **arguments, char **variables)
{
    (void)count, (void)arguments;
    nmt_hooks_bind();
    if (!nmt_start())
        return;
    describe_heap();
    if (!nmt_is_interposing())
        return;
    if (!nmt_is_defined_ahead("free"))
        nmt_modules_watch_loader();
    if (nmt_current_level() == NMT_LEVEL_OFF) /* which is final */
        nmt_hooks_withdraw();
    if (!nmt_follows_children())
        leave_environment(variables);
}

/* Shells and forked workers end this way, past the destructor that closes the books. */
NMT_HOOK void _exit(int status)
{
    nmt_finish();
    NMT_NEXT(_exit)(status);
    __builtin_unreachable();
}

NMT_HOOK void _Exit(int status) __attribute__((alias("_exit"), noreturn));

/* A shared AddressSanitizer ends the program if any library comes before it, unless told not to. */
NMT_HOOK const char *__asan_default_options(void);

const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
