#include "ledger/names.h"

#include "base/digits.h"

#include <string.h>

static char *append(char *end, uint64_t number, const char *then)
{
    struct nmt_digits digits;
    const char *parts[] = {nmt_digits(number, 10, &digits), then};
    for (size_t i = 0; i < NMT_COUNT_OF(parts); i++) {
        memcpy(end, parts[i], strlen(parts[i]) + 1);
        end += strlen(parts[i]);
    }
    return end;
}

void nmt_write_ledger_name(char *name, const struct nmt_ledger_header *identity)
{
    append(append(append(name, identity->pid, "-"), identity->pid_namespace, "-"),
           identity->start_ticks, NMT_LEDGER_SUFFIX);
}

/* Moves past a number and the text that follows it. NULL if they are not there. */
static const char *past_number(const char *name, const char *then)
{
    const char *end = name;
    while (end != NULL && *end >= '0' && *end <= '9')
        end++;
    return end != name && strncmp(end, then, strlen(then)) == 0 ? end + strlen(then) : NULL;
}

static bool is_number_and(const char *name, const char *suffix)
{
    name = past_number(name, suffix);
    return name != NULL && *name == '\0';
}

bool nmt_is_ledger_name(const char *name)
{
    return is_number_and(past_number(past_number(name, "-"), "-"), NMT_LEDGER_SUFFIX);
}

bool nmt_is_note_name(const char *name)
{
    return is_number_and(name, NMT_UNTRACKED_SUFFIX);
}

bool nmt_is_allowance_name(const char *name)
{
    return is_number_and(name, NMT_ALLOWANCE_SUFFIX);
}

const char *nmt_run_folder_name(const char *path)
{
    const char *slash = strrchr(path, '/'), *name = slash != NULL ? slash + 1 : path;
    const size_t length = strlen(NMT_RUN_FOLDER_PREFIX);
    const char *rest =
        strncmp(name, NMT_RUN_FOLDER_PREFIX, length) == 0 ? past_number(name + length, "-") : NULL;
    return rest != NULL && strlen(rest) == strlen("XXXXXX") ? name : NULL;
}
