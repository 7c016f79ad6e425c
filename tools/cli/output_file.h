/* The file that --output names. It is replaced only by a complete report. Each call ends the
 * command with a message if it fails. */
#ifndef NMT_CLI_OUTPUT_FILE_H
#define NMT_CLI_OUTPUT_FILE_H

#include <stdio.h>

/* In this order, for one path. The first is for before the work of making the report. */
void cli_output_check(const char *path);
FILE *cli_output_open(const char *path);
void cli_output_close(FILE *out, const char *path);

#endif
