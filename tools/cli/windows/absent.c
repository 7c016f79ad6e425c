/* The commands and options that only Linux has. */
#include "windows/absent.h"

#include "base/compiler.h"
#include "leaks/live.h"
#include "leaks/suppressions.h"
#include "os.h"

#define ABSENT "is not available on Windows"

void cli_refuse_absent_command(const char *name)
{
    static const char *const names[] = {
#include "absent_commands.h"
    };
    for (size_t i = 0; i < NMT_COUNT_OF(names); i++)
        if (strcasecmp(name, names[i]) == 0)
            cli_usage_error("`nmt %s` " ABSENT "; `nmt --help` lists the commands", names[i]);
}

static _Noreturn void refuse_scan(const char *value)
{
    (void)value;
    cli_usage_error("a scan for leaks " ABSENT);
}

static void refuse_no_follow(const char *value)
{
    (void)value;
    cli_usage_error("--no-follow " ABSENT);
}

#define LINUX_ONLY "Linux only"

const struct cli_option cli_absent_run_options[] = {
    {"no-follow", 0, NULL, LINUX_ONLY, NULL, refuse_no_follow},
    {"leaks", 0, NULL, LINUX_ONLY, NULL, refuse_scan},
    {0},
};

const struct cli_option leak_suppression_options[] = {
    {"suppressions", 0, "FILE", LINUX_ONLY, NULL, refuse_scan},
    {0},
};

const struct cli_option leak_live_options[] = {
    {"no-fork", 0, NULL, LINUX_ONLY, NULL, refuse_scan},
    {"force", 0, NULL, LINUX_ONLY, NULL, refuse_scan},
    {0},
};

bool leak_has_live_options(void)
{
    return false;
}

void leak_require_one_process(const struct nmt_target *target)
{
    (void)target;
    refuse_scan(NULL);
}

struct nmt_snapshot *leak_read_target(struct nmt_target *target, enum nmt_read_level level,
                                      struct nmt_error *error)
{
    (void)target, (void)level, (void)error;
    refuse_scan(NULL);
}
