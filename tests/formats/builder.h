/* Builds snapshots by hand. */
#ifndef NMT_TESTS_BUILDER_H
#define NMT_TESTS_BUILDER_H

#include "report/snapshot.h"

/* Process 42, "/bin/app --serve", which has been running at detail level for a minute. */
struct nmt_snapshot *build_snapshot(void);
uint32_t build_category(struct nmt_snapshot *snapshot, const char *path);
/* frames is "outer,...,inner". Each is NAME or NAME@MODULE; one with a + in its name is unnamed. */
uint32_t build_stack(struct nmt_snapshot *snapshot, const char *frames);
/* Adds the site, and its figures to its category and that one's ancestors. */
uint32_t build_site(struct nmt_snapshot *snapshot, struct nmt_site site);
/* A site whose blocks are all still live. */
uint32_t build_live(struct nmt_snapshot *snapshot, const char *category, const char *frames,
                    int64_t bytes, int64_t blocks);

#endif
