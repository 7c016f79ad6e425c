/* Memory from the break and from System V belongs to the function that asked for it. */
#include "case.h"

#include <sys/shm.h>

SITE void site_arena(void)
{
    CHECK(sbrk(3 << 20) != MAP_FAILED && sbrk(-(1 << 20)) != MAP_FAILED);
}

SITE void *site_segment(size_t bytes)
{
    const int id = shmget(IPC_PRIVATE, bytes, 0600);
    void *base = shmat(id, NULL, 0);
    CHECK(base != MAP_FAILED && shmctl(id, IPC_RMID, NULL) == 0);
    return base;
}

int main(void)
{
    site_arena();
    site_segment(1 << 20);
    CHECK(shmdt(site_segment(4 << 20)) == 0);
    puts("expect mmap site_arena 2097152 2097152");
    puts("expect mmap site_segment 1048576 1048576");
    puts("ok");
}
