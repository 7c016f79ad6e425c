#include "serve/counters.h"

#include "base/compiler.h"

/* A row may leave the ranking and return, so it is remembered until so many more have come. */
enum { MOST_ABSENT = 4096 };

struct cli_counter {
    uint64_t key; /* a hash of the family and the label */
    int64_t figure, sum;
    bool is_present;
};

static struct cli_counter *find_or_add(struct cli_counters *counters, uint64_t key)
{
    NMT_EACH_MATCH (row, &counters->index, key) {
        if (counters->all.at[row].key == key)
            return &counters->all.at[row];
    }
    return nmt_array_push(&counters->all, (struct cli_counter){.key = key}) &&
                   nmt_row_index_add(&counters->index, key, counters->all.count - 1)
               ? &counters->all.at[counters->all.count - 1]
               : NULL;
}

static bool forget_absent(struct cli_counters *counters)
{
    free(counters->index.slots);
    counters->index = (struct nmt_row_index){0};
    size_t kept = 0;
    bool has_room = true;
    NMT_EACH (counter, counters->all) {
        if (counter->is_present) {
            has_room &= nmt_row_index_add(&counters->index, counter->key, kept);
            counters->all.at[kept++] = *counter;
        }
    }
    counters->all.count = kept;
    return has_room;
}

bool cli_counters_apply(struct cli_counters *counters, struct nmt_series_list *list,
                        const struct nmt_process *process)
{
    /* A child's start is an estimate, and another at each reading, until its first operation. */
    const uint64_t origin =
        process->flags & NMT_LEDGER_FORKED ? process->family : (uint64_t)process->started_unix_ns;
    NMT_EACH (counter, counters->all) {
        counter->is_present = false;
        if (origin != counters->origin)
            counter->figure = 0;
    }
    counters->origin = origin;
    size_t present = 0;
    NMT_EACH (series, list->all) {
        if (!nmt_series_is_counter(series))
            continue;
        struct cli_counter *counter = find_or_add(
            counters, nmt_hash_word(nmt_hash_text(series->label), (uint64_t)series->family));
        if (counter == NULL)
            return false;
        counter->sum += NMT_MAX(series->value - counter->figure, 0);
        counter->figure = series->value;
        counter->is_present = true;
        series->value = counter->sum;
        present++;
    }
    return counters->all.count <= present + MOST_ABSENT || forget_absent(counters);
}

void cli_counters_free(struct cli_counters *counters)
{
    free(counters->all.at);
    free(counters->index.slots);
}
