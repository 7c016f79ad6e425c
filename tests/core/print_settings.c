#include "api/lifecycle.h"
#include "stack/cap.h"

#include <stdio.h>

int main(void)
{
    if (!nmt_start())
        return 1;
    printf("%u %u %lu\n", nmt_header()->level, nmt_header()->depth, nmt_cap_bytes() >> 20);
    return 0;
}
