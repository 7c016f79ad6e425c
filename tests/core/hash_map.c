#include "ledger/hash_map.h"
#include "api/lifecycle.h"
#include "base/hash.h"
#include "support.h"

enum { RACERS = 4, KEYS = 100000 };

static struct nmt_hash_map map;
static uint32_t winners[RACERS][KEYS];
static uint64_t first_key;
static _Atomic unsigned lost_races;

static void insert_all(unsigned racer)
{
    for (uint64_t i = 0; i < KEYS; i++) {
        uint64_t key = nmt_mix(first_key + i);
        uint32_t winner = nmt_hash_map_find(&map, key);
        if (winner == 0) {
            winner = nmt_hash_map_insert(&map, key, racer + 1);
            lost_races += winner != racer + 1;
        }
        winners[racer][i] = winner;
    }
}

static void test_racing_inserts_have_one_winner(void **state)
{
    (void)state;
    for (int round = 0; round < 50 && lost_races == 0; round++, first_key += KEYS) {
        run_threads(RACERS, insert_all);
        for (int racer = 1; racer < RACERS; racer++)
            assert_memory_equal(winners[racer], winners[0], sizeof winners[0]);
        for (uint64_t i = 0; i < KEYS; i++) {
            assert_int_equal(nmt_hash_map_find(&map, nmt_mix(first_key + i)), winners[0][i]);
            assert_int_equal(nmt_hash_map_find(&map, nmt_mix(~i)), 0);
        }
    }
    assert_int_not_equal(lost_races, 0);
}

static void test_keys_that_all_want_one_bucket(void **state)
{
    (void)state;
    static struct nmt_hash_map crowded;
    for (uint32_t key = 0; key < 2000; key++)
        assert_int_equal(nmt_hash_map_insert(&crowded, key, key + 1), key + 1);
    for (uint32_t key = 0; key < 2000; key++) {
        assert_int_equal(nmt_hash_map_find(&crowded, key), key + 1);
        assert_int_equal(nmt_hash_map_insert(&crowded, key, 5000), key + 1);
    }
    assert_int_equal(nmt_hash_map_find(&crowded, 2000), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_racing_inserts_have_one_winner),
        cmocka_unit_test(test_keys_that_all_want_one_bucket),
    };
    return nmt_start() ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}
