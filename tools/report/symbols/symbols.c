#include "report/symbols/symbols.h"

#include "report/files.h"
#include "report/progress.h"
#include "report/symbols/image.h"
#include "report/symbols/names.h"
#include "report/symbols/perf_map.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_CACHED_BINARIES = 256 /* each may hold a descriptor */
};

const struct nmt_shared_places *nmt_shared_places;

struct nmt_binary {
    struct nmt_file_identity identity;
    struct nmt_image *image; /* NULL until it is opened */
    struct nmt_findings findings;
    NMT_ARRAY(struct nmt_place) places; /* all that were ever looked up */
    struct nmt_row_index place_index;
};

/* A return address in code that no file holds. */
struct generated {
    uint64_t address;
    struct nmt_return *entry;
};
typedef NMT_ARRAY(struct generated) generated_list;

static void free_findings(struct nmt_findings *findings)
{
    free(findings->frames.at);
    nmt_texts_free(&findings->texts);
}

static void free_binaries(struct nmt_symbols *symbols)
{
    NMT_EACH (each, symbols->binaries) {
        struct nmt_binary *binary = *each;
        nmt_image_close(binary->image);
        free_findings(&binary->findings);
        free(binary->places.at);
        free(binary->place_index.slots);
        free(binary);
    }
    free(symbols->binaries.at);
    *symbols = (struct nmt_symbols){.held = symbols->held, .held_root = symbols->held_root};
}

void nmt_symbols_free(struct nmt_symbols *symbols)
{
    free_binaries(symbols);
    nmt_held_files_free(&symbols->held);
}

void nmt_symbols_trim(struct nmt_symbols *symbols)
{
    if (symbols->binaries.count > MAX_CACHED_BINARIES)
        free_binaries(symbols);
}

static struct nmt_file_identity identity_of(const struct nmt_named_module *module)
{
    struct nmt_file_identity identity = {.path = module->path,
                                         .file_bytes = module->record->file_bytes,
                                         .modified_unix_ns = module->record->modified_unix_ns};
    nmt_build_id_text(identity.build_id, module->record->build_id, module->record->build_id_bytes);
    return identity;
}

static struct nmt_binary *known_binary(const struct nmt_symbols *symbols,
                                       const struct nmt_named_module *module)
{
    struct nmt_file_identity identity = identity_of(module);
    NMT_EACH (known, symbols->binaries) {
        if (nmt_is_same_build(&(*known)->identity, &identity))
            return *known;
    }
    return NULL;
}

struct nmt_code_file *nmt_symbols_code_file(struct nmt_symbols *symbols,
                                            const struct nmt_named_module *module)
{
    struct nmt_binary *binary =
        module->record->kind == NMT_MODULE_ELF ? known_binary(symbols, module) : NULL;
    return binary != NULL && binary->image != NULL ? nmt_image_code(binary->image) : NULL;
}

int nmt_compare_returns(const void *a, const void *b)
{
    return NMT_ORDER(((const struct nmt_return *)a)->code, ((const struct nmt_return *)b)->code);
}

static struct nmt_binary *find_binary(struct nmt_symbols *symbols,
                                      const struct nmt_named_module *module)
{
    struct nmt_binary *known = known_binary(symbols, module);
    if (known != NULL)
        return known;
    struct nmt_binary *binary = calloc(1, sizeof *binary);
    if (binary == NULL || !nmt_array_push(&symbols->binaries, binary)) {
        free(binary);
        return NULL;
    }
    binary->identity = identity_of(module);
    binary->identity.path = nmt_findings_text(&binary->findings, module->path);
    return binary;
}

static void open_binary(struct nmt_binary *binary, struct nmt_loader loader)
{
    if (binary->image != NULL && nmt_image_facts(binary->image).is_open)
        return;
    nmt_image_close(binary->image);
    binary->image = nmt_image_open(&binary->identity, loader);
}

void nmt_symbols_hold(struct nmt_symbols *symbols, const struct nmt_named_module *module,
                      pid_t live_pid)
{
    const struct nmt_file_identity identity = identity_of(module);
    if (module->record->kind == NMT_MODULE_ELF)
        nmt_held_files_add(&symbols->held, &identity,
                           (struct nmt_loader){live_pid, .address = module->record->address});
}

static void add_notes(const struct nmt_binary *binary, struct nmt_snapshot *snapshot)
{
    const char *path = binary->identity.path;
    const struct nmt_image_facts facts = nmt_image_facts(binary->image);
    if (!facts.is_open && !nmt_has_prefix(path, "linux-vdso"))
        nmt_snapshot_warn(snapshot, "%s %s" NMT_NAMELESS_NOTE_END, path,
                          facts.changed ? "has changed since it was loaded" : "cannot be read");
    if (facts.note != NULL)
        nmt_snapshot_warn(snapshot, "%s", facts.note);
    if (facts.server_note != NULL)
        nmt_snapshot_warn(snapshot, "%s", facts.server_note);
}

static const struct nmt_place *known_place(const struct nmt_binary *binary, uint64_t address)
{
    NMT_EACH_MATCH (row, &binary->place_index, nmt_hash_word(0, address)) {
        if (binary->places.at[row].address == address)
            return &binary->places.at[row];
    }
    return NULL;
}

static bool index_place(struct nmt_binary *binary, size_t row)
{
    return nmt_row_index_add(&binary->place_index, nmt_hash_word(0, binary->places.at[row].address),
                             row);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a ?: "", *(char *const *)b ?: "");
}

/* DWARF describes only the function that the linker happened to keep, so its lines are not used. */
static char *name_of_twins(const struct nmt_place *place)
{
    char *names[] = {nmt_bare_name(place->twins[0]), nmt_bare_name(place->twins[1])}, *text = NULL;
    qsort(names, NMT_COUNT_OF(names), sizeof *names, compare_names);
    if (names[0] == NULL || asprintf(&text, "%s or %s%s", names[0], names[1],
                                     place->twins[2] != NULL ? " or others" : "") < 0)
        text = NULL;
    free(names[0]);
    free(names[1]);
    return text;
}

/* Looks up the binary's places from first on. */
static void look_up(struct nmt_binary *binary, size_t first)
{
    struct nmt_findings *findings = &binary->findings;
    struct nmt_place *places = binary->places.at + first;
    size_t count = binary->places.count - first;
    nmt_image_find(binary->image, places, count, findings);

    struct nmt_source_frame frame = {"", "", 0};
    for (size_t i = 0; i < count; i++) {
        struct nmt_place *place = &places[i];
        findings->out_of_memory |= !index_place(binary, first + i);
        if (place->twins[1] == NULL && (place->frame_count > 0 || place->symbol == NULL))
            continue;
        char *name = place->twins[1] != NULL ? name_of_twins(place) : nmt_bare_name(place->symbol);
        frame.function = nmt_findings_text(findings, name);
        free(name);
        place->first_frame = (uint32_t)findings->frames.count;
        place->frame_count = nmt_array_push(&findings->frames, frame);
    }
}

/* Gives entry its next frame inwards, whose function may be "". */
static void add_frame(struct nmt_naming *naming, struct nmt_return *entry, struct nmt_frame frame)
{
    char label[NAME_MAX + 32];
    frame.named = frame.function[0] != '\0';
    if (!frame.named) {
        snprintf(label, sizeof label, "%.*s+0x%" PRIx64, NAME_MAX, basename(frame.module),
                 frame.offset);
        frame.function = label;
    }
    if (entry->frame_count == 0)
        entry->first_frame = (uint32_t)naming->frames.count;
    if (nmt_array_push(&naming->frames, nmt_snapshot_frame(naming->snapshot, &frame)))
        entry->frame_count++;
    else
        naming->snapshot->out_of_memory = true;
}

static struct nmt_frame plain_frame(const char *function, const char *module, uint64_t offset)
{
    return (struct nmt_frame){
        .function = function, .file = "", .module = module, .build_id = "", .offset = offset};
}

static uint64_t file_address(const struct nmt_module *module, const struct nmt_return *entry)
{
    return module->file_address + (entry->code - module->first_code);
}

static void add_source_frames(struct nmt_naming *naming, const struct nmt_binary *binary,
                              struct nmt_return *entry, uint64_t address)
{
    struct nmt_frame frame = plain_frame("", binary->identity.path, address);
    frame.build_id = binary->identity.build_id;
    const struct nmt_place *place = known_place(binary, address - 1);
    if (place == NULL || place->frame_count == 0) {
        add_frame(naming, entry, frame);
        return;
    }
    for (uint32_t i = place->frame_count; i-- > 0; frame.inlined = true) {
        const struct nmt_source_frame *source = &binary->findings.frames.at[place->first_frame + i];
        frame.function = source->function;
        frame.file = source->file;
        frame.line = source->line;
        add_frame(naming, entry, frame);
    }
}

/* Of one build, a stripped file tells less than a whole one, and their sizes differ. */
static uint64_t shared_key(const struct nmt_binary *binary)
{
    const struct nmt_file_identity *identity = &binary->identity;
    const struct nmt_image_facts facts = nmt_image_facts(binary->image);
    const uint64_t words[] = {nmt_hash_text(identity->build_id), nmt_hash_text(identity->path),
                              identity->modified_unix_ns, facts.binary_bytes, facts.debug_bytes};
    return nmt_hash_bytes(0, words, sizeof words);
}

static void take_shared_places(struct nmt_binary *binary, const struct nmt_module *module,
                               const struct nmt_return *returns, size_t count)
{
    const uint64_t key = shared_key(binary);
    for (size_t i = 0; i < count; i++) {
        struct nmt_place place = {.address = file_address(module, &returns[i]) - 1};
        if (known_place(binary, place.address) == NULL &&
            nmt_shared_places->find(key, &place, &binary->findings))
            binary->findings.out_of_memory |= !nmt_array_push(&binary->places, place) ||
                                              !index_place(binary, binary->places.count - 1);
    }
}

/* Whoever took them would not get the note. */
static void share_places(const struct nmt_binary *binary, size_t first)
{
    if (nmt_image_facts(binary->image).note != NULL || binary->findings.out_of_memory)
        return;
    const uint64_t key = shared_key(binary);
    for (size_t row = first; row < binary->places.count; row++)
        nmt_shared_places->add(key, &binary->places.at[row], &binary->findings);
}

static bool name_elf_code(struct nmt_symbols *symbols, struct nmt_naming *naming,
                          const struct nmt_named_module *module, struct nmt_return *returns,
                          size_t count)
{
    struct nmt_binary *binary = find_binary(symbols, module);
    if (binary == NULL)
        return false;
    nmt_progress("reading the symbols of", module->path);
    open_binary(binary, (struct nmt_loader){naming->live_pid, module->record->address,
                                            nmt_held_files_path(&symbols->held, &binary->identity),
                                            symbols->held_root});
    if (binary->image == NULL)
        return false;
    const bool is_open = nmt_image_facts(binary->image).is_open;
    const bool shares = nmt_shared_places != NULL && is_open;
    if (shares)
        take_shared_places(binary, module->record, returns, count);

    size_t known = binary->places.count;
    for (size_t i = 0; i < count && is_open; i++) {
        struct nmt_place place = {.address = file_address(module->record, &returns[i]) - 1};
        if (known_place(binary, place.address) == NULL)
            binary->findings.out_of_memory |= !nmt_array_push(&binary->places, place);
    }
    if (binary->places.count > known)
        look_up(binary, known);
    if (shares)
        share_places(binary, known);
    add_notes(binary, naming->snapshot);
    for (size_t i = 0; i < count; i++)
        add_source_frames(naming, binary, &returns[i], file_address(module->record, &returns[i]));
    return !binary->findings.out_of_memory;
}

static int compare_generated(const void *a, const void *b)
{
    return NMT_ORDER(((const struct generated *)a)->address,
                     ((const struct generated *)b)->address);
}

static bool name_generated_code(const struct nmt_symbols *symbols, struct nmt_naming *naming,
                                generated_list *list)
{
    struct nmt_place *places = calloc(list->count, sizeof *places);
    if (places == NULL)
        return false;
    nmt_array_sort(list, compare_generated);
    for (size_t i = 0; i < list->count; i++)
        places[i] = (struct nmt_place){.address = list->at[i].address - 1, .symbol = ""};

    struct nmt_findings findings = {0};
    FILE *map =
        nmt_perf_map_open(&naming->snapshot->process,
                          (struct nmt_loader){naming->live_pid, .held_root = symbols->held_root});
    if (map != NULL) {
        nmt_perf_map_find(map, places, list->count, &findings);
        fclose(map);
    }
    for (size_t i = 0; i < list->count; i++)
        add_frame(naming, list->at[i].entry,
                  plain_frame(places[i].symbol, NMT_GENERATED_MODULE, list->at[i].address));
    free_findings(&findings);
    free(places);
    return !findings.out_of_memory;
}

static bool name_module(struct nmt_symbols *symbols, struct nmt_naming *naming,
                        const struct nmt_named_module *module, struct nmt_return *returns,
                        size_t count, generated_list *generated)
{
    const struct nmt_module *record = module->record;
    if (record->kind == NMT_MODULE_ELF)
        return name_elf_code(symbols, naming, module, returns, count);
    for (struct nmt_return *entry = returns; entry < returns + count; entry++) {
        uint32_t offset = entry->code - record->first_code;
        if (record->kind == NMT_MODULE_NAMED)
            add_frame(naming, entry, plain_frame(module->path, NMT_GENERATED_MODULE, offset));
        else if (!nmt_array_push(generated, (struct generated){record->address + offset, entry}))
            return false;
    }
    return true;
}

void nmt_symbols_name(struct nmt_symbols *symbols, struct nmt_naming *naming)
{
    struct nmt_return *returns = naming->returns.at;
    size_t count = naming->returns.count, next = 0;
    generated_list generated = {0};
    bool ok = true;
    NMT_EACH (module, naming->modules) {
        uint32_t first_code = module->record->first_code;
        while (next < count && returns[next].code < first_code)
            next++;
        size_t first = next;
        while (next < count && returns[next].code - first_code < module->record->code_bytes)
            next++;
        if (next > first)
            ok &= name_module(symbols, naming, module, returns + first, next - first, &generated);
    }
    if (generated.count > 0)
        ok &= name_generated_code(symbols, naming, &generated);
    free(generated.at);

    NMT_EACH (entry, naming->returns) {
        if (entry->frame_count == 0)
            add_frame(naming, entry, plain_frame("", "[unknown]", entry->code));
    }
    naming->snapshot->out_of_memory |= !ok;
}
