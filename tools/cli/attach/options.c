#include "attach/attach.h"

static const char *timeout = "10s", *despite_seccomp;

const struct cli_option attach_options[] = {
    {.name = "timeout",
     .value_name = "TIME",
     .help = "how long to look for a safe point (default: 10s)",
     .value = &timeout},
    {.name = "despite-seccomp",
     .help = "go on although a seccomp filter may kill the process",
     .value = &despite_seccomp},
    {0},
};

struct attach_limits attach_limits_from_options(void)
{
    return (struct attach_limits){cli_parse_duration_ns("--timeout", timeout),
                                  despite_seccomp != NULL};
}
