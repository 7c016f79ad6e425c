#include "run/plans.h"

/* Plans are for x86-64. Reports tell of the allocators that go uncounted. */
int cli_offer_plans(const char *command)
{
    (void)command;
    return -1;
}
