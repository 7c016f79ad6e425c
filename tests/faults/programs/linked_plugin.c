/* As plugin.c, but it links nmt. */
#include <nmt/nmt.h>

#include "program.h"

SITE void plugin_entry(void)
{
    KEEP(nmt_malloc(NMT_ALL, 70000));
}
