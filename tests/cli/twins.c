/* Two functions with the same code, which a linker may fold into one. */
#include <stdlib.h>

void *volatile kept;

__attribute__((noinline)) void load_users(void)
{
    kept = malloc(5000);
}

__attribute__((noinline)) void load_orders(void)
{
    kept = malloc(5000);
}

int main(int argc, char **argv)
{
    (void)argv;
    (argc > 1 ? load_users : load_orders)();
    return 0;
}
