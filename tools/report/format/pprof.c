/* A gzipped pprof heap profile. Protocol buffers that are written one after another read as one, so
 * each record goes out as a profile of its own, and no tree of them is ever built. */
#include "profile.pb-c.h"
#include "report/format/names.h"
#include "report/format/notes.h"
#include "report/format/rows.h"
#include "report/format/writers.h"

#include <stdlib.h>
#include <zlib.h>

#define PROFILE(...)  (&(Nmt__Pprof__Profile){MESSAGE(profile), __VA_ARGS__})
#define MESSAGE(name) .base = PROTOBUF_C_MESSAGE_INIT(&nmt__pprof__##name##__descriptor)

enum {
    GZIP_WINDOW_BITS = 15 + 16,
    GZIP_MEMORY_LEVEL = 8,
    STANDARD_TYPES = NMT_METRIC_TOTAL_BLOCKS + 1, /* every heap profile has the first metrics */
};

static const char *const type_names[NMT_METRICS] = {
    [NMT_METRIC_TOTAL_BLOCKS] = "alloc_objects", [NMT_METRIC_TOTAL_BYTES] = "alloc_space",
    [NMT_METRIC_LIVE_BLOCKS] = "inuse_objects",  [NMT_METRIC_LIVE_BYTES] = "inuse_space",
    [NMT_METRIC_AT_PEAK] = "peak_space",         [NMT_METRIC_RESERVED] = "reserved_space",
    [NMT_METRIC_COMMITTED] = "committed_space",  [NMT_METRIC_LOST_BYTES] = "lost_space",
    [NMT_METRIC_LOST_BLOCKS] = "lost_objects",   [NMT_METRIC_TEMPORARY] = "temporary_objects",
};

struct profile {
    struct nmt_page *page;
    z_stream gzip;
    NMT_ARRAY(uint8_t) packed;
    struct nmt_name_list strings, modules;
    enum nmt_metric types[STANDARD_TYPES + 1];
    size_t type_count;
    uint32_t *frame_locations;                         /* 0 until the frame is written */
    uint32_t mark_locations[NMT_STACK_UNREADABLE + 1]; /* likewise, by how a stack ends */
    uint32_t location_count;
    NMT_ARRAY(uint64_t) path; /* of the next sample */
};

static void compress_packed(struct profile *profile, size_t bytes, int flush)
{
    uint8_t piece[16 * 1024];
    profile->gzip.next_in = profile->packed.at;
    profile->gzip.avail_in = (uInt)bytes;
    do {
        profile->gzip.next_out = piece;
        profile->gzip.avail_out = sizeof piece;
        deflate(&profile->gzip, flush);
        fwrite_unlocked(piece, 1, sizeof piece - profile->gzip.avail_out, profile->page->out);
    } while (profile->gzip.avail_out == 0);
}

static void emit(struct profile *profile, const Nmt__Pprof__Profile *part)
{
    if (nmt_array_reserve(&profile->packed, nmt__pprof__profile__get_packed_size(part)))
        compress_packed(profile, nmt__pprof__profile__pack(part, profile->packed.at), Z_NO_FLUSH);
    else
        profile->page->out_of_memory = true;
}

/* Printable, since pprof copies names to the terminal. */
static int64_t string(struct profile *profile, const char *text)
{
    size_t known = profile->strings.all.count;
    uint32_t number = nmt_name_number(profile->page, &profile->strings, text);
    if (profile->strings.all.count > known) {
        char *printable = (char *)nmt_name_printable(profile->page, text);
        emit(profile, PROFILE(.n_strings = 1, .strings = &printable));
    }
    return number;
}

static uint64_t mapping(struct profile *profile, const char *module, const char *build_id)
{
    size_t known = profile->modules.all.count;
    uint64_t id = nmt_name_number(profile->page, &profile->modules, module) + 1;
    if (profile->modules.all.count > known) {
        /* Addresses are offsets. The flags keep pprof from looking for the binary. */
        Nmt__Pprof__Mapping *record = &(Nmt__Pprof__Mapping){MESSAGE(mapping),
                                                             .id = id,
                                                             .limit = INT64_MAX,
                                                             .file = string(profile, module),
                                                             .build_id = string(profile, build_id),
                                                             .has_functions = true,
                                                             .has_files = true,
                                                             .has_lines = true,
                                                             .has_inlined_frames = true};
        emit(profile, PROFILE(.n_mappings = 1, .mappings = &record));
    }
    return id;
}

static uint32_t new_location(struct profile *profile, const struct nmt_frame *frame)
{
    uint32_t id = ++profile->location_count;
    Nmt__Pprof__Function *function = &(Nmt__Pprof__Function){
        MESSAGE(function), .id = id, .name = string(profile, frame->function),
        .file = string(profile, frame->file)};
    Nmt__Pprof__Line *line =
        &(Nmt__Pprof__Line){MESSAGE(line), .function_id = id, .line = frame->line};
    Nmt__Pprof__Location *location = &(Nmt__Pprof__Location){
        MESSAGE(location),
        .id = id,
        .address = frame->offset,
        .n_lines = 1,
        .lines = &line,
        .mapping_id =
            *frame->module != '\0' ? mapping(profile, frame->module, frame->build_id) : 0};
    emit(profile, PROFILE(.n_functions = 1, .functions = &function, .n_locations = 1,
                          .locations = &location));
    return id;
}

static uint32_t named_location(struct profile *profile, const char *name)
{
    return new_location(profile, &(struct nmt_frame){.function = name, .file = "", .module = ""});
}

static void add_stack_to_path(struct profile *profile, const struct nmt_site *site)
{
    const struct nmt_snapshot *snapshot = profile->page->snapshot;
    for (uint32_t node = site->stack; node != NMT_EMPTY_STACK;
         node = snapshot->nodes.at[node].parent) {
        uint32_t frame = snapshot->nodes.at[node].frame;
        if (profile->frame_locations[frame] == 0)
            profile->frame_locations[frame] = new_location(profile, &snapshot->frames.at[frame]);
        nmt_page_push(profile->page, &profile->path, profile->frame_locations[frame]);
    }
    if (nmt_site_mark(site) == NULL)
        return;
    uint32_t *mark = &profile->mark_locations[site->stack != NMT_EMPTY_STACK ? site->end : 0];
    if (*mark == 0)
        *mark = named_location(profile, nmt_site_mark(site));
    nmt_page_push(profile->page, &profile->path, *mark);
}

static void emit_sample(struct profile *profile, const struct nmt_row *row)
{
    const struct nmt_snapshot *snapshot = profile->page->snapshot;
    int64_t values[STANDARD_TYPES + 1], any = 0;
    for (size_t i = 0; i < profile->type_count; i++)
        any |= values[i] = row->values[profile->types[i]];
    if (any == 0)
        return;
    const char *category = "";
    profile->path.count = 0;
    if (nmt_plain_view(profile->page) == NMT_VIEW_STACK) {
        add_stack_to_path(profile, &snapshot->sites.at[row->source]);
        category = snapshot->categories.at[snapshot->sites.at[row->source].category].path;
    } else {
        nmt_page_push(profile->page, &profile->path, named_location(profile, row->name));
    }
    Nmt__Pprof__Label *label = &(Nmt__Pprof__Label){
        MESSAGE(label), .key = string(profile, "category"), .text = string(profile, category)};
    Nmt__Pprof__Sample *sample = &(Nmt__Pprof__Sample){MESSAGE(sample),
                                                       .n_location_ids = profile->path.count,
                                                       .location_ids = profile->path.at,
                                                       .n_values = profile->type_count,
                                                       .values = values,
                                                       .n_labels = *category != '\0',
                                                       .labels = &label};
    emit(profile, PROFILE(.n_samples = 1, .samples = &sample));
}

static Nmt__Pprof__ValueType value_type(struct profile *profile, const char *type, const char *unit)
{
    return (Nmt__Pprof__ValueType){MESSAGE(value_type), .type = string(profile, type),
                                   .unit = string(profile, unit)};
}

/* pprof takes the first mapping for the program. */
static void emit_executable(struct profile *profile)
{
    const struct nmt_snapshot *snapshot = profile->page->snapshot;
    const char *build_id = "";
    NMT_EACH (frame, snapshot->frames) {
        if (frame->module == snapshot->process.executable)
            build_id = frame->build_id;
    }
    mapping(profile, snapshot->process.executable, build_id);
}

static void emit_head(struct profile *profile)
{
    struct nmt_page *page = profile->page;
    string(profile, "");
    for (size_t i = 0; i < profile->type_count; i++) {
        enum nmt_metric metric = profile->types[i];
        Nmt__Pprof__ValueType type = value_type(profile, type_names[metric],
                                                nmt_metric_is_count(metric) ? "count" : "bytes");
        emit(profile,
             PROFILE(.n_sample_types = 1, .sample_types = &(Nmt__Pprof__ValueType *){&type}));
    }
    Nmt__Pprof__ValueType period_type = value_type(profile, "space", "bytes");
    emit(profile,
         PROFILE(.unix_ns = page->snapshot->taken_unix_ns, .period_type = &period_type,
                 .period = page->snapshot->process.sample_bytes ?: 1,
                 .default_sample_type = string(profile, type_names[page->options->metric])));
    struct nmt_notes notes = nmt_page_notes(page);
    NMT_EACH (note, notes)
        emit(profile, PROFILE(.n_comments = 1, .comments = &(int64_t){string(profile, *note)}));
    emit_executable(profile);
}

void nmt_write_pprof(struct nmt_page *page)
{
    enum nmt_metric metric = page->options->metric;
    bool standard = (int)metric < STANDARD_TYPES;
    struct profile profile = {
        .page = page,
        .types = {NMT_METRIC_TOTAL_BLOCKS, NMT_METRIC_TOTAL_BYTES, NMT_METRIC_LIVE_BLOCKS,
                  NMT_METRIC_LIVE_BYTES, metric},
        .type_count = STANDARD_TYPES + !standard,
        .frame_locations = nmt_page_zeroed(page, page->snapshot->frames.count, sizeof(uint32_t)),
    };
    struct nmt_ranking ranking = nmt_view_ranking(page);
    page->out_of_memory |= deflateInit2(&profile.gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS,
                                        GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK;
    if (!page->out_of_memory) {
        emit_head(&profile);
        NMT_EACH (rank, ranking)
            emit_sample(&profile, rank->row);
        compress_packed(&profile, 0, Z_FINISH);
    }
    deflateEnd(&profile.gzip);
    free(profile.packed.at);
    free(profile.path.at);
    nmt_name_list_free(&profile.strings);
    nmt_name_list_free(&profile.modules);
}
