/* The text report and folded stacks, on snapshots that are built by hand. */
#include "base/compiler.h"
#include "builder.h"
#include "report/diff.h"
#include "report/files.h"
#include "report/format/names.h"
#include "report/format/notes.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#define MIB (INT64_C(1) << 20)

static char output[1 << 18];

static const char *render_with(const struct nmt_snapshot *snapshot,
                               struct nmt_render_options options)
{
    struct nmt_error error;
    output[0] = '\0';
    FILE *out = fmemopen(output, sizeof output, "w");
    assert_true(nmt_render(out, snapshot, &options, &error));
    assert_int_equal(fclose(out), 0);
    return output;
}

#define render(snapshot, ...) render_with(snapshot, (struct nmt_render_options){__VA_ARGS__})
#define folded(snapshot, ...) render(snapshot, .format = NMT_FORMAT_FOLDED, __VA_ARGS__)
#define overview(snapshot)    render(snapshot, .view = NMT_VIEW_OVERVIEW)

/* The parts come in this order, where any run of white space counts as one space. */
static void assert_parts(const char *text, const char *const *parts)
{
    static char squeezed[sizeof output];
    char *end = squeezed;
    for (const char *at = text; *at != '\0'; at++) {
        if (*at != ' ' && *at != '\n')
            *end++ = *at;
        else if (end > squeezed && end[-1] != ' ')
            *end++ = ' ';
    }
    *end = '\0';
    for (const char *at = squeezed; *parts != NULL; parts++) {
        const char *found = strstr(at, *parts);
        if (found == NULL)
            fail_msg("no \"%s\" where expected in:\n%s", *parts, text);
        else
            at = found + strlen(*parts);
    }
}

#define assert_shows(text, ...) assert_parts(text, (const char *const[]){__VA_ARGS__, NULL})

static int set_up(void **state)
{
    *state = build_snapshot();
    return 0;
}

static int tear_down(void **state)
{
    nmt_snapshot_destroy(*state);
    return 0;
}

static void test_units(void **state)
{
    (void)state;
    static const struct {
        int64_t bytes;
        enum nmt_scale scale;
        const char *text;
    } cases[] = {
        {0, NMT_SCALE_AUTO, "0 B"},
        {999, NMT_SCALE_AUTO, "999 B"},
        {MIB - 1, NMT_SCALE_AUTO, "1.0 MiB"},
        {-1536, NMT_SCALE_AUTO, "-1.5 KiB"},
        {5 * MIB << 10, NMT_SCALE_AUTO, "5.00 GiB"},
        {INT64_MIN, NMT_SCALE_AUTO, "-8.00 EiB"},
        {INT64_MAX, NMT_SCALE_B, "9223372036854775807 B"},
        {3 * MIB, NMT_SCALE_KB, "3072.0 KiB"},
        {MIB / 2, NMT_SCALE_MB, "0.5 MiB"},
    };
    for (size_t i = 0; i < NMT_COUNT_OF(cases); i++)
        assert_string_equal(nmt_bytes(cases[i].bytes, cases[i].scale).text, cases[i].text);
    assert_string_equal(nmt_count(-123456).text, "-123,456");
    assert_string_equal(nmt_count(INT64_MIN).text, "-9,223,372,036,854,775,808");
    assert_string_equal(nmt_share(999, 1000).text, "99%");
    assert_string_equal(nmt_duration(200 * NMT_NS_PER_SECOND).text, "3 min 20 s");
}

static void test_names_are_escaped_and_fitted(void **state)
{
    (void)state;
    static const struct {
        const char *name, *shown;
    } cases[] = {
        {"a\033[1m\n", "a\\x1b[1m\\x0a"},
        {"caf\xc3\xa9", "caf\xc3\xa9"},
        {"cut \xe2\x82", "cut \\xe2\\x82"},
        {"\xed\xa0\x80", "\\xed\\xa0\\x80"},
        {"\xc2\x9b", "\\xc2\\x9b"},
        {"std::map<int, std::vector<char> >::at", "std::map<>::at"},
        {"Stream<wchar_t, 4096>::operator<<", "Stream<>::operator<<"},
        {"std::operator+<char, std::allocator<char> >", "std::operator+<>"},
        {"a_very_long_namespace::with::a_function", "a_very_...with::a_function"},
    };
    struct nmt_page page = {0};
    for (size_t i = 0; i < NMT_COUNT_OF(cases); i++)
        assert_string_equal(nmt_name_fit(&page, nmt_name_printable(&page, cases[i].name), 26),
                            cases[i].shown);
    assert_true(nmt_page_close(&page, &(struct nmt_error){""}));
}

static void test_folded_merges_lines_and_marks_ends(void **state)
{
    build_live(*state, "a", "main,grow", 30, 1);
    build_live(*state, "b", "main,grow", 40, 1);
    build_live(*state, "", "main,idle", 0, 1);
    build_live(*state, "a/x", "", 5, 1);
    build_site(*state, (struct nmt_site){.stack = build_stack(*state, "main,grow"),
                                         .end = NMT_STACK_CUT,
                                         .values = {20}});
    assert_string_equal(folded(*state, ), "main;grow 70\n[cut];main;grow 20\na;x 5\n");
    assert_string_equal(folded(*state, .top = 1), "main;grow 70\n");
    assert_string_equal(folded(*state, .metric = NMT_METRIC_LIVE_BLOCKS, .filter = "IDLE"),
                        "main;idle 1\n");
    assert_string_equal(folded(*state, .view = NMT_VIEW_CATEGORY),
                        "b 40\na 30\n(no category) 20\na;x 5\n");
}

static void test_owners_are_found_through_wrappers(void **state)
{
    build_live(*state, "", "main,parse,std::vector<int>::push_back,operator new@libstdc++.so.6",
               900, 1);
    build_live(*state, "", "main,copy@libtext.so,__GI___strdup@libc.so.6", 800, 1);
    build_live(*state, "", "main,first,xmalloc", 700, 1);
    build_live(*state, "", "main,second,xmalloc", 600, 1);
    build_live(*state, "", "main,leak_by_malloc", 500, 1);
    build_live(*state, "", "main,one,libz.so+0x10@libz.so", 200, 1);
    build_live(*state, "", "main,two,libz.so+0x10@libz.so", 200, 1);
    assert_string_equal(
        folded(*state, .view = NMT_VIEW_FUNCTION),
        "parse 900\ncopy 800\nfirst 700\nsecond 600\nleak_by_malloc 500\nlibz.so+0x10 400\n");
    assert_string_equal(folded(*state, .view = NMT_VIEW_LIBRARY),
                        "app 2700\nlibtext.so 800\nlibz.so 400\n");
    assert_shows(overview(*state), "parse (via std::vector<>::push_back)", "first (via xmalloc)");
    assert_shows(render(*state, .detail = true), "operator new", "std::vector<int>::push_back",
                 "parse");
}

#define SKIPS(...)                                                                                 \
    .skips = {(const char *[]){__VA_ARGS__}, NMT_COUNT_OF(((const char *[]){__VA_ARGS__}))}

/* The function that is blamed for a stack of frames, of which the innermost is in file. */
static const char *owner_with(const char *frames, const char *file,
                              struct nmt_render_options options)
{
    struct nmt_snapshot *snapshot = build_snapshot();
    build_live(snapshot, "", frames, 1, 1);
    snapshot->frames.at[snapshot->frames.count - 1].file = file;
    options.format = NMT_FORMAT_FOLDED;
    options.view = NMT_VIEW_FUNCTION;
    render_with(snapshot, options);
    nmt_snapshot_destroy(snapshot);
    *strrchr(output, ' ') = '\0';
    return output;
}

#define owner(frames, file, ...) owner_with(frames, file, (struct nmt_render_options){__VA_ARGS__})

static void test_known_allocators_are_passed_over(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"main,scan,palloc0,AllocSetAlloc,AllocSetAllocLarge", "scan"},
        {"main,scan,palloc,app+0x20,app+0x10", "scan"},
        {"main,app+0x30,ngx_pcalloc,ngx_palloc,app+0x10,ngx_memalign", "app+0x30"},
        {"main,scan,_PyObject_GC_New,finalize,PyMem_RawMalloc", "finalize"},
        {"main,scan,g_array_sort@libglib.so,app+0x10", "app+0x10"},
        {"main,scan,llvm::SmallVectorBase<unsigned int>::grow_pod", "scan"},
        {"start_thread,zmalloc", "zmalloc"},
        {"palloc", "palloc"},
    };
    for (size_t i = 0; i < NMT_COUNT_OF(cases); i++)
        assert_string_equal(owner(cases[i][0], "", ), cases[i][1]);
}

static void test_standard_libraries_are_known_however_spelled(void **state)
{
    (void)state;
    static const struct {
        const char *function, *file;
        bool is_standard;
    } cases[] = {
        {"<u8 as alloc::vec::spec_from_elem::SpecFromElem>::from_elem", "", true},
        {"<shop::Item as alloc::vec::spec_from_elem::SpecFromElem>::from_elem", "", true},
        {"<T as alloc::slice::<impl [T]>::to_vec_in::ConvertVec>::to_vec", "", true},
        {"<u64 as <[_]>::to_vec_in::ConvertVec>::to_vec::<alloc::alloc::Global>", "", true},
        {"<&mut W as core::fmt::Write>::write_str", "", true},
        {"<alloc::vec::Vec<fn() -> shop::Item> as core::clone::Clone>::clone", "", true},
        {"<str>::repeat", "", true},
        {"from_elem<u8>", "/rustc/59807616e/library/alloc/src/vec/mod.rs", true},
        {"allocate", "/usr/include/c++/12/bits/new_allocator.h", true},
        {"<shop::Item as core::clone::Clone>::clone", "", false},
        {"<u8 as shop::Pad>::pad", "", false},
        {"<alloc::vec::Vec<T> as shop::Pad>::pad", "", false},
        {"<alloc::string::String as core::convert::From<shop::Id>>::from", "src/id.rs", false},
        {"core::Engine::load", "engine.cc", false},
        {"<", "", false},
    };
    for (size_t i = 0; i < NMT_COUNT_OF(cases); i++)
        assert_string_equal(owner(NMT_PATH("main,%s", cases[i].function), cases[i].file, ),
                            cases[i].is_standard ? "main" : cases[i].function);
}

static void test_skip_takes_names_as_people_write_them(void **state)
{
    static const char *const good[] = {
        "db::Pool<int>::get", "Pool<>::get", "pool::GET",  " get() ", "db::*", "P??l::*", "pool.h",
        "third_party/*",      "libpool",     "libpool.so", "libpool*"};
    static const char *const bad[] = {"ool::get", "Pool", "*int*", "pool", "party/*", "libpo", "["};
    const char *frames = "main,db::Pool<int>::get@/lib/libpool.so.2",
               *file = "/src/third_party/pool.h";
    for (size_t i = 0; i < NMT_COUNT_OF(good); i++)
        assert_string_equal(owner(frames, file, SKIPS(good[i])), "main");
    for (size_t i = 0; i < NMT_COUNT_OF(bad); i++)
        assert_string_equal(owner(frames, file, SKIPS(bad[i])), "db::Pool<int>::get");
    assert_string_equal(owner("main,<db::Pool<T> as db::Source>::get", "", SKIPS("Pool::get")),
                        "main");
    assert_string_equal(owner("main,Map::operator[]", "", SKIPS("operator[]")), "main");

    build_live(*state, "", frames, 1, 1);
    assert_shows(render(*state, SKIPS("get", "gte")), "No frame matches --skip 'gte'",
                 "main (via db::Pool<>::get)");
}

static void test_only_a_whole_name_hides_its_callees(void **state)
{
    (void)state;
    assert_string_equal(owner("main,load,pool_get,refill,grow", "", SKIPS("pool_get")), "load");
    assert_string_equal(owner("main,ev_run,on_read,ev_buffer", "", SKIPS("ev_*")), "on_read");
    assert_string_equal(owner("main,load,ev_buffer,xmalloc", "", SKIPS("ev_*", "load")), "main");
    assert_string_equal(owner("main,load", "", SKIPS("*")), "main");
    assert_string_equal(
        owner("main,open@libssl.so,pthread_once@libc.so.6,init@libssl.so,fopen@libc.so.6", "",
              SKIPS("libssl")),
        "main");
}

static void test_the_frame_that_matched_is_shown(void **state)
{
    build_live(*state, "", "main,handle_get,a,b,c,d,e,strdup", 300, 1);
    build_live(*state, "", "main,handle_put,a,b,c,d,e,strdup", 200, 1);
    assert_shows(overview(*state), "500 B 100% 2 e (via strdup)");
    assert_shows(render(*state, .filter = "HANDLE"),
                 "300 B 60% 1 e (via strdup) app d app c app ... handle_get", "200 B 40%",
                 "... handle_put");
    assert_shows(
        render(*state, .filter = "handle", .view = NMT_VIEW_STACK, .format = NMT_FORMAT_PROMETHEUS),
        "stack=\"e < d < handle_get\"} 300", "stack=\"e < d < handle_put\"} 200");
    assert_shows(render(*state, .filter = "strdup"), "500 B 100% 2 strdup app e app d");
    assert_shows(render(*state, .filter = "strdup", .view = NMT_VIEW_STACK), "strdup app e app");
}

static void test_gist_skips_the_inside_of_the_runtime(void **state)
{
    build_live(*state, "",
               "_start,__libc_start_main@libc.so.6,main,log,puts@libc.so.6,overflow@libc.so.6,"
               "refill@libc.so.6,make_buffer@libc.so.6",
               4096, 1);
    assert_shows(overview(*state), "make_buffer libc.so.6 ... puts libc.so.6 log app main app");
    assert_null(strstr(output, "start"));
}

static void test_overview_fits_a_screen(void **state)
{
    for (int i = 0; i < 300; i++) {
        const char *frames = NMT_PATH("main,a,b,c,d,%0200d::function%d@lib%d.so", 0, i, i);
        build_live(*state, i % 2 ? NMT_PATH("kind%d/part%d", i % 7, i) : "", frames, MIB + i, 10);
    }
    size_t lines = 0;
    for (const char *line = render(*state, .columns = 80); *line != '\0'; lines++) {
        assert_in_range(strcspn(line, "\n"), 0, 80);
        line = strchr(line, '\n') + 1;
    }
    assert_in_range(lines, 30, 55);
    assert_shows(output, "300.0 MiB live in 3,000 blocks", "ction299");
    assert_null(strchr(output, '\033'));
    assert_non_null(strchr(render(*state, .colour = true), '\033'));
}

static void test_a_program_that_freed_everything_shows_its_peak(void **state)
{
    struct nmt_snapshot *snapshot = *state;
    snapshot->process.state = NMT_PROCESS_EXITED;
    build_site(snapshot, (struct nmt_site){.stack = build_stack(snapshot, "main,load"),
                                           .values = {0, 0, 9 * MIB, 2, 9 * MIB}});
    build_site(snapshot, (struct nmt_site){.stack = build_stack(snapshot, "main,step"),
                                           .values = {0, 0, MIB, 5000, 0}});
    assert_shows(overview(snapshot), "0 B live in 0 blocks; peak 9.0 MiB", "at the heap's peak",
                 "9.0 MiB 100% 0 B load", "number of allocations", "5,000 99% 1.0 MiB step");
}

static void test_categories_nest_and_roll_up(void **state)
{
    build_live(*state, "net", "main,a", 3 * MIB, 1);
    build_live(*state, "db/log", "main,b", 2 * MIB, 1);
    build_live(*state, "db/cache", "main,c", 5 * MIB, 1);
    build_live(*state, "", "main,d", MIB, 1);
    build_category(*state, "unused");
    assert_shows(render(*state, .view = NMT_VIEW_CATEGORY), "7.0 MiB 2", "db 5.0 MiB",
                 "db/cache 2.0 MiB", "db/log 3.0 MiB", "net 1.0 MiB", "(no category)");
    assert_null(strstr(output, "unused"));
    assert_shows(render(*state, .view = NMT_VIEW_CATEGORY, .filter = "log"), "db 2.0 MiB",
                 "db/log");
    assert_null(strstr(output, "net"));
}

static void test_every_loss_and_flag_is_stated(void **state)
{
    struct nmt_snapshot *snapshot = *state;
    for (int loss = 0; loss < NMT_LOSS_KINDS; loss++)
        snapshot->losses[loss] = 701 + loss;
    snapshot->process.flags = ~0U;
    snapshot->process.depth = 1;
    build_site(snapshot, (struct nmt_site){.stack = build_stack(snapshot, "f"),
                                           .end = NMT_STACK_CUT,
                                           .values = {1}});
    assert_shows(overview(snapshot), "heap is not visible", "truncated", "NMT_MEMORY", "Attached",
                 "Forked", "1 stack, with 1 B live, is cut");
    for (int loss = 0; loss < NMT_LOSS_KINDS; loss++)
        assert_shows(output, NMT_PATH("Note %d ", 701 + loss));

    char notes[4096] = "";
    FILE *aside = fmemopen(notes, sizeof notes, "w");
    assert_string_equal(folded(snapshot, .notes = aside), "[cut];f 1\n");
    fclose(aside);
    assert_shows(notes, "701 frees");
}

static void test_diff_signs_and_marks_its_rows(void **state)
{
    struct nmt_snapshot *after = build_snapshot();
    build_live(*state, "", "main,steady", 50 * MIB, 1);
    build_live(*state, "", "main,growing", MIB, 1);
    build_live(*state, "", "main,vanishing", 2 * MIB, 1);
    build_live(after, "", "main,steady", 50 * MIB, 1);
    build_live(after, "", "main,growing", 9 * MIB, 5);
    build_live(after, "", "main,fresh", 3 * MIB, 1);
    struct nmt_snapshot *changes = nmt_diff_snapshots(*state, after);
    assert_shows(overview(changes), "+9.0 MiB live in +4 blocks (now 62.0 MiB)",
                 "+8.0 MiB +4 growing", "+3.0 MiB +1 new fresh", "-2.0 MiB -1 gone vanishing");
    assert_null(strstr(output, "steady"));
    assert_shows(render(changes, .top = 2), "growing", "fresh");
    assert_null(strstr(output, "vanishing"));
    assert_string_equal(folded(changes, ),
                        "main;growing 8388608\nmain;fresh 3145728\nmain;vanishing -2097152\n");
    nmt_snapshot_destroy(changes);
    nmt_snapshot_destroy(after);
}

static void test_views_say_what_they_lack(void **state)
{
    struct nmt_snapshot *snapshot = *state;
    struct nmt_error error;
    struct nmt_render_options by_thread = {.view = NMT_VIEW_THREAD, .metric_chosen = true};
    assert_false(nmt_render(stdout, snapshot, &by_thread, &error));
    assert_shows(error.text, "total-bytes");
    snapshot->has_detail = false;
    assert_false(
        nmt_render(stdout, snapshot, &(struct nmt_render_options){.view = NMT_VIEW_STACK}, &error));
    assert_shows(error.text, "needs stacks");
}

static void test_metrics_are_shown_only_if_measured(void **state)
{
    struct nmt_snapshot *snapshot = *state, *plain = build_snapshot();
    struct nmt_error error;
    build_live(plain, "", "main,parse", 1000, 10);
    for (enum nmt_format format = 0; format < NMT_FORMAT_HTML; format++) {
        assert_null(strcasestr(render(plain, .format = format), "lost"));
        assert_null(strcasestr(output, "temporary"));
    }
    struct nmt_render_options lost = {.metric = NMT_METRIC_LOST_BYTES};
    assert_false(nmt_render(stdout, plain, &lost, &error));
    assert_shows(error.text, "nmt leaks");

    snapshot->has_lost = snapshot->has_temporary = true;
    build_site(snapshot, (struct nmt_site){.stack = build_stack(snapshot, "main,parse"),
                                           .values = {900, 9, 5000, 50, 900, 300, 3, 40}});
    assert_shows(overview(snapshot), "Lost 300 B in 3 blocks", "50 blocks; 40 temporary",
                 "Stacks by lost bytes 300 B 100% 3 parse");
    assert_shows(render(snapshot, .view = NMT_VIEW_STACK), "300 B lost in 3 blocks; 900 B live",
                 "40 temporary");
    assert_string_equal(folded(snapshot, .metric = NMT_METRIC_TEMPORARY), "main;parse 40\n");
    assert_shows(render(snapshot, .format = NMT_FORMAT_JSON), "\"lost_bytes\":300", "\"sites\"",
                 "\"lost_blocks\":3,\"temporary_blocks\":40");
    assert_shows(render(snapshot, .format = NMT_FORMAT_PROMETHEUS), "nmt_lost_bytes{", "} 300",
                 "nmt_temporary_blocks_total{", "} 40");

    struct nmt_snapshot *diff = nmt_diff_snapshots(plain, snapshot);
    assert_null(strcasestr(overview(diff), "lost"));
    assert_false(nmt_render(stdout, diff, &lost, &error));
    assert_shows(error.text, "both sides");
    nmt_snapshot_destroy(diff);
    nmt_snapshot_destroy(plain);
}

/* Under the sanitizers this also shows that no arithmetic on them is undefined. */
static void test_any_figures_render(void **state)
{
    struct nmt_snapshot *snapshot = *state;
    build_live(snapshot, "a/b", "main,f", INT64_MAX / 2, 1);
    snapshot->has_sizes = true;
    for (int round = 0; round < NMT_FORMATS * NMT_VIEWS; round++) {
        NMT_EACH (category, snapshot->categories) {
            int64_t extreme =
                (category - snapshot->categories.at + round) % 2 ? INT64_MAX : INT64_MIN;
            for (int metric = 0; metric < NMT_METRICS; metric++)
                category->values[metric] = category->peak_bytes = extreme;
        }
        snapshot->taken_unix_ns = round % 2 ? INT64_MAX : INT64_MIN;
        render(snapshot, .format = round / NMT_VIEWS, .view = round % NMT_VIEWS);
        assert_true(output[0] != '\0' || round / NMT_VIEWS == NMT_FORMAT_FOLDED);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_units),
        TEST(test_names_are_escaped_and_fitted),
        TEST(test_folded_merges_lines_and_marks_ends),
        TEST(test_owners_are_found_through_wrappers),
        TEST(test_known_allocators_are_passed_over),
        TEST(test_standard_libraries_are_known_however_spelled),
        TEST(test_skip_takes_names_as_people_write_them),
        TEST(test_only_a_whole_name_hides_its_callees),
        TEST(test_the_frame_that_matched_is_shown),
        TEST(test_gist_skips_the_inside_of_the_runtime),
        TEST(test_overview_fits_a_screen),
        TEST(test_a_program_that_freed_everything_shows_its_peak),
        TEST(test_categories_nest_and_roll_up),
        TEST(test_every_loss_and_flag_is_stated),
        TEST(test_diff_signs_and_marks_its_rows),
        TEST(test_views_say_what_they_lack),
        TEST(test_metrics_are_shown_only_if_measured),
        TEST(test_any_figures_render),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
