#include "following.h"

#include "api/config.h"
#include "base/digits.h"
#include "base/upcalls.h"
#include "environment.h"
#include "ledger/linux/folder.h"
#include "lookup.h"
#include "program.h"

#include <string.h>

/* Its value is the set, in decimal. */
#define ADDED_VARIABLE "NMT_ADDED"

/* A set has a bit for each of these, and then one for the shim in front of LD_PRELOAD. */
static const char *const names[] = {NMT_CONFIG_VARIABLES};
enum { SETTINGS = NMT_COUNT_OF(names), SHIM_BIT = 1u << SETTINGS };
_Static_assert(SETTINGS + 3 <= NMT_MOST_ADDITIONS, "the shim's entry and two of ADDED_VARIABLE");

static char *settings[SETTINGS]; /* the run's, as entries; hosts overwrite the originals */
static const char *folder;

void nmt_following_start(void)
{
    const char *chosen = nmt_os_getenv("NMT_DIR");
    if (chosen == NULL || nmt_run_folder_name(chosen) == NULL ||
        nmt_shim_module()->l_name[0] != '/')
        return;
    const char *values[SETTINGS];
    size_t bytes = 0;
    for (size_t i = 0; i < SETTINGS; i++)
        if ((values[i] = nmt_os_getenv(names[i])) != NULL)
            bytes += strlen(names[i]) + strlen(values[i]) + sizeof "=";
    char *room = nmt_upcalls.own_memory(bytes);
    for (size_t i = 0; i < SETTINGS && room != NULL; i++) {
        if (values[i] == NULL)
            continue;
        settings[i] = room;
        room = stpcpy(stpcpy(room, names[i]), "=");
        folder = values[i] == chosen ? room : folder;
        room = stpcpy(room, values[i]) + 1;
    }
}

const char *nmt_run_folder(void)
{
    return folder;
}

static uint32_t bit_of(const char *entry)
{
    for (size_t i = 0; i < SETTINGS && entry[0] == 'N'; i++)
        if (nmt_sets_variable(entry, names[i]))
            return 1u << i;
    return 0;
}

static bool begins_with_shim(const char *entry, size_t *length)
{
    return nmt_find_shim(entry, length) == entry + strlen(NMT_PRELOAD_PREFIX);
}

struct nmt_additions nmt_additions_for(char *const *variables)
{
    if (folder == NULL)
        return (struct nmt_additions){0};
    struct nmt_additions additions = {.shim = nmt_shim_module()->l_name};
    for (size_t i = 0; i < SETTINGS; i++)
        additions.set |= (uint32_t)(settings[i] != NULL) << i;
    const char *preload = NULL; /* the loader heeds the last */
    for (; *variables != NULL; variables++) {
        if (nmt_sets_variable(*variables, "NMT_DIR") &&
            strcmp(*variables + strlen("NMT_DIR="), folder) != 0)
            return (struct nmt_additions){0};
        additions.set &= ~bit_of(*variables);
        preload = nmt_sets_variable(*variables, "LD_PRELOAD") ? *variables : preload;
    }
    additions.room_bytes = sizeof ADDED_VARIABLE "=" + sizeof(struct nmt_digits);
    if (preload == NULL || !begins_with_shim(preload, &(size_t){0})) {
        additions.set |= SHIM_BIT;
        additions.preload = preload;
        additions.room_bytes += strlen(preload ?: NMT_PRELOAD_PREFIX) + strlen(additions.shim) +
                                sizeof NMT_MUSL_FOLDER ":";
    }
    return additions;
}

char **nmt_additions_write(const struct nmt_additions *additions, char **entries, char *room)
{
    char **next = entries;
    if (additions->set & SHIM_BIT) {
        *next++ = room;
        room = stpcpy(stpcpy(room, NMT_PRELOAD_PREFIX), additions->shim);
        if (additions->preload != NULL)
            room = stpcpy(stpcpy(room, ":"), additions->preload + strlen(NMT_PRELOAD_PREFIX));
        room++;
    }
    for (size_t i = 0; i < SETTINGS; i++)
        if (additions->set >> i & 1)
            *next++ = settings[i];
    struct nmt_digits digits;
    stpcpy(stpcpy(room, ADDED_VARIABLE "="), nmt_digits(additions->set, 10, &digits));
    /* nmt_tidy_environment() can close only an even gap. */
    do
        *next++ = room;
    while ((next - entries - (additions->preload != NULL)) % 2 != 0);
    return next;
}

uint32_t nmt_additions_received(void)
{
    return (uint32_t)nmt_read_digits(nmt_os_getenv(ADDED_VARIABLE) ?: "");
}

bool nmt_additions_undo(uint32_t set, char *entry)
{
    size_t length;
    if (!(set & SHIM_BIT) || !begins_with_shim(entry, &length))
        return !(set & bit_of(entry)) && !nmt_sets_variable(entry, ADDED_VARIABLE);
    char *list = entry + strlen(NMT_PRELOAD_PREFIX);
    if (list[length] == '\0')
        return false;
    nmt_cut_text(list, list + length + 1);
    return true;
}
