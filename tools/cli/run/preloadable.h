/* Finds a program as execvp() would, and tells whether the loader will preload into it. */
#ifndef NMT_CLI_RUN_PRELOADABLE_H
#define NMT_CLI_RUN_PRELOADABLE_H

#include "report/error.h"

/* False, with the reason, only if it certainly will not. */
bool cli_is_preloadable(const char *command, const char *preload_path, struct nmt_error *reason);

#endif
