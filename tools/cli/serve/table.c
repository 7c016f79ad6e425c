#include "serve/table.h"

#include "base/compiler.h"
#include "cli.h"

#include <semaphore.h>

/* ThreadSanitizer cannot see into liburcu, so it is told of the three orderings that the library
 * gives: an entry's publication, the hand-over to a callback, and the grace period. */
#ifdef NMT_UNDER_TSAN
#include <sanitizer/tsan_interface.h>
#define HAPPENS_BEFORE(address) __tsan_release(address)
#define HAPPENS_AFTER(address)  __tsan_acquire(address)
#else
#define HAPPENS_BEFORE(address) ((void)(address))
#define HAPPENS_AFTER(address)  ((void)(address))
#endif

static char grace_period;

void cli_rcu_join(void)
{
    urcu_mb_register_thread();
}

void cli_rcu_leave(void)
{
    urcu_mb_unregister_thread();
}

void cli_rcu_read_begin(void)
{
    urcu_mb_read_lock();
}

void cli_rcu_read_end(void)
{
    HAPPENS_BEFORE(&grace_period);
    urcu_mb_read_unlock();
}

static void destroy_retired(struct rcu_head *head)
{
    HAPPENS_AFTER(&grace_period);
    struct cli_retired *retired = caa_container_of(head, struct cli_retired, head);
    retired->destroy(retired);
}

void cli_rcu_retire(void *object, void (*destroy)(void *object))
{
    struct cli_retired *retired = object;
    if (retired == NULL)
        return;
    retired->destroy = destroy;
    HAPPENS_BEFORE(&grace_period);
    urcu_mb_call_rcu(&retired->head, destroy_retired);
}

struct marker {
    struct cli_retired retired;
    sem_t is_reached;
};

static void reach(void *marker)
{
    sem_post(&((struct marker *)marker)->is_reached);
}

/* One thread runs the callbacks, in order. ThreadSanitizer reports a race inside rcu_barrier(). */
void cli_rcu_drain(void)
{
    static struct marker marker;
    sem_init(&marker.is_reached, 0, 0);
    cli_rcu_retire(&marker, reach);
    while (sem_wait(&marker.is_reached) != 0)
        continue;
}

/* Of a fixed size, since growth takes further threads. */
void cli_table_open(struct cli_table *table, size_t buckets, void (*destroy)(void *entry))
{
    *table = (struct cli_table){
        cds_lfht_new_flavor(buckets, buckets, buckets, 0, &urcu_mb_flavor, NULL), destroy};
    if (table->nodes == NULL)
        cli_fail("not enough memory");
}

static struct cli_entry *entry_of(struct cds_lfht_node *node)
{
    if (node == NULL)
        return NULL;
    HAPPENS_AFTER(node);
    return caa_container_of(node, struct cli_entry, node);
}

static unsigned long hash_of(struct cli_key key)
{
    return nmt_hash_word(nmt_hash_word(0, key.first), key.second);
}

static int has_key(struct cds_lfht_node *node, const void *wanted)
{
    const struct cli_key *own = &entry_of(node)->key, *key = wanted;
    return own->first == key->first && own->second == key->second;
}

static struct cds_lfht_node *prepare(struct cli_table *table, struct cli_entry *entry,
                                     struct cli_key key)
{
    *entry = (struct cli_entry){.key = key, .table = table, .references = 1};
    HAPPENS_BEFORE(&entry->node);
    return &entry->node;
}

bool cli_table_add(struct cli_table *table, void *entry, struct cli_key key)
{
    struct cds_lfht_node *node = prepare(table, entry, key);
    cli_rcu_read_begin();
    const bool is_new =
        cds_lfht_add_unique(table->nodes, hash_of(key), has_key, &key, node) == node;
    cli_rcu_read_end();
    if (!is_new)
        table->destroy(entry);
    return is_new;
}

void cli_table_put(struct cli_table *table, void *entry, struct cli_key key)
{
    struct cds_lfht_node *node = prepare(table, entry, key);
    cli_rcu_read_begin();
    cli_rcu_retire(entry_of(cds_lfht_add_replace(table->nodes, hash_of(key), has_key, &key, node)),
                   cli_entry_release);
    cli_rcu_read_end();
}

void cli_table_remove(void *entry)
{
    struct cli_entry *removed = entry;
    cli_rcu_read_begin();
    if (cds_lfht_del(removed->table->nodes, &removed->node) == 0)
        cli_rcu_retire(removed, cli_entry_release);
    cli_rcu_read_end();
}

void *cli_table_find(const struct cli_table *table, struct cli_key key)
{
    struct cds_lfht_iter position;
    cds_lfht_lookup(table->nodes, hash_of(key), has_key, &key, &position);
    return entry_of(cds_lfht_iter_get_node(&position));
}

void *cli_table_next(const struct cli_table *table, struct cds_lfht_iter *position)
{
    (cds_lfht_iter_get_node(position) == NULL ? cds_lfht_first : cds_lfht_next)(table->nodes,
                                                                                position);
    return entry_of(cds_lfht_iter_get_node(position));
}

void *cli_entry_hold(void *entry)
{
    if (entry != NULL)
        atomic_fetch_add(&((struct cli_entry *)entry)->references, 1);
    return entry;
}

void cli_entry_release(void *entry)
{
    struct cli_entry *released = entry;
    if (released != NULL && atomic_fetch_sub(&released->references, 1) == 1)
        released->table->destroy(released);
}

cli_entries cli_table_hold_all(const struct cli_table *table)
{
    cli_entries entries = {0};
    cli_rcu_read_begin();
    CLI_TABLE_EACH (void, entry, table) {
        if (nmt_array_push(&entries, entry))
            cli_entry_hold(entry);
    }
    cli_rcu_read_end();
    return entries;
}

void cli_entries_release(cli_entries entries)
{
    NMT_EACH (entry, entries)
        cli_entry_release(*entry);
    free(entries.at);
}
