/* Uses nmt_malloc() beside the malloc() that lies behind it. */
#include <nmt/nmt.h>

#include <stdlib.h>

void *volatile kept;

int main(void)
{
    nmt_free(nmt_realloc(NMT_ALL, nmt_malloc(NMT_ALL, 100), 200));
    kept = malloc(4000);
    free(kept);
    return 0;
}
