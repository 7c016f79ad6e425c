/* Reports are also rendered inside other people's programs. Each allocation fails in turn: the
 * result is an error or the whole report, and never a crash. */
#include "builder.h"
#include "report/format/format.h"

#include <jansson.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static long calls_until_failure = -1;

static bool fails(void)
{
    return calls_until_failure-- == 0;
}

#define WRAP(type, name, parameters, arguments)                                                    \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        return fails() ? NULL : __real_##name arguments;                                           \
    }

WRAP(void *, calloc, (size_t count, size_t bytes), (count, bytes))
WRAP(void *, reallocarray, (void *block, size_t count, size_t bytes), (block, count, bytes))
WRAP(char *, strdup, (const char *text), (text))

static void *malloc_for_jansson(size_t bytes)
{
    return fails() ? NULL : malloc(bytes);
}

/* The length of the report, or -1. */
static long render(const struct nmt_snapshot *snapshot, const struct nmt_render_options *options)
{
    static char output[1 << 18];
    FILE *out = fmemopen(output, sizeof output, "w");
    long length = nmt_render(out, snapshot, options, &(struct nmt_error){""}) ? ftell(out) : -1;
    fclose(out);
    return length;
}

static void test_each_allocation_fails(void **state)
{
    (void)state;
    struct nmt_snapshot *snapshot = build_snapshot();
    build_live(snapshot, "db/cache", "main,fill<int>,strdup", 3000, 3);
    build_live(snapshot, "", "main,odd;\nname", 2000, 2);
    nmt_snapshot_push(snapshot, regions, (struct nmt_region_row){4096, 4096, .reserve_stack = 1});
    nmt_snapshot_push(snapshot, threads, (struct nmt_thread_row){"main", 1, .allocated_bytes = 5});
    snapshot->has_lost = snapshot->has_sizes = true;
    nmt_snapshot_push(snapshot, leaks, (struct nmt_leak){0, 1000, 1, 1000, 1, 0});
    nmt_snapshot_push(snapshot, holders, (struct nmt_holder_row){"root", 0, 1, 2000, 2});
    nmt_snapshot_push(snapshot, holders, (struct nmt_holder_row){"", 0, 0, 1000, 1});
    json_set_alloc_funcs(malloc_for_jansson, free);
    for (int round = 0; round < NMT_FORMATS * NMT_VIEWS; round++) {
        struct nmt_render_options options = {round / NMT_VIEWS, round % NMT_VIEWS, .filter = "a",
                                             .detail = round % 2};
        calls_until_failure = -1;
        long whole = render(snapshot, &options), errors = 0;
        for (long nth = 0; calls_until_failure < 0; nth++) {
            calls_until_failure = nth;
            long length = render(snapshot, &options);
            errors += length < 0;
            if (length >= 0 && length != whole)
                fail_msg("%s by %s is cut short when allocation %ld fails",
                         nmt_format_names[options.format], nmt_view_names[options.view], nth);
        }
        assert_true(errors > 0);
    }
    nmt_snapshot_destroy(snapshot);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_each_allocation_fails)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
