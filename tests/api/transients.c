/* Short-lived categories, on one thread. */
#include "core/support.h"
#include "thread/stub.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const size_t page = 4096;
static const char *const unmapped = (const char *)0x123400000000;

static void expect_live(nmt_category category, uint64_t bytes, uint64_t blocks)
{
    assert_int_equal(stats_of(category).live_bytes, bytes);
    assert_int_equal(stats_of(category).live_blocks, blocks);
}

static void each_starts_at_zero_and_leaves_the_rest_to_its_parent(void **state)
{
    (void)state;
    nmt_category tenant = nmt_category_get("tenant");
    void *left[3];
    for (size_t i = 0; i < 3; i++) {
        nmt_category query = nmt_category_open(tenant, "query");
        assert_string_equal(nmt_category_path(query), "tenant/query");
        assert_memory_equal((nmt_stats[]){stats_of(query)}, &(nmt_stats){0}, sizeof(nmt_stats));
        nmt_free(nmt_malloc(query, 9000 - i));
        left[i] = nmt_malloc(query, 100);
        nmt_stats stats = stats_of(query);
        assert_int_equal(stats.peak_bytes, 9000 - i);
        assert_int_equal(stats.total_bytes, 9100 - i);
        expect_live(query, 100, 1);
        assert_int_equal(nmt_category_close(query), NMT_OK);
        expect_live(tenant, 100 * (i + 1), i + 1);
    }
    nmt_category later = nmt_category_open(tenant, "later");
    nmt_extent extent;
    assert_int_equal(nmt_address_find(left[2], &extent), NMT_OK);
    assert_int_equal(extent.category, tenant);
    for (size_t i = 0; i < 3; i++)
        nmt_free(left[i]);
    expect_live(tenant, 0, 0);
    assert_int_equal(stats_of(later).total_blocks, 0);
    expect_live(later, 0, 0);
    nmt_category_close(later);
}

static void a_stale_handle_counts_for_no_other(void **state)
{
    (void)state;
    nmt_category stale = nmt_category_open(NMT_ALL, "first");
    nmt_discharge(nmt_charge(stale, 1), 1);
    nmt_category_close(stale);
    for (int i = 0; i < 600000; i++) { /* twice round the slots */
        nmt_category query = nmt_category_open(NMT_ALL, "next");
        assert_int_not_equal(query, stale);
        nmt_ticket ticket = nmt_charge(stale, 7);
        nmt_stats stats;
        assert_true(nmt_category_stats(query, &stats) == NMT_OK && stats.total_blocks == 0);
        nmt_discharge(ticket, 7);
        nmt_category_close(query);
    }
    uint64_t bad_calls = losses(NMT_LOSS_BAD_CALLS);
    assert_int_equal(nmt_category_close(stale), NMT_EINVAL);
    assert_int_equal(nmt_budget_set_hard(stale, 1), NMT_EINVAL);
    assert_int_equal(nmt_category_open(stale, "child"), NMT_NO_CATEGORY);
    assert_int_equal(nmt_region_reserve(stale, unmapped, page), NMT_EINVAL);
    assert_int_equal(nmt_pool_record(stale, unmapped, 1), NMT_EINVAL);
    assert_int_equal(nmt_scope_swap(stale), NMT_ALL);
    assert_int_equal(nmt_scope_category(), NMT_ALL);
    assert_int_equal(losses(NMT_LOSS_BAD_CALLS) - bad_calls, 6);
    assert_int_equal(nmt_category_stats(stale, &(nmt_stats){0}), NMT_EINVAL);
    assert_null(nmt_category_path(stale));
}

static void bad_closes_change_nothing(void **state)
{
    (void)state;
    nmt_category named = nmt_category_get("named");
    nmt_category session = nmt_category_open(named, "s"), query = nmt_category_open(session, "q");
    nmt_ticket ticket = nmt_charge(query, 5);
    assert_int_equal(nmt_category_close(session), NMT_EBUSY);
    const nmt_category never_opened[] = {NMT_ALL,    named,           query + 1000,
                                         1u << 30,   NMT_NO_CATEGORY, NMT_SCOPE_CATEGORY,
                                         0xdeadbeef, NMT_ALIAS | 8000};
    for (size_t i = 0; i < NMT_COUNT_OF(never_opened); i++)
        assert_int_equal(nmt_category_close(never_opened[i]), NMT_EINVAL);
    assert_int_equal(nmt_category_open(named, NULL), NMT_NO_CATEGORY);
    expect_live(session, 5, 1);
    assert_int_equal(nmt_category_close(query), NMT_OK);
    assert_int_equal(nmt_category_close(query), NMT_EINVAL);
    expect_live(session, 5, 1);
    nmt_discharge(ticket, 5);
    expect_live(session, 0, 0);
    assert_int_equal(nmt_category_close(session), NMT_OK);
    expect_live(named, 0, 0);
}

static void long_names_are_cut_between_characters(void **state)
{
    (void)state;
    char name[401] = "";
    for (int i = 0; i < 200; i++)
        strcat(name, "é"); /* NOLINT */
    nmt_category outer = nmt_category_open(NMT_ALL, name), inner = nmt_category_open(outer, "x");
    assert_int_equal(strlen(nmt_category_path(outer)), 254);
    assert_int_equal(strlen(nmt_category_path(inner)), 255);
    nmt_category_close(inner);
    nmt_category_close(outer);
}

/* Random work on a random tree, beside a model in which a close hands each thing to the parent. */
enum { NODES = 12, THINGS = 200 };
enum kind { NONE, BLOCK, CHARGE, POOL_BLOCK, INNER_BLOCK, REGION, ARENA, KINDS };

static struct node {
    nmt_category handle; /* NMT_ALL while it is closed */
    int parent;
    uint64_t live[KINDS], peak, peak_committed, limit;
} nodes[NODES];

static struct thing {
    enum kind kind;
    int node;
    size_t bytes;
    void *block;
    nmt_ticket ticket;
    nmt_arena arena;
} things[THINGS];

static char *slab;
static unsigned refusals;

static uint64_t heap_bytes(const struct node *node)
{
    return node->live[BLOCK] + node->live[CHARGE] + node->live[POOL_BLOCK];
}

static void model_add(const struct thing *thing, int64_t sign)
{
    for (int i = thing->node; i >= 0; i = nodes[i].parent) {
        struct node *node = &nodes[i];
        node->live[thing->kind] += (uint64_t)sign * thing->bytes;
        node->peak = NMT_MAX(node->peak, heap_bytes(node));
        node->peak_committed = NMT_MAX(node->peak_committed, node->live[REGION]);
    }
}

static bool model_fits(int at, enum kind kind, size_t bytes)
{
    for (; at >= 0 && kind != ARENA; at = nodes[at].parent) {
        const struct node *node = &nodes[at];
        if (heap_bytes(node) + node->live[REGION] + node->live[INNER_BLOCK] + bytes > node->limit)
            return false;
    }
    return true;
}

static void *address_for(const struct thing *thing, enum kind kind)
{
    const size_t offset = (size_t)(thing - things) * 8 * page;
    return kind == INNER_BLOCK ? slab + offset : (char *)unmapped + ((size_t)kind << 30) + offset;
}

static bool make(struct thing *thing, enum kind kind, nmt_category category, size_t bytes)
{
    thing->block = address_for(thing, kind);
    switch (kind) {
    case BLOCK:
        return (thing->block = nmt_malloc(category, bytes)) != NULL;
    case CHARGE:
        return (thing->ticket = nmt_charge(category, bytes)) != NMT_NO_TICKET;
    case REGION:
        return nmt_region_reserve_and_commit(category, thing->block, bytes) == NMT_OK;
    case ARENA:
        nmt_arena_open(&thing->arena, category);
        return nmt_arena_resize(&thing->arena, bytes) == NMT_OK;
    default:
        return nmt_pool_record(category, thing->block, bytes) == NMT_OK;
    }
}

static bool change(struct thing *thing, nmt_category category, size_t bytes)
{
    if (thing->kind == BLOCK) {
        void *block = nmt_realloc(category, thing->block, bytes);
        thing->block = block ?: thing->block;
        return block != NULL;
    }
    if (thing->kind == CHARGE) {
        nmt_ticket ticket = nmt_recharge(category, thing->ticket, thing->bytes, bytes);
        thing->ticket = ticket ?: thing->ticket;
        return ticket != NMT_NO_TICKET;
    }
    return nmt_pool_change(nodes[0].handle, category, thing->block, thing->block, bytes) == NMT_OK;
}

static void destroy(struct thing *thing)
{
    if (thing->kind == BLOCK)
        nmt_free(thing->block);
    else if (thing->kind == CHARGE)
        nmt_discharge(thing->ticket, thing->bytes);
    else if (thing->kind == REGION)
        nmt_region_release(thing->block, thing->bytes);
    else if (thing->kind == ARENA)
        assert_int_equal(nmt_arena_close(&thing->arena), NMT_OK);
    else if (thing->kind != NONE)
        assert_int_equal(nmt_pool_forget(nodes[0].handle, thing->block), NMT_OK);
    if (thing->kind != NONE)
        model_add(thing, -1);
    thing->kind = NONE;
}

static int open_node(uint64_t *seed)
{
    int at = (int)random_below(seed, NODES);
    return nodes[at].handle != NMT_ALL ? at : 0;
}

static void open_or_close(uint64_t *seed)
{
    const int at = 1 + (int)random_below(seed, NODES - 1), parent = open_node(seed);
    struct node *node = &nodes[at];
    if (node->handle == NMT_ALL) {
        *node = (struct node){nmt_category_open(nodes[parent].handle, "node"), parent,
                              .limit = NMT_NO_BUDGET};
        if (random_below(seed, 2) == 0)
            nmt_budget_set_hard(node->handle, node->limit = random_below(seed, 60000));
        return;
    }
    bool has_children = false;
    for (int i = 1; i < NODES; i++)
        has_children |= nodes[i].handle != NMT_ALL && nodes[i].parent == at;
    assert_int_equal(nmt_category_close(node->handle), has_children ? NMT_EBUSY : NMT_OK);
    if (has_children)
        return;
    node->handle = NMT_ALL;
    for (int i = 0; i < THINGS; i++)
        things[i].node = things[i].node == at ? node->parent : things[i].node;
}

static void step(uint64_t *seed)
{
    struct thing *thing = &things[random_below(seed, THINGS)];
    const size_t bytes = 1 + random_below(seed, random_below(seed, 8) == 0 ? 7 * page : 300);
    const bool changes = thing->kind != NONE && thing->kind < REGION && random_below(seed, 2) == 0;
    const bool keeps_owner = changes && random_below(seed, 2) == 0;
    if (thing->kind != NONE && !changes)
        return destroy(thing);
    const int at = keeps_owner ? thing->node : open_node(seed);
    const enum kind kind = changes ? thing->kind : 1 + random_below(seed, KINDS - 1);
    if (changes)
        model_add(thing, -1);
    const bool fits = model_fits(at, kind, bytes);
    assert_int_equal(changes ? change(thing, keeps_owner ? NMT_SAME_OWNER : nodes[at].handle, bytes)
                             : make(thing, kind, nodes[at].handle, bytes),
                     fits);
    refusals += !fits;
    if (fits) {
        thing->kind = kind;
        thing->node = at;
        thing->bytes = bytes;
    }
    if (thing->kind != NONE)
        model_add(thing, 1);
    nmt_extent extent;
    if (thing->kind != NONE && thing->kind != CHARGE && thing->kind != ARENA) {
        assert_int_equal(nmt_address_find(thing->block, &extent), NMT_OK);
        assert_int_equal(extent.category, nodes[thing->node].handle);
    }
}

static void compare_with_model(void)
{
    for (const struct node *node = nodes; node < nodes + NODES; node++) {
        if (node->handle == NMT_ALL)
            continue;
        const nmt_stats stats = stats_of(node->handle);
        assert_int_equal(stats.live_bytes, heap_bytes(node));
        assert_int_equal(stats.peak_bytes, node->peak);
        assert_int_equal(stats.committed_bytes, node->live[REGION]);
        assert_int_equal(stats.peak_committed_bytes, node->peak_committed);
        assert_int_equal(stats.arena_bytes, node->live[ARENA] + node->live[INNER_BLOCK]);
    }
}

static unsigned stubs_with_users(void)
{
    unsigned count = 0;
    for (uint32_t i = 0; i < 16 * NMT_STUBS_PER_CHUNK; i++) {
        const nmt_ticket behind = nmt_ticket_behind(NMT_FIRST_STUB + i);
        count += behind != NMT_NO_TICKET &&
                 nmt_stub_at(NMT_FIRST_STUB + i)->users > (behind >= NMT_FIRST_SITE);
    }
    return count;
}

static void a_tree_agrees_with_a_model(void **state)
{
    (void)state;
    static const nmt_level levels[] = {NMT_LEVEL_DETAIL, NMT_LEVEL_SAMPLED, NMT_LEVEL_SUMMARY};
    const uint64_t bad_calls = losses(NMT_LOSS_BAD_CALLS);
    uint64_t seed = 1;
    slab = nmt_malloc(NMT_ALL, THINGS * 8 * page);
    nodes[0] = (struct node){nmt_category_get("model"), -1, .limit = 300000};
    nmt_budget_set_hard(nodes[0].handle, nodes[0].limit);
    for (int i = 0; i < 90000; i++) {
        if (i % 10000 == 0)
            nmt_level_set(levels[i / 10000 % 3]);
        if (random_below(&seed, 10) == 0)
            open_or_close(&seed);
        else
            step(&seed);
        compare_with_model();
    }
    assert_true(refusals > 1000 && stubs_with_users() > 0);
    for (int i = 0; i < THINGS; i++)
        destroy(&things[i]);
    compare_with_model();
    assert_int_equal(stubs_with_users(), 0);
    assert_in_range(nmt_table_used_bytes(NMT_TABLE_TRANSIENTS) / 256, 1, 2 * NODES);
    assert_in_range(losses(NMT_LOSS_BAD_CALLS) - bad_calls, 1, 9000); /* the busy closes */
    for (int round = 0; round < NODES; round++)
        for (int i = 1; i < NODES; i++)
            nmt_category_close(nodes[i].handle);
    nmt_free(slab);
}

static void sites_do_not_multiply(void **state)
{
    (void)state;
    nmt_level_set(NMT_LEVEL_DETAIL);
    nmt_category tenant = nmt_category_get("sites");
    nmt_ticket site = NMT_NO_TICKET;
    for (volatile int i = 0; i < 1000; i++) {
        nmt_category query = nmt_category_open(tenant, "query");
        nmt_ticket ticket = charge_along(1, 3, query, 10);
        void *frames[3];
        assert_int_equal(nmt_ticket_stack(ticket, frames, 3), 3);
        assert_int_equal(nmt_ticket_behind(ticket), site = site ?: nmt_ticket_behind(ticket));
        nmt_category_close(query);
        if (i % 2 == 0)
            nmt_discharge(ticket, 10);
    }
    const struct nmt_sum sum = sum_of_site(site, NULL);
    assert_int_equal(sum.allocated_bytes - sum.freed_bytes, 5000);
    nmt_level_set(NMT_LEVEL_SUMMARY);
}

static void dropping_its_pool_leaves_other_blocks(void **state)
{
    (void)state;
    nmt_category pool = nmt_category_get("pool"), query = nmt_category_open(pool, "query");
    nmt_pool_record(pool, unmapped, 10);
    nmt_pool_record(query, unmapped + 64, 20);
    assert_int_equal(nmt_pool_drop(query), NMT_OK);
    expect_live(query, 0, 0);
    expect_live(pool, 10, 1);
    nmt_category_close(query);
    nmt_pool_drop(pool);
}

#if HAS_POSIX
static void a_child_inherits_them_with_their_budgets(void **state)
{
    (void)state;
    nmt_category query = nmt_category_open(NMT_ALL, "forks");
    nmt_budget_set_hard(query, 3 * page);
    nmt_ticket ticket = nmt_charge(query, page);
    nmt_region_reserve_and_commit(query, unmapped, page);
    pid_t child = fork();
    if (child == 0)
        _exit(nmt_charge(query, page + 1) != NMT_NO_TICKET ||
              nmt_charge(query, page) == NMT_NO_TICKET || nmt_category_close(query) != NMT_OK);
    int status;
    assert_true(waitpid(child, &status, 0) == child && status == 0);
    nmt_region_release(unmapped, page);
    nmt_discharge(ticket, page);
    assert_int_equal(nmt_category_close(query), NMT_OK);
}
#endif

static void expect_alias_of(nmt_category alias, nmt_category parent)
{
    nmt_budget budget;
    assert_int_equal(nmt_budget_set_hard(alias, NMT_NO_BUDGET), NMT_ENOMEM);
    assert_int_equal(nmt_pool_drop(alias), NMT_ENOMEM);
    assert_true(nmt_budget_get(parent, &budget) == NMT_OK && budget.hard_bytes == 1 << 20);
    assert_null(nmt_malloc(alias, 2 << 20));
    for (int i = 0; i < 2; i++) {
        void *block = nmt_malloc(alias, 100);
        expect_live(parent, 100, 1);
        nmt_free(block);
    }
    assert_int_equal(nmt_category_close(alias), NMT_OK);
    expect_live(parent, 0, 0);
}

static void when_they_run_out_memory_stays_under_the_parent(void **state)
{
    (void)state;
    enum { MOST = NMT_CATEGORY_NUMBERS - NMT_MAX_CATEGORIES };
    static nmt_category queries[MOST];
    nmt_category session = nmt_category_open(NMT_ALL, "session");
    nmt_budget_set_hard(session, 1 << 20);
    size_t count = 0;
    while (!((queries[count] = nmt_category_open(session, "query")) & NMT_ALIAS))
        count++;
    assert_in_range(count, MOST - 2 * NODES, MOST - 1);
    expect_alias_of(queries[count], session);
    while (count > 0)
        assert_int_equal(nmt_category_close(queries[--count]), NMT_OK);
    assert_int_equal(nmt_category_close(session), NMT_OK);
}

/* More than the tickets that fit a block table's word. */
static void millions_may_leave_a_block_behind(void **state)
{
    (void)state;
    enum { QUERIES = NMT_FIRST_STUB + 1000 };
    nmt_category session = nmt_category_open(NMT_ALL, "session");
    nmt_ticket *tickets = malloc(QUERIES * sizeof *tickets);
    void *block = NULL;
    for (size_t i = 0; i < QUERIES; i++) {
        nmt_category query = nmt_category_open(session, "query");
        tickets[i] = nmt_charge(query, 1);
        if (i == QUERIES - 1)
            block = nmt_malloc(query, 100);
        nmt_category_close(query);
    }
    expect_live(session, QUERIES + 100, QUERIES + 1);
    assert_true(tickets[QUERIES - 1] > 2 * NMT_FIRST_STUB);
    assert_int_equal(nmt_block_bytes(block), 100);
    nmt_free(nmt_realloc(NMT_SAME_OWNER, block, 5000));
    for (size_t i = 0; i < QUERIES; i++)
        nmt_discharge(tickets[i], 1);
    expect_live(session, 0, 0);
    free(tickets);
    nmt_category_close(session);
}

static void when_names_run_out_memory_stays_under_the_nearest(void **state)
{
    (void)state;
    nmt_category tenant = nmt_category_get("full"), query = tenant;
    nmt_budget_set_hard(tenant, 1 << 20);
    for (int i = 0; i < 9000; i++) {
        char path[40];
        snprintf(path, sizeof path, "full/q%d/step", i);
        query = nmt_category_get(path);
    }
    assert_string_equal(nmt_category_path(query), "full");
    expect_alias_of(query, tenant);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_starts_at_zero_and_leaves_the_rest_to_its_parent),
        cmocka_unit_test(a_stale_handle_counts_for_no_other),
        cmocka_unit_test(bad_closes_change_nothing),
        cmocka_unit_test(long_names_are_cut_between_characters),
        cmocka_unit_test(a_tree_agrees_with_a_model),
        cmocka_unit_test(sites_do_not_multiply),
        cmocka_unit_test(dropping_its_pool_leaves_other_blocks),
        posix_unit_test(a_child_inherits_them_with_their_budgets),
        cmocka_unit_test(when_they_run_out_memory_stays_under_the_parent),
        cmocka_unit_test(millions_may_leave_a_block_behind),
        cmocka_unit_test(when_names_run_out_memory_stays_under_the_nearest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
