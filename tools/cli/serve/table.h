/* What the server's threads share, on liburcu: lock-free tables, and objects that are replaced
 * while others read them. So a scrape waits for no thread, whatever that is stuck in.
 *
 * A read section is short, and keeps all that it sees from being freed. For longer use, an entry
 * has a count of references. Its table gives up its own a grace period after the removal, so a
 * reader that still finds the entry may always take another. */
#ifndef NMT_CLI_SERVE_TABLE_H
#define NMT_CLI_SERVE_TABLE_H

#include "report/collections.h"

#include <stdatomic.h>
#include <urcu/urcu-mb.h> /* the one flavour that needs no signal, and no call of membarrier() */

#include <urcu/rculfhash.h>

/* Every thread that uses what follows calls these, first and last. */
void cli_rcu_join(void);
void cli_rcu_leave(void);

void cli_rcu_read_begin(void);
void cli_rcu_read_end(void);

/* The first member of an object that can be retired. */
struct cli_retired {
    struct rcu_head head;
    void (*destroy)(void *object);
};

/* Destroys an object that has been unpublished, once no read section can see it. It may be NULL. */
void cli_rcu_retire(void *object, void (*destroy)(void *object));
/* Waits until all that was retired is gone. For one thread at a time. */
void cli_rcu_drain(void);

struct cli_key {
    uint64_t first, second;
};

/* The first member of whatever a table holds. */
struct cli_entry {
    struct cli_retired retired;
    struct cds_lfht_node node;
    struct cli_key key;
    const struct cli_table *table;
    atomic_size_t references;
};

struct cli_table {
    struct cds_lfht *nodes;
    void (*destroy)(void *entry);
};

/* It holds any number of entries, but slows down far past its buckets, a power of two. */
void cli_table_open(struct cli_table *table, size_t buckets, void (*destroy)(void *entry));

/* These take the entry over. If the key is there already, the first destroys the new entry and
 * returns false, and the second removes the old one. */
bool cli_table_add(struct cli_table *table, void *entry, struct cli_key key);
void cli_table_put(struct cli_table *table, void *entry, struct cli_key key);
/* For a caller that has a reference, or is in a read section. It may have been removed before. */
void cli_table_remove(void *entry);

/* For use in a read section. */
void *cli_table_find(const struct cli_table *table, struct cli_key key);
void *cli_table_next(const struct cli_table *table, struct cds_lfht_iter *position);

// NOLINTBEGIN(bugprone-macro-parentheses): type and item make a declaration
#define CLI_TABLE_EACH(type, item, table)                                                          \
    for (struct cds_lfht_iter position_ = {0}, *once_ = &position_; once_ != NULL; once_ = NULL)   \
        for (type * item; (item = cli_table_next(table, &position_)) != NULL;)
// NOLINTEND(bugprone-macro-parentheses)

/* Takes a reference, in a read section or by another reference. Both accept NULL. */
void *cli_entry_hold(void *entry);
void cli_entry_release(void *entry);

/* A reference to each entry, for work that is too long for a read section. */
typedef NMT_ARRAY(void *) cli_entries;
cli_entries cli_table_hold_all(const struct cli_table *table);
void cli_entries_release(cli_entries entries);

#endif
