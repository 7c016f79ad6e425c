/* A library, which the tests link and edit in unusual ways. */
#include "program.h"

SITE void plugin_entry(void)
{
    keep();
    KEEP(0);
}
