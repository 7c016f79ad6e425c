/* The server's table under writers and readers at once. A destroyed entry is poisoned and stays, so
 * that a use after its end shows in every build. */
#include "cli.h"
#include "serve/table.h"

#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { KEYS = 4, THREADS = 4, ITEMS_EACH = 100000, LEAST_OF_EACH_RACE = 100 };

struct item {
    struct cli_entry entry;
    bool is_alive; /* plain, so that ThreadSanitizer checks its ordering */
};

static struct cli_table table;
static struct item items[THREADS * ITEMS_EACH];
static atomic_size_t made, destroyed, uses_of_dead;
static atomic_size_t lost_additions, removed_while_read, removed_while_held;

void cli_fail(const char *format, ...)
{
    fail_msg("%s", format);
    abort();
}

static void destroy_item(void *item)
{
    uses_of_dead += !((struct item *)item)->is_alive;
    ((struct item *)item)->is_alive = false;
    destroyed++;
}

static struct item *new_item(void)
{
    struct item *item = &items[made++];
    item->is_alive = true;
    return item;
}

/* Yields, so that another thread gets at the item even on one CPU. Returns whether that removed it.
 */
static bool use(struct item *item)
{
    sched_yield();
    uses_of_dead += !item->is_alive;
    cli_rcu_read_begin();
    const bool was_removed = cli_table_find(&table, item->entry.key) != item;
    cli_rcu_read_end();
    return was_removed;
}

static void read_one(struct cli_key key)
{
    cli_rcu_read_begin();
    struct item *item = cli_table_find(&table, key);
    const bool was_removed = item != NULL && use(item);
    cli_entry_hold(item);
    cli_rcu_read_end();
    removed_while_read += was_removed;
    removed_while_held += item != NULL && use(item) && !was_removed;
    cli_entry_release(item);
}

static void remove_all(void)
{
    const cli_entries all = cli_table_hold_all(&table);
    NMT_EACH (item, all)
        cli_table_remove(*item);
    cli_entries_release(all);
}

static void add_if_missing(struct cli_key key)
{
    cli_rcu_read_begin();
    const bool is_missing = cli_table_find(&table, key) == NULL;
    cli_rcu_read_end();
    sched_yield();
    lost_additions += is_missing && !cli_table_add(&table, new_item(), key);
}

static bool have_all_races_happened(void)
{
    return lost_additions >= LEAST_OF_EACH_RACE && removed_while_read >= LEAST_OF_EACH_RACE &&
           removed_while_held >= LEAST_OF_EACH_RACE;
}

static void *act(void *seed)
{
    cli_rcu_join();
    uint64_t random = *(uint64_t *)seed;
    for (int step = 0; step < ITEMS_EACH && !have_all_races_happened(); step++) {
        random = nmt_hash_word(random, 0);
        const struct cli_key key = {random % KEYS, 0};
        switch (random >> 32 & 7) {
        case 0:
            remove_all();
            break;
        case 1:
            cli_table_put(&table, new_item(), key);
            break;
        case 2:
        case 3:
        case 4:
            add_if_missing(key);
            break;
        default:
            read_one(key);
        }
    }
    cli_rcu_leave();
    return NULL;
}

static void test_no_entry_ends_while_it_is_used(void **state)
{
    (void)state;
    pthread_t threads[THREADS];
    uint64_t seeds[THREADS];
    for (int i = 0; i < THREADS; i++) {
        seeds[i] = nmt_hash_word(nmt_hash_text(getenv("NMT_TEST_SEED") ?: ""), (uint64_t)i);
        assert_int_equal(pthread_create(&threads[i], NULL, act, &seeds[i]), 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    remove_all();
    cli_rcu_drain();
    assert_true(have_all_races_happened());
    assert_int_equal(uses_of_dead, 0);
    assert_int_equal(destroyed, made);
}

int main(void)
{
    cli_rcu_join();
    cli_table_open(&table, 2, destroy_item);
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_no_entry_ends_while_it_is_used)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
