#ifndef NMT_CLI_WINDOWS_LAUNCH_H
#define NMT_CLI_WINDOWS_LAUNCH_H

#include "report/windows/win32.h"

/* Starts the command with our streams, and returns its process; or NULL, with errno set. */
HANDLE cli_launch(char **command);

#endif
