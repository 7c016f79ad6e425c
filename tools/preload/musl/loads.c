/* musl's loader calls nothing that can be hooked between mapping a module and binding it. */
#include "../loads.h"

void nmt_loads_watch(void (*on_load)(void))
{
    (void)on_load;
}

void nmt_visit_modules(void (*visit)(const struct link_map *map))
{
    (void)visit;
}
