/* libelf maps the files that it reads. A deployment that copies over a dead process's program cuts
 * that file short first, and the next read of it would end the server with SIGBUS. */
#ifndef NMT_CLI_SERVE_TRUNCATION_H
#define NMT_CLI_SERVE_TRUNCATION_H

/* From now on what is gone reads as zeros, as in any other damaged file. */
void cli_survive_truncation(void);

#endif
