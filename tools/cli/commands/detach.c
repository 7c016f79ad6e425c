#include "attach/attach.h"

#include <stdlib.h>

static int detach(char **operands)
{
    pid_t pid = (pid_t)cli_parse_number("PID", operands[0], 1, INT_MAX);
    struct nmt_control request = {.version = NMT_CONTROL_VERSION, .action = NMT_CONTROL_DETACH};
    attach_deliver(pid, &request, attach_limits_from_options());
    cli_note("detached from process %d; `nmt report %d` shows the last figures", pid, pid);
    return EXIT_SUCCESS;
}

const struct cli_command detach_command = {
    .name = "detach",
    .operands = "PID",
    .summary = "stop tracking a process that nmt attached to",
    .description = "Lets the process call its allocator directly again. The last figures can be\n"
                   "reported and saved until the process ends or is attached to again.\n",
    .examples = "nmt detach 4242 && nmt save 4242 -o leak.nmt\n",
    .options = {attach_options},
    .min_operands = 1,
    .max_operands = 1,
    .run = detach,
};
