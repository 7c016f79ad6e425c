#include "serve/places.h"

#include "report/symbols/symbols.h"
#include "serve/table.h"

#define LIFE_NS (600 * NMT_NS_PER_SECOND)

enum { MOST_BYTES = 64 << 20 }; /* past it, further names are not shared */

/* It never changes once it is in the table. The texts follow the frames. */
struct place {
    struct cli_entry entry; /* by build and address */
    int64_t expires_ns;
    uint32_t bytes, frame_count;
    struct nmt_source_frame frames[];
};

static struct cli_table places;
static atomic_size_t used_bytes;
static _Atomic int64_t paused_until_ns;

static void destroy_place(void *place)
{
    used_bytes -= ((struct place *)place)->bytes;
    free(place);
}

static bool find_place(uint64_t build, struct nmt_place *place, struct nmt_findings *findings)
{
    cli_rcu_read_begin();
    const struct place *known = cli_table_find(&places, (struct cli_key){build, place->address});
    place->first_frame = (uint32_t)findings->frames.count;
    for (uint32_t i = 0; known != NULL && i < known->frame_count; i++) {
        const struct nmt_source_frame frame = {
            nmt_findings_text(findings, known->frames[i].function),
            nmt_findings_text(findings, known->frames[i].file), known->frames[i].line};
        if (nmt_array_push(&findings->frames, frame))
            place->frame_count++;
        else
            findings->out_of_memory = true;
    }
    cli_rcu_read_end();
    return known != NULL;
}

static const char *append(char **end, const char *text)
{
    const char *copy = *end;
    *end = stpcpy(*end, text) + 1;
    return copy;
}

static void add_place(uint64_t build, const struct nmt_place *place,
                      const struct nmt_findings *findings)
{
    const struct nmt_source_frame *frames = findings->frames.at;
    const uint32_t first = place->first_frame, count = place->frame_count;
    size_t bytes = sizeof(struct place) + count * sizeof *frames;
    for (uint32_t i = first; i < first + count; i++)
        bytes += strlen(frames[i].function) + strlen(frames[i].file) + 2;
    const int64_t now_ns = cli_now_ns();
    struct place *added =
        used_bytes + bytes <= MOST_BYTES && now_ns >= paused_until_ns ? malloc(bytes) : NULL;
    if (added == NULL)
        return;
    used_bytes += bytes;
    *added = (struct place){
        .expires_ns = now_ns + LIFE_NS, .bytes = (uint32_t)bytes, .frame_count = count};
    char *end = (char *)(added->frames + count);
    for (uint32_t i = 0; i < count; i++) {
        added->frames[i] = frames[first + i];
        added->frames[i].function = append(&end, frames[first + i].function);
        added->frames[i].file = append(&end, frames[first + i].file);
    }
    cli_table_add(&places, added, (struct cli_key){build, place->address});
}

void cli_places_pause(void)
{
    paused_until_ns = cli_now_ns() + LIFE_NS;
}

static int64_t forget_old_places(void)
{
    const int64_t now_ns = cli_now_ns();
    cli_rcu_read_begin();
    CLI_TABLE_EACH (struct place, place, &places) {
        if (place->expires_ns < now_ns)
            cli_table_remove(place);
    }
    cli_rcu_read_end();
    return LIFE_NS / 10;
}

struct cli_task cli_places_task = {.round = forget_old_places,
                                   .thread = {"nmt-places", .is_background = true}};

void cli_places_start(void)
{
    static const struct nmt_shared_places shared = {find_place, add_place};
    cli_table_open(&places, 1 << 16, destroy_place);
    nmt_shared_places = &shared;
    cli_task_start(&cli_places_task);
}
