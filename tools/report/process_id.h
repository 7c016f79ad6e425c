/* What users call a process.
 *
 * That is the PID which it has, or had, in our PID namespace. One in a container that no nmt saw
 * alive has only its own, which many share, so it gets a tag as well: 1@3fa9c2. */
#ifndef NMT_REPORT_PROCESS_ID_H
#define NMT_REPORT_PROCESS_ID_H

#include "report/proc.h"

/* The tag, if any, above 32 bits of PID. So a plain PID is an id, and 0 is none. */
typedef uint64_t nmt_process_id;

static inline uint32_t nmt_id_pid(nmt_process_id id)
{
    return (uint32_t)id;
}

static inline bool nmt_id_is_tagged(nmt_process_id id)
{
    return id != nmt_id_pid(id);
}

nmt_process_id nmt_id_tagged(const struct nmt_proc_identity *identity);

/* 0 if text is no id. */
nmt_process_id nmt_id_parse(const char *text);

struct nmt_id_text {
    char text[sizeof "4294967295@ffffffff"];
};

struct nmt_id_text nmt_id_text(nmt_process_id id);

#endif
