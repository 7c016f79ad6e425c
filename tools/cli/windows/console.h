#ifndef NMT_CLI_WINDOWS_CONSOLE_H
#define NMT_CLI_WINDOWS_CONSOLE_H

/* A console's settings are shared by all of its processes, and outlive them. Between these two it
 * takes UTF-8 and escape sequences. */
void cli_console_take(void);
void cli_console_give_back(void);

#endif
