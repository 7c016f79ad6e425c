/* The settings that a process takes from its environment when nmt starts. */
#ifndef NMT_API_CONFIG_H
#define NMT_API_CONFIG_H

#include <nmt/base.h>

#define NMT_DEFAULT_DEPTH        128
#define NMT_LEAST_MEMORY_BYTES   (1 << 20)
#define NMT_DEFAULT_SAMPLE_BYTES (512 << 10)
#define NMT_MOST_SAMPLE_BYTES    (1 << 30)
#define NMT_MEMORY_HINT          "a size from 1M up, such as 64M or 1.5 GiB"
#define NMT_SAMPLE_HINT          "a size from 1 to 1G, such as 64k or 2 MiB"
/* By nmt_level. */
#define NMT_LEVEL_NAMES "off", "summary", "detail", "sampled"
#define NMT_CONFIG_VARIABLES                                                                       \
    "NMT_LEVEL", "NMT_DEPTH", "NMT_PUBLISH", "NMT_KEEP", "NMT_FOLLOW", "NMT_DIR", "NMT_LIMIT",     \
        "NMT_GUARD", "NMT_MEMORY", "NMT_SAMPLE", "NMT_PLAN", "NMT_LEAKS"

struct nmt_config {
    nmt_level level;
    uint32_t depth;
    uint64_t memory_bytes; /* NMT_MEMORY, or 0 */
    uint32_t sample_bytes; /* NMT_SAMPLE */
    bool publishes;        /* NMT_PUBLISH */
    bool keeps_ledger;     /* NMT_KEEP: somebody else will save it and remove it */
    bool follows_forks;    /* NMT_FOLLOW */
    bool awaits_scan;      /* NMT_LEAKS: `nmt run` looks for leaks when the process exits */
    bool guards;           /* NMT_GUARD */
    /* NMT_DIR and NMT_LIMIT, or NULL. They lie in the environment. */
    const char *folder, *limits;
};

/* A bad value gets a line on standard error, and the default. */
struct nmt_config nmt_config_read(void);

#endif
