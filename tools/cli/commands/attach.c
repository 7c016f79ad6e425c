#include "attach/attach.h"
#include "api/config.h"
#include "attach/level.h"
#include "base/compiler.h"
#include "report/files.h"
#include "report_options.h"

#include <stdlib.h>

static const char *level, *depth;

static const struct cli_option options[] = {
    {"level", 'l', "LEVEL", "detail (default), sampled, or summary for no stacks", &level, NULL},
    {"depth", 0, "N", "keep the N innermost frames of a stack (default: 128)", &depth, NULL},
    {0},
};

static int attach(char **operands)
{
    pid_t pid = (pid_t)cli_parse_number("PID", operands[0], 1, INT_MAX);
    struct nmt_control request = {NMT_CONTROL_VERSION, NMT_CONTROL_ATTACH, NMT_LEVEL_DETAIL,
                                  .depth = NMT_DEFAULT_DEPTH};
    if (level != NULL)
        request.level = NMT_LEVEL_SUMMARY +
                        cli_parse_choice("--level", level, cli_level_names + NMT_LEVEL_SUMMARY,
                                         NMT_COUNT_OF(cli_level_names) - NMT_LEVEL_SUMMARY);
    if (depth != NULL)
        request.depth = (uint32_t)cli_parse_number("--depth", depth, 1, NMT_MAX_DEPTH);
    nmt_level before =
        level != NULL && depth == NULL ? attach_change_level(pid, request.level) : NMT_LEVEL_OFF;
    if (before != NMT_LEVEL_OFF) {
        cli_note("process %d is now tracked at level %s, and was at %s; see `nmt report %d`", pid,
                 cli_level_names[request.level], cli_level_names[before], pid);
        return EXIT_SUCCESS;
    }
    const char *folder = getenv("NMT_DIR");
    if (folder != NULL && folder[0] != '\0')
        nmt_format_path(request.folder, "%s", cli_own_folder());

    int64_t pause_ns = attach_deliver(pid, &request, attach_limits_from_options());
    cli_note("attached to %sprocess %d, with a pause of %.1f ms; see `nmt report %d`",
             request.action == NMT_CONTROL_FOLLOW ? "the allocator embedded in " : "", pid,
             (double)pause_ns / 1e6, pid);
    return EXIT_SUCCESS;
}

const struct cli_command attach_command = {
    .name = "attach",
    .operands = "PID",
    .summary = "start tracking a process that is already running",
    .description = "Loads nmt into a running process and counts what it allocates and maps from\n"
                   "now on. One thread is borrowed for a few milliseconds, at a point where that\n"
                   "is safe. It takes the permission that a debugger needs.\n"
                   "\n"
                   "On a process that is already tracked, --level raises or lowers its level.\n"
                   "Without it, nmt begins to follow any allocator that is linked into it.\n",
    .examples = "nmt attach 4242\n"
                "nmt attach 4242 && sleep 600 && nmt report 4242 && nmt detach 4242\n"
                "nmt attach --level detail 4242\n",
    .options = {options, attach_options},
    .min_operands = 1,
    .max_operands = 1,
    .run = attach,
};
