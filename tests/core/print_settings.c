#include "process.h"

#include <stdio.h>

int main(void)
{
    if (!nmt_start())
        return 1;
    printf("%u %u\n", nmt_header()->level, nmt_header()->depth);
    return 0;
}
