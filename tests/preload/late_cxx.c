/* A C program loads C++ plugins with RTLD_LOCAL: the first uses libstdc++'s operator new, the
 * second has its own. Each must get the one that it would get untracked. */
#include "case.h"

int main(void)
{
    for (int number = 1; number <= 2; number++) {
        void *plugin = open_plugin(number, RTLD_LAZY | RTLD_LOCAL);
        void (*run)(void) = (void (*)(void))dlsym(plugin, "run");
        CHECK(run);
        run();
    }
    puts("ok");
}
