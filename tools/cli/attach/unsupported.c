#include "attach/attach.h"

int64_t attach_deliver(pid_t pid, struct nmt_control *request, struct attach_limits limits)
{
    (void)pid, (void)request, (void)limits;
    cli_fail("attaching needs nmt's x86-64 build: start the program with `nmt run` instead");
}
