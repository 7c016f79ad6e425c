/* Knows nothing of nmt. Prints how many MiB it can get in each way, up to 100. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { MIB = 1 << 20, MOST = 100 };

static void *volatile blocks[MOST];

int main(void)
{
    int allocated = 0, resized = 0, mapped = 0;
    while (allocated < MOST && (blocks[allocated] = malloc(MIB)) != NULL)
        allocated++;
    for (int i = 0; i < allocated; i++)
        free(blocks[i]);

    void *block = NULL;
    for (void *larger; resized < MOST && (larger = realloc(block, (resized + 1L) * MIB)); resized++)
        block = larger;
    free(block);

    errno = 0;
    while (mapped < MOST && mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
                                 0) != MAP_FAILED)
        mapped++;
    printf("%d %d %d %s\n", allocated, resized, mapped, errno == ENOMEM ? "ENOMEM" : "no error");
}
