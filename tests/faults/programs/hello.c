/* Builds with any libc. */
#include <stdio.h>

int main(void)
{
    return puts("hello") < 0;
}
