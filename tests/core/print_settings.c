#include "api/lifecycle.h"
#include "stack/cap.h"

#include <stdio.h>

int main(void)
{
    if (!nmt_start())
        return 1;
    printf("%u %u %u", nmt_header()->level, nmt_header()->depth, (unsigned)(nmt_cap_bytes() >> 20));
    if (nmt_header()->sample_bytes != 512 << 10)
        printf(", a sample in %u", nmt_header()->sample_bytes);
    return 0;
}
