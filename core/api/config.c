#include "api/config.h"

#include "arch/stack.h"
#include "base/size.h"

#include <string.h>

#define TEXT_OF_(number) #number
#define TEXT_OF(number)  TEXT_OF_(number)

struct setting {
    const char *name;
    const char *raw;   /* NULL if it is not set */
    const char *value; /* without the blanks around it */
    size_t length;
};

static struct setting setting_of(const char *name)
{
    static const char blanks[] = " \t\r\n";
    struct setting setting = {name, nmt_os_getenv(name), "", 0};
    if (setting.raw != NULL) {
        setting.value = setting.raw + strspn(setting.raw, blanks);
        setting.length = strlen(setting.value);
        while (setting.length > 0 && strchr(blanks, setting.value[setting.length - 1]) != NULL)
            setting.length--;
    }
    return setting;
}

/* strncasecmp() needs a locale, which may not be there yet. */
static bool is_word(const struct setting *setting, const char *word)
{
    if (setting->length != strlen(word))
        return false;
    for (size_t i = 0; i < setting->length; i++) {
        char letter = setting->value[i];
        if ((letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter) != word[i])
            return false;
    }
    return true;
}

static void reject(const struct setting *setting, const char *expected, const char *fallback)
{
    if (setting->length > 0)
        nmt_os_warn((const char *[]){setting->name, "=\"", setting->raw, "\" is not ", expected,
                                     "; using ", fallback, NULL});
}

static nmt_level read_level(nmt_level fallback)
{
    static const char *const names[] = {NMT_LEVEL_NAMES};
    struct setting setting = setting_of("NMT_LEVEL");
    for (size_t level = 0; level < NMT_COUNT_OF(names); level++)
        if (is_word(&setting, names[level]))
            return (nmt_level)level;
    reject(&setting, "off, summary, sampled or detail", names[fallback]);
    return fallback;
}

static bool read_switch(const char *name, bool fallback)
{
    static const char *const words[] = {"0", "1", "no", "yes", "off", "on", "false", "true"};
    struct setting setting = setting_of(name);
    for (size_t i = 0; i < NMT_COUNT_OF(words); i++)
        if (is_word(&setting, words[i]))
            return i % 2 == 1;
    reject(&setting, "0 or 1", words[fallback]);
    return fallback;
}

static uint32_t read_depth(void)
{
    struct setting setting = setting_of("NMT_DEPTH");
    bool is_number = strspn(setting.value, "0123456789") == setting.length;
    uint32_t depth = 0;
    for (size_t i = 0; is_number && i < setting.length && depth <= NMT_MAX_DEPTH; i++)
        depth = depth * 10 + (uint32_t)(setting.value[i] - '0');
    if (depth >= 1 && depth <= NMT_MAX_DEPTH)
        return depth;
    reject(&setting, "a number from 1 to " TEXT_OF(NMT_MAX_DEPTH), TEXT_OF(NMT_DEFAULT_DEPTH));
    return NMT_DEFAULT_DEPTH;
}

static uint64_t read_size(const char *name, uint64_t least, uint64_t most, const char *expected,
                          uint64_t fallback)
{
    struct setting setting = setting_of(name);
    uint64_t bytes;
    if (nmt_parse_size(setting.value, &bytes) && bytes >= least && bytes <= most)
        return bytes;
    reject(&setting, expected, "the default");
    return fallback;
}

struct nmt_config nmt_config_read(void)
{
    if (nmt_upcalls.role() == NMT_ROLE_ATTACHED)
        return (struct nmt_config){.depth = NMT_DEFAULT_DEPTH,
                                   .sample_bytes = NMT_DEFAULT_SAMPLE_BYTES,
                                   .follows_forks = true};
    const bool is_preloaded = nmt_upcalls.role() == NMT_ROLE_PRELOADED;
    struct nmt_config config;
    config.level = read_level(is_preloaded ? NMT_LEVEL_DETAIL : NMT_LEVEL_SUMMARY);
    config.depth = read_depth();
    /* A tiny cap is refused, since whoever writes 64 does not mean bytes. */
    config.memory_bytes =
        read_size("NMT_MEMORY", NMT_LEAST_MEMORY_BYTES, UINT64_MAX, NMT_MEMORY_HINT, 0);
    config.sample_bytes = (uint32_t)read_size("NMT_SAMPLE", 1, NMT_MOST_SAMPLE_BYTES,
                                              NMT_SAMPLE_HINT, NMT_DEFAULT_SAMPLE_BYTES);
    config.publishes = read_switch("NMT_PUBLISH", is_preloaded);
    config.keeps_ledger = read_switch("NMT_KEEP", false);
    config.follows_forks = read_switch("NMT_FOLLOW", true);
    config.guards = read_switch("NMT_GUARD", false);
    config.awaits_scan = read_switch("NMT_LEAKS", false);
    config.folder = nmt_os_getenv("NMT_DIR");
    config.limits = nmt_os_getenv("NMT_LIMIT");
    return config;
}
