/* make-recording KIND FILE writes a recording with known figures. KIND is before, after, hostile,
 * or a number of stacks. */
#include "builder.h"
#include "report/files.h"
#include "report/recording/recording.h"

#include <stdio.h>
#include <stdlib.h>

#define MIB (INT64_C(1) << 20)

static void add_mapping(struct nmt_snapshot *snapshot)
{
    uint32_t category = build_category(snapshot, "db/pages");
    uint32_t stack = build_stack(snapshot, "main,open_pool");
    build_site(
        snapshot,
        (struct nmt_site){
            category, stack,
            .values = {[NMT_METRIC_RESERVED] = 1024 * MIB, [NMT_METRIC_COMMITTED] = 32 * MIB}});
    nmt_snapshot_push(snapshot, spaces, (struct nmt_space_row){"", 1024 * MIB, 32 * MIB, 32 * MIB});
    nmt_snapshot_push(snapshot, regions,
                      (struct nmt_region_row){1024 * MIB, 32 * MIB, 0, category, stack,
                                              build_stack(snapshot, "main,grow_pool"),
                                              .committed = true});
    nmt_snapshot_push(
        snapshot, regions,
        (struct nmt_region_row){1056 * MIB, 992 * MIB, 0, category, stack, .committed = false});
}

static void add_timeline(struct nmt_snapshot *snapshot, uint32_t site, uint32_t jumping_site)
{
    struct nmt_growth growth = {.site = site, .grown_bytes = 60 * MIB, .bytes_per_second = MIB};
    struct nmt_history rise = {.site = site}, jump = {.site = jumping_site};
    for (int64_t i = 0; i <= 60; i++) {
        growth.bytes[i] = rise.bytes[i] = i * MIB;
        jump.bytes[i] = i < 40 ? 0 : 8 * MIB;
        nmt_snapshot_push(snapshot, timeline,
                          (struct nmt_timeline_point){
                              snapshot->process.started_unix_ns + i * NMT_NS_PER_SECOND,
                              (i + 2 + i % 3) * MIB + jump.bytes[i], i, 1024 * MIB, 32 * MIB});
    }
    nmt_snapshot_push(snapshot, growth, growth);
    nmt_snapshot_push(snapshot, histories, rise);
    nmt_snapshot_push(snapshot, histories, jump);
}

static void build_server(struct nmt_snapshot *snapshot, bool after)
{
    uint32_t cache = build_live(snapshot, "db/cache", "main,serve,lookup,cache_fill",
                                (after ? 60 : 20) * MIB, 600);
    uint32_t clients = build_live(snapshot, "net", "main,serve,accept_client", 8 * MIB, 80);
    build_live(snapshot, "", "main,serve,inflate@/lib/libz.so.1", 2 * MIB, 20);
    build_live(snapshot, "", after ? "main,serve,new_session" : "main,warm_up", MIB, 10);
    add_mapping(snapshot);
    nmt_snapshot_push(snapshot, threads,
                      (struct nmt_thread_row){"worker", 43, 0, 70 * MIB, 700, MIB, 10});
    nmt_snapshot_add_thread_stacks(
        snapshot, &(struct nmt_thread_stacks){.stack = build_stack(snapshot, "main,start_workers"),
                                              .threads = 2,
                                              .reserved_bytes = 16 * MIB});
    snapshot->stack_threads = 2;
    snapshot->stack_reserved_bytes = 16 * MIB;
    if (after)
        add_timeline(snapshot, cache, clients);
}

/* Every kind of text is each of these, or holds it. */
static void build_hostile(struct nmt_snapshot *snapshot)
{
    static const char *const names[] = {"say \"hi\" \\ 'there'",
                                        "two\nlines\r",
                                        "semi;colon 7",
                                        "<img src=x onerror=\"document.title='broken'\">",
                                        "<!--<script>",
                                        "</script><b id=broken>",
                                        "\033[31mred\033]0;x\a",
                                        "bad \xff\xc0\x80 bytes",
                                        "bad \\xff\\xc0\\x80 bytes",
                                        "\xc2\x9b \xe2\x80\xae",
                                        "caf\xc3\xa9 \xe6\x97\xa5",
                                        "%s%n",
                                        "__proto__"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *name = nmt_snapshot_text(snapshot, names[i]);
        struct nmt_frame frame = {name, name, name, name, .line = 1, .named = true};
        uint32_t stack =
            nmt_snapshot_node(snapshot, NMT_EMPTY_STACK, nmt_snapshot_frame(snapshot, &frame));
        uint32_t category = nmt_snapshot_category(snapshot, name, NMT_ALL);
        build_site(snapshot,
                   (struct nmt_site){category, stack, .values = {1000, 1, 1000, 1, 1000}});
        nmt_snapshot_push(snapshot, threads, (struct nmt_thread_row){name, 1, 0, 1000, 1, 0, 0});
        nmt_snapshot_push(snapshot, spaces, (struct nmt_space_row){.name = i > 0 ? name : ""});
        nmt_snapshot_push(
            snapshot, regions,
            (struct nmt_region_row){4096, 4096, i, category, stack, .committed = false});
        nmt_snapshot_warn(snapshot, "%s", name);
        snapshot->process.command =
            nmt_snapshot_text(snapshot, NMT_PATH("%s %s", snapshot->process.command, name));
    }
    snapshot->process.executable = snapshot->process.command;
}

/* Stacks of 30 frames, which share their outer parts as real ones do. */
static void build_many(struct nmt_snapshot *snapshot, long count)
{
    enum { FRAMES = 20000, DEPTH = 30 };
    for (int i = 0; i < FRAMES; i++) {
        struct nmt_frame frame = {NMT_PATH("engine::Module%d::function%d", i / 200, i / 4),
                                  NMT_PATH("/src/module%d.cc", i / 200),
                                  "/bin/app",
                                  "",
                                  (uint64_t)i * 64,
                                  1 + i % 200,
                                  .named = true};
        nmt_snapshot_frame(snapshot, &frame);
    }
    uint32_t path[DEPTH + 1] = {NMT_EMPTY_STACK};
    for (long i = 0; i < count; i++) {
        uint64_t random = nmt_hash_word(1, (uint64_t)i);
        int fresh = i == 0 ? DEPTH : 2 + 2 * __builtin_ctzll(random | 1 << 13);
        for (int depth = DEPTH - fresh; depth < DEPTH; depth++)
            path[depth + 1] =
                nmt_snapshot_node(snapshot, path[depth], nmt_hash_word(random, depth) % FRAMES);
        int64_t bytes = 16 + (int64_t)(random >> 50);
        build_site(snapshot, (struct nmt_site){.stack = path[DEPTH],
                                               .values = {bytes, 1, 3 * bytes, 3, bytes}});
    }
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return EXIT_FAILURE;
    struct nmt_snapshot *snapshot = build_snapshot();
    long count = strtol(argv[1], NULL, 10);
    if (count > 0)
        build_many(snapshot, count);
    else if (strcmp(argv[1], "hostile") == 0)
        build_hostile(snapshot);
    else
        build_server(snapshot, strcmp(argv[1], "after") == 0);
    struct nmt_error error;
    bool saved = nmt_recording_save(argv[2], snapshot, &error);
    if (!saved)
        fprintf(stderr, "%s\n", error.text);
    nmt_snapshot_destroy(snapshot);
    return saved ? EXIT_SUCCESS : EXIT_FAILURE;
}
