#include "report/process_id.h"

#include "base/hash.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_TAG = 0xffffff };

nmt_process_id nmt_id_tagged(const struct nmt_proc_identity *identity)
{
    const uint64_t hash = nmt_mix(nmt_mix(identity->pid_namespace) + identity->start_ticks);
    return (1 + hash % MOST_TAG) << 32 | identity->pid;
}

nmt_process_id nmt_id_parse(const char *text)
{
    char *end;
    const long long pid = strtoll(text, &end, 10);
    const bool is_tagged = end[0] == '@' && isxdigit((unsigned char)end[1]);
    const uint64_t tag = is_tagged ? strtoull(end + 1, &end, 16) : 0;
    if (end[strspn(end, " \t\r\n")] != '\0' || pid <= 0 || pid > INT_MAX || tag > MOST_TAG)
        return 0;
    return tag << 32 | (uint64_t)pid;
}

struct nmt_id_text nmt_id_text(nmt_process_id id)
{
    struct nmt_id_text result;
    snprintf(result.text, sizeof result.text, nmt_id_is_tagged(id) ? "%u@%06x" : "%u",
             nmt_id_pid(id), (uint32_t)(id >> 32));
    return result;
}
