#ifndef NMT_CLI_RUN_TEXT_H
#define NMT_CLI_RUN_TEXT_H

#include "cli.h"

#include <string.h>

/* As strdup(), but ends nmt if there is no memory. */
static inline char *cli_copy_text(const char *text)
{
    char *copy = strdup(text);
    if (copy == NULL)
        cli_fail("not enough memory");
    return copy;
}

#endif
