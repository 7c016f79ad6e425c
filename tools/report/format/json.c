/* The JSON report. A tree of a million sites would take gigabytes, so the long arrays are written
 * a row at a time, and Jansson encodes only the parts that hold names. */
#include "report/format/json_values.h"
#include "report/format/size_rows.h"
#include "report/format/wrappers.h"
#include "report/format/writers.h"

#include <inttypes.h>
#include <stdlib.h>

struct stream {
    struct nmt_page *page;
    bool array_is_empty;
    const char **category_paths; /* encoded, on first use */
    /* Only the frames that are used are written, numbered in the order of first use. */
    uint32_t *frame_numbers; /* plus one */
    NMT_ARRAY(uint32_t) frames_used;
};

/* Takes over value. */
static void put_value(struct stream *stream, json_t *value, size_t flags)
{
    struct nmt_page *page = stream->page;
    page->out_of_memory |= json_dumpf(value, page->out, flags) != 0 && !ferror(page->out);
    json_decref(value);
}

static void put_number(struct stream *stream, const char *before, int64_t number)
{
    char digits[NMT_DECIMAL_BYTES];
    fputs_unlocked(before, stream->page->out);
    fwrite_unlocked(digits, 1, (size_t)(nmt_put_decimal(digits, number) - digits),
                    stream->page->out);
}

static void put_key(struct stream *stream, const char *key)
{
    fputs_unlocked(",\"", stream->page->out);
    fputs_unlocked(key, stream->page->out);
    fputs_unlocked("\":", stream->page->out);
}

static void put_field(struct stream *stream, const char *key, int64_t number)
{
    put_key(stream, key);
    put_number(stream, "", number);
}

/* word is ours, and needs no escapes. */
static void put_word(struct stream *stream, const char *key, const char *word)
{
    fprintf(stream->page->out, ",\"%s\":\"%s\"", key, word);
}

static void open_array(struct stream *stream, const char *key)
{
    fprintf(stream->page->out, ",\n\"%s\":[", key);
    stream->array_is_empty = true;
}

static void next_item(struct stream *stream)
{
    fputs_unlocked(stream->array_is_empty ? "\n" : ",\n", stream->page->out);
    stream->array_is_empty = false;
}

static void put_end(struct stream *stream, char bracket)
{
    fputc_unlocked(bracket, stream->page->out);
}

/* Every row of a long array starts with its category. */
static void open_row(struct stream *stream, uint32_t category)
{
    struct nmt_page *page = stream->page;
    const char **path = &stream->category_paths[category];
    if (*path == NULL) {
        json_t *name = nmt_json_name(page, page->snapshot->categories.at[category].path);
        *path = nmt_page_own(page, json_dumps(name, JSON_ENCODE_ANY));
        json_decref(name);
    }
    next_item(stream);
    fputs_unlocked("{\"category\":", page->out);
    fputs_unlocked(*path != NULL ? *path : "", page->out);
}

static void put_stack(struct stream *stream, const char *key, uint32_t stack)
{
    const struct nmt_node *nodes = stream->page->snapshot->nodes.at;
    put_key(stream, key);
    fputc_unlocked('[', stream->page->out);
    for (uint32_t node = stack; node != NMT_EMPTY_STACK; node = nodes[node].parent) {
        uint32_t *number = &stream->frame_numbers[nodes[node].frame];
        if (*number == 0) {
            nmt_page_push(stream->page, &stream->frames_used, nodes[node].frame);
            *number = (uint32_t)stream->frames_used.count;
        }
        put_number(stream, node == stack ? "" : ",", *number - 1);
    }
    put_end(stream, ']');
}

static int64_t count_wrappers(struct nmt_page *page, uint32_t stack)
{
    int64_t count = 0;
    for (uint32_t owner = nmt_stack_owner(page, stack).node; stack != owner; count++)
        stack = page->snapshot->nodes.at[stack].parent;
    return count;
}

static bool shows_sizes(const struct nmt_page *page)
{
    return page->options->view == NMT_VIEW_SIZE ||
           (page->options->detail && page->snapshot->has_sizes);
}

static void put_size(struct stream *stream, const char *separator, const struct nmt_size_row *size)
{
    const uint64_t least = nmt_range_least_bytes(size->range);
    fputs_unlocked(separator, stream->page->out);
    put_number(stream, "{\"least_bytes\":", (int64_t)least);
    put_field(stream, "most_bytes", (int64_t)(2 * least - (least > 0)));
    put_field(stream, "live_bytes", size->live_bytes);
    put_field(stream, "live_blocks", size->live_blocks);
    put_end(stream, '}');
}

static void put_histogram(struct stream *stream)
{
    const struct nmt_rows rows = nmt_rows_of_sizes(stream->page);
    open_array(stream, "sizes");
    NMT_EACH (row, rows)
        put_size(stream, row == rows.at ? "\n" : ",\n",
                 &(struct nmt_size_row){.range = row->source,
                                        .live_bytes = row->values[NMT_METRIC_LIVE_BYTES],
                                        .live_blocks = row->values[NMT_METRIC_LIVE_BLOCKS]});
    put_end(stream, ']');
}

static void put_site_sizes(struct stream *stream, struct nmt_row_sizes sizes)
{
    fputs_unlocked(",\"sizes\":[", stream->page->out);
    NMT_EACH (size, sizes)
        put_size(stream, size == sizes.at ? "" : ",", size);
    put_end(stream, ']');
}

static void put_sites(struct stream *stream, struct nmt_ranking ranking)
{
    static const char *const ends[] = {"whole", "cut", "no_rule", "unreadable"};
    struct nmt_page *page = stream->page;
    const struct nmt_rows rows =
        shows_sizes(page) ? nmt_rows_of_view(page, NMT_VIEW_STACK) : (struct nmt_rows){0};
    const struct nmt_row_sizes sizes = nmt_sizes_of_rows(page, rows);
    open_array(stream, "sites");
    NMT_EACH (rank, ranking) {
        const struct nmt_site *site = &page->snapshot->sites.at[rank->row->source];
        const char *fate = nmt_row_fate(rank->row, page->options->metric);
        open_row(stream, site->category);
        for (int metric = 0; metric < NMT_METRICS; metric++) {
            if (nmt_snapshot_has_metric(page->snapshot, metric))
                put_field(stream, nmt_metric_keys[metric], site->values[metric]);
        }
        put_field(stream, "peak_committed_bytes", site->peak_committed_bytes);
        if (page->snapshot->process.sample_bytes != 0) {
            put_key(stream, "error");
            put_value(stream, nmt_json_errors(page, site->variances), JSON_COMPACT);
        }
        if (*fate != '\0')
            put_word(stream, "fate", fate);
        if (rows.row_of_site != NULL)
            put_site_sizes(stream, nmt_sizes_of_row(sizes, rows.row_of_site[rank->row->source]));
        put_word(stream, "end", ends[site->end]);
        put_field(stream, "wrappers", count_wrappers(page, site->stack));
        put_stack(stream, "stack", site->stack);
        put_end(stream, '}');
    }
    put_end(stream, ']');
}

static void put_rows(struct stream *stream, struct nmt_ranking ranking)
{
    open_array(stream, "rows");
    NMT_EACH (rank, ranking) {
        next_item(stream);
        put_value(stream, nmt_json_row(stream->page, rank->row), JSON_COMPACT);
    }
    put_end(stream, ']');
}

static void put_growth(struct stream *stream)
{
    const struct nmt_snapshot *snapshot = stream->page->snapshot;
    const bool *kept = nmt_sites_kept(stream->page);
    open_array(stream, "growth");
    NMT_EACH (growth, snapshot->growth) {
        if (kept == NULL || !kept[growth->site])
            continue;
        open_row(stream, snapshot->sites.at[growth->site].category);
        put_field(stream, "grown_bytes", growth->grown_bytes);
        put_field(stream, "bytes_per_second", growth->bytes_per_second);
        put_key(stream, "bytes");
        put_value(stream, nmt_json_integers(stream->page, growth->bytes, snapshot->timeline.count),
                  JSON_COMPACT);
        put_stack(stream, "stack", snapshot->sites.at[growth->site].stack);
        put_end(stream, '}');
    }
    put_end(stream, ']');
}

static void put_leaks(struct stream *stream, const bool *kept)
{
    const struct nmt_snapshot *snapshot = stream->page->snapshot;
    open_array(stream, "leaks");
    NMT_EACH (leak, snapshot->leaks) {
        if (kept == NULL || !kept[leak->site])
            continue;
        open_row(stream, snapshot->sites.at[leak->site].category);
        put_field(stream, "direct_bytes", leak->direct_bytes);
        put_field(stream, "direct_blocks", leak->direct_blocks);
        put_field(stream, "indirect_bytes", leak->indirect_bytes);
        put_field(stream, "indirect_blocks", leak->indirect_blocks);
        put_field(stream, "cycles", leak->cycles);
        put_stack(stream, "stack", snapshot->sites.at[leak->site].stack);
        put_end(stream, '}');
    }
    put_end(stream, ']');
}

/* They name each other by index, so no filter applies. */
static void put_holders(struct stream *stream)
{
    const struct nmt_snapshot *snapshot = stream->page->snapshot;
    open_array(stream, "holders");
    NMT_EACH (holder, snapshot->holders) {
        open_row(stream, snapshot->sites.at[holder->site].category);
        if (holder->root[0] != '\0') {
            put_key(stream, "root");
            put_value(stream, nmt_json_name(stream->page, holder->root), JSON_ENCODE_ANY);
        } else {
            put_field(stream, "parent", holder->parent);
        }
        put_field(stream, "bytes", holder->bytes);
        put_field(stream, "blocks", holder->blocks);
        put_stack(stream, "stack", snapshot->sites.at[holder->site].stack);
        put_end(stream, '}');
    }
    put_end(stream, ']');
}

static void put_thread_stacks(struct stream *stream)
{
    const struct nmt_snapshot *snapshot = stream->page->snapshot;
    open_array(stream, "thread_stacks");
    NMT_EACH (stacks, snapshot->thread_stacks) {
        open_row(stream, stacks->category);
        put_field(stream, "threads", stacks->threads);
        put_field(stream, "reserved_bytes", stacks->reserved_bytes);
        if (snapshot->has_touched_bytes)
            put_field(stream, "touched_bytes", stacks->touched_bytes);
        put_stack(stream, "stack", stacks->stack);
        put_end(stream, '}');
    }
    put_end(stream, ']');
}

static void put_regions(struct stream *stream)
{
    static const char *const uses[] = {"program", "allocator", "thread_stack"};
    open_array(stream, "regions");
    NMT_EACH (region, stream->page->snapshot->regions) {
        open_row(stream, region->category);
        put_field(stream, "space", region->space);
        fprintf(stream->page->out,
                ",\"base\":\"0x%" PRIx64 "\",\"bytes\":%" PRIu64 ",\"committed\":%s", region->base,
                region->bytes, region->committed ? "true" : "false");
        put_word(stream, "use", uses[region->use]);
        put_stack(stream, "reserve_stack", region->reserve_stack);
        put_stack(stream, "commit_stack", region->commit_stack);
        put_end(stream, '}');
    }
    put_end(stream, ']');
}

static void put_frames(struct stream *stream)
{
    struct nmt_page *page = stream->page;
    open_array(stream, "frames");
    NMT_EACH (frame, stream->frames_used) {
        next_item(stream);
        put_value(stream, nmt_json_frame(page, &page->snapshot->frames.at[*frame]), JSON_COMPACT);
    }
    put_end(stream, ']');
}

static struct nmt_ranking rank_live_sites(struct nmt_page *page)
{
    struct nmt_ranking ranking = nmt_rank(page, nmt_rows_of_view(page, NMT_VIEW_STACK),
                                          page->options->metric, NMT_BY_METRIC);
    ranking.count = nmt_page_limit(page, ranking.count, SIZE_MAX);
    return ranking;
}

void nmt_write_json(struct nmt_page *page)
{
    const struct nmt_snapshot *snapshot = page->snapshot;
    struct stream stream = {
        .page = page,
        .category_paths = nmt_page_zeroed(page, snapshot->categories.count, sizeof(const char *)),
        .frame_numbers = nmt_page_zeroed(page, snapshot->frames.count, sizeof(uint32_t)),
    };
    enum nmt_view view = nmt_plain_view(page);
    /* The size view has a histogram, and the stacks with theirs. */
    const bool has_sites = view == NMT_VIEW_STACK || view == NMT_VIEW_SIZE;
    struct nmt_ranking ranking =
        view == NMT_VIEW_SIZE ? rank_live_sites(page) : nmt_view_ranking(page);
    if (page->out_of_memory)
        return;
    fputc('{', page->out);
    put_value(&stream, nmt_json_summary(page), JSON_COMPACT | JSON_EMBED);
    put_word(&stream, "view", nmt_view_names[view]);
    put_word(&stream, "metric", nmt_metric_names[page->options->metric]);
    if (shows_sizes(page))
        put_histogram(&stream);
    (has_sites ? put_sites : put_rows)(&stream, ranking);
    put_growth(&stream);
    if (snapshot->leaks.count + snapshot->holders.count > 0) {
        put_leaks(&stream, nmt_sites_kept(page));
        put_holders(&stream);
    }
    put_thread_stacks(&stream);
    if (page->options->detail)
        put_regions(&stream);
    put_frames(&stream);
    fputs("}\n", page->out);
    free(stream.frames_used.at);
}
