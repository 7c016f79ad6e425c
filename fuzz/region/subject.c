#include "subject.h"

#include "base/hash.h"
#include "region/space.h"
#include "region/tree.h"
#include "tests/portable.h"

#include <inttypes.h>
#include <nmt/category.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

size_t subject_line;

static nmt_category categories[TRACE_CATEGORIES + 1];
static nmt_ticket tickets[CALL_SITES];

void subject_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (subject_line != 0)
        fprintf(stderr, "line %zu: ", subject_line);
    fputs("region check failed: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    abort();
}

/* The number keeps the compiler from merging the functions, and from making tail calls. */
#define DEFINE_CALLER(number)                                                                      \
    static NMT_NOINLINE nmt_status call_##number(enum operation operation, nmt_category category,  \
                                                 const void *base, size_t bytes)                   \
    {                                                                                              \
        nmt_status status = operation == RESERVE ? nmt_region_reserve(category, base, bytes)       \
                            : operation == COMMIT                                                  \
                                ? nmt_region_commit(base, bytes)                                   \
                                : nmt_region_reserve_and_commit(category, base, bytes);            \
        __asm__ volatile("" : : "i"(number));                                                      \
        return status;                                                                             \
    }
DEFINE_CALLER(0)
DEFINE_CALLER(1)
DEFINE_CALLER(2)

static const void *address_of(const struct model *model, uint64_t offset)
{
    return (const void *)(model->origin + offset);
}

nmt_status subject_change(const struct model *model, const struct step *step)
{
    static __typeof__(call_0) *volatile const callers[TRACE_STACKS] = {call_0, call_1, call_2};
    const void *base = address_of(model, step->offset);
    switch (step->operation) {
    case UNCOMMIT:
        return nmt_region_uncommit(base, step->bytes);
    case RELEASE:
        return nmt_region_release(base, step->bytes);
    case RETAG:
        return nmt_region_retag(categories[step->category], base, step->bytes);
    case MOVE:
        return nmt_region_move(base, address_of(model, step->to), step->bytes);
    default:
        return callers[step->stack](step->operation, categories[step->category], base, step->bytes);
    }
}

static void start(const struct model *model)
{
    /* One frame, so that a call site has the same stack on every thread. */
    setenv("NMT_LEVEL", "detail", true);
    setenv("NMT_DEPTH", "1", true);
    static const char *const paths[] = {"", "a", "a/b", "c"};
    for (size_t i = 0; i < TRACE_CATEGORIES; i++)
        categories[i] = nmt_category_get(paths[i]);
    categories[TRACE_CATEGORIES] = NMT_MAX_CATEGORIES - 1;

    for (unsigned site = 1; site < CALL_SITES; site++) {
        struct step step = {(site - 1) / TRACE_STACKS, .bytes = 1,
                            .stack = (site - 1) % TRACE_STACKS};
        nmt_region region = {0};
        subject_change(model, &step);
        nmt_region_find(address_of(model, 0), &region);
        nmt_region_release(address_of(model, 0), 1);
        tickets[site] = region.reserved_by;
        for (unsigned other = 0; other < site; other++)
            CHECK(tickets[other] != tickets[site], "call sites %u and %u share a stack", other,
                  site);
    }
}

static struct nmt_region_total *total_at(uint32_t offset)
{
    if (offset >= nmt_table_used_bytes(NMT_TABLE_REGION_TOTALS))
        return NULL;
    return nmt_table_at(NMT_TABLE_REGION_TOTALS, offset);
}

static uint64_t anomalies(void)
{
    return nmt_load(&nmt_header()->losses[NMT_LOSS_REGION_ANOMALIES]);
}

void subject_reset(struct model *model, uint64_t origin)
{
    *model = (struct model){.origin = origin};
    if (tickets[1] == NMT_NO_TICKET)
        start(model);
    nmt_region_release(NULL, SIZE_MAX);
    subject_check_memory();
    struct nmt_region_total *total;
    for (uint32_t offset = 0; (total = total_at(offset)) != NULL; offset += sizeof *total)
        nmt_store(&total->peak_committed_bytes, 0);
    model->anomalies = anomalies();
}

/* The region at or after *page, which it passes. False at the end. */
static bool next_expected(const struct model *model, size_t *page, nmt_region *out)
{
    if (*page < TRACE_PAGES && model->pages[*page].reserved_by == 0)
        *page = model_run_end(model, *page);
    if (*page == TRACE_PAGES)
        return false;
    size_t first = model_run_start(model, *page);
    struct page state = model->pages[first];
    *page = model_run_end(model, first);
    *out = (nmt_region){model->origin + first * TRACE_PAGE_BYTES,
                        (*page - first) * TRACE_PAGE_BYTES,
                        categories[state.category],
                        NMT_REGION_PROGRAM,
                        tickets[state.reserved_by],
                        tickets[state.committed_by]};
    return true;
}

uint64_t subject_answer(const struct model *model, const struct step *step, nmt_region *found)
{
    size_t count = 0;
    if (step->operation == FIND)
        count = nmt_region_find(address_of(model, step->offset), found) == NMT_OK;
    else
        nmt_space_list(NMT_PROCESS_SPACE, model->origin + step->offset, found, TRACE_PAGES, &count);
    uint64_t digest = 0;
    for (size_t i = 0; i < count; i++)
        digest = nmt_hash_bytes(digest, &found[i], sizeof *found);
    return digest;
}

uint64_t subject_expected_answer(const struct model *model, const struct step *step)
{
    size_t page = step->offset / TRACE_PAGE_BYTES;
    size_t most = step->operation == LIST ? TRACE_PAGES : model->pages[page].reserved_by != 0;
    uint64_t digest = 0;
    for (nmt_region region; most > 0 && next_expected(model, &page, &region); most--)
        digest = nmt_hash_bytes(digest, &region, sizeof region);
    return digest;
}

uint64_t subject_version(void)
{
    return nmt_load(&nmt_space_at(NMT_PROCESS_SPACE)->root);
}

/* T1 to T3 of tree.h. *last is the boundary before the subtree. */
static void check_subtree(nmt_node_ref ref, bool is_rightmost, const struct nmt_tree_slot **last)
{
    const struct nmt_tree_node *node = nmt_node_at(ref);
    unsigned count = nmt_ref_count(ref);
    CHECK(nmt_load(&node->self) == ref, "a node was reused while in the tree");
    CHECK(count >= (is_rightmost ? 1 : NMT_NODE_MIN_SLOTS), "a node has only %u slots", count);
    for (unsigned i = count; i < NMT_NODE_SLOTS; i++)
        CHECK(node->slots[i].key == NMT_NO_KEY, "an unused slot has a key");
    for (const struct nmt_tree_slot *slot = node->slots; slot < node->slots + count; slot++) {
        if (nmt_ref_height(ref) > 0) {
            CHECK(nmt_ref_height(slot->value) + 1 == nmt_ref_height(ref), "the tree is unbalanced");
            CHECK(nmt_node_at(slot->value)->slots[0].key == slot->key, "a child has the wrong key");
            check_subtree(slot->value, is_rightmost && slot + 1 == node->slots + count, last);
            continue;
        }
        CHECK(*last == NULL ? slot->key == 0 : slot->key > (*last)->key, "keys are out of order");
        CHECK(*last == NULL || slot->value != (*last)->value,
              "equal neighbours at 0x%" PRIx64 " are not merged", slot->key);
        *last = slot;
    }
}

static void describe(const char *label, const nmt_region *region)
{
    fprintf(stderr,
            "%s 0x%" PRIx64 " + 0x%" PRIx64 ", category %u, reserved by %u, committed by %u\n",
            label, region->base, region->bytes, region->category, region->reserved_by,
            region->committed_by);
}

void subject_check_tree(void)
{
    nmt_node_ref root = subject_version();
    CHECK(nmt_ref_height(root) == 0 || nmt_ref_count(root) > 1, "the root has a single child");
    check_subtree(root, true, &(const struct nmt_tree_slot *){NULL});
}

void subject_check_regions(const struct model *model)
{
    static nmt_region found[TRACE_PAGES + 1];
    size_t count, page = 0;
    nmt_space_list(NMT_PROCESS_SPACE, 0, found, TRACE_PAGES, &count);
    found[count] = (nmt_region){0};
    for (size_t i = 0; i <= count; i++) {
        nmt_region expected = {0};
        next_expected(model, &page, &expected);
        if (memcmp(&found[i], &expected, sizeof expected) != 0) {
            describe("expected", &expected);
            describe("found   ", &found[i]);
            subject_fail("region %zu differs from the model", i);
        }
    }
}

static void compare_totals(const struct model *model, size_t category, size_t site,
                           nmt_region_totals found, bool have_overlapped)
{
    struct model_totals expected = model->totals[category][site];
    CHECK(found.reserved_bytes == expected.reserved_bytes &&
              found.committed_bytes == expected.committed_bytes &&
              (have_overlapped || found.peak_committed_bytes == expected.peak_committed_bytes),
          "category %zu, site %zu has reserved, committed and peak %" PRIu64 " %" PRIu64 " %" PRIu64
          ", not %" PRIu64 " %" PRIu64 " %" PRIu64,
          category, site, found.reserved_bytes, found.committed_bytes, found.peak_committed_bytes,
          expected.reserved_bytes, expected.committed_bytes, expected.peak_committed_bytes);
}

static nmt_region_totals site_totals(size_t category, size_t site)
{
    nmt_region_state owner =
        nmt_state_owned_by(NMT_REGION_PROGRAM, categories[category], tickets[site]);
    const struct nmt_region_total *total;
    for (uint32_t offset = 0; (total = total_at(offset)) != NULL; offset += sizeof *total) {
        if (nmt_load(&total->key) == owner && nmt_load(&total->reserved_bytes) != 0)
            return nmt_total_figures(total);
    }
    return (nmt_region_totals){0};
}

void subject_check_totals(const struct model *model, bool have_overlapped)
{
    for (size_t category = 0; category < TRACE_CATEGORIES; category++) {
        nmt_stats stats;
        nmt_category_stats(categories[category], &stats);
        nmt_region_totals totals = {stats.reserved_bytes, stats.committed_bytes,
                                    stats.peak_committed_bytes};
        compare_totals(model, category, 0, totals, have_overlapped);
        for (size_t site = 1; site < CALL_SITES; site++) {
            if (model->totals[category][site].reserved_bytes != 0)
                compare_totals(model, category, site, site_totals(category, site), have_overlapped);
        }
    }
    CHECK(have_overlapped || anomalies() == model->anomalies,
          "the count of anomalies is off by %" PRId64, (int64_t)(anomalies() - model->anomalies));
}
