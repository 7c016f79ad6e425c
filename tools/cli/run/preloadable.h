/* Finds a program as execvp() would, and tells whether the loader will preload into it. */
#ifndef NMT_CLI_RUN_PRELOADABLE_H
#define NMT_CLI_RUN_PRELOADABLE_H

#include "../../preload/program.h"
#include "report/error.h"

/* Unless its kind is NMT_PROGRAM_PRELOADABLE, obstacle says why not. */
struct nmt_program cli_inspect_program(const char *command, struct nmt_error *obstacle);

#endif
