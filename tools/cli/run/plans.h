/* Plans for the embedded allocators of a program that is about to start. */
#ifndef NMT_CLI_RUN_PLANS_H
#define NMT_CLI_RUN_PLANS_H

/* Covers the program that command names, and the libraries that it starts with. If there are any
 * plans, a variable in our environment leads to them for as long as we run. Returns their file,
 * or -1. */
int cli_offer_plans(const char *command);

#endif
