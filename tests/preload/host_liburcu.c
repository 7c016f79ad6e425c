/* Uses liburcu itself: allocates and maps inside read sections, waits for grace periods, grows a
 * hash table, and forks with the library's handlers. */
#include "case.h"

#include <pthread.h>
#include <urcu/urcu-bp.h>

#include <urcu/rculfhash.h>

#define NODES 20000

SITE void site_in_section(struct cds_lfht *table, unsigned long key)
{
    urcu_bp_read_lock();
    struct cds_lfht_node *node = malloc(sizeof *node);
    CHECK(node);
    cds_lfht_node_init(node);
    cds_lfht_add(table, key * 2654435761U, node);
    if (key % 1000 == 0)
        CHECK(!munmap(mmap(NULL, PAGE, RW, ANON, -1, 0), PAGE));
    urcu_bp_read_unlock();
    KEEP(0);
}

static void *fill(void *table)
{
    for (unsigned long key = 0; key < NODES; key++)
        site_in_section(table, key);
    return NULL;
}

int main(void)
{
    pthread_t thread;
    CHECK(
        !pthread_atfork(urcu_bp_before_fork, urcu_bp_after_fork_parent, urcu_bp_after_fork_child));
    struct cds_lfht *table = cds_lfht_new_flavor(1, 1, 0, 0, &urcu_bp_flavor, NULL);
    CHECK(table && !pthread_create(&thread, NULL, fill, table));
    for (unsigned long buckets = 2; buckets <= 4096; buckets *= 2) {
        cds_lfht_resize(table, buckets);
        urcu_bp_synchronize_rcu();
    }
    CHECK(!pthread_join(thread, NULL));
    pid_t child = fork();
    if (child == 0)
        _exit(fill(table) != NULL);
    wait_ok(child);
    printf("expect malloc site_in_section %zu %d\nok\n", NODES * sizeof(struct cds_lfht_node),
           NODES);
}
