/* What the commands of nmt share. Each is a file, commands/NAME.c, that defines
 * `const struct cli_command NAME_command`. Helpers here end the program when they fail. */
#ifndef NMT_CLI_H
#define NMT_CLI_H

#include "report/target.h"

#include <limits.h>

enum {
    CLI_EXIT_FAILURE = 1,
    CLI_EXIT_USAGE = 2,
};

/* A list of these ends with {0}. */
struct cli_option {
    const char *name;
    char letter;            /* or 0 */
    const char *value_name; /* NULL for a switch */
    const char *help;
    const char **value;              /* receives the last value given; "" for a switch */
    void (*each)(const char *value); /* instead of value, for an option that may be repeated */
};

struct cli_command {
    const char *name;
    const char *operands;    /* as the usage line shows them */
    const char *summary;     /* one short line */
    const char *description; /* lines of up to 80 columns, each with its newline */
    const char *examples;    /* likewise */
    const struct cli_option *options[9];
    int min_operands, max_operands;
    bool options_come_first;     /* the operands are another program's command line */
    int (*run)(char **operands); /* operands ends with NULL; returns the exit status */
};

/* Replaces the control characters in text. */
void cli_tame(char *text);
/* Prints "nmt: " and one line to standard error, with control characters made harmless. */
void cli_note(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* The same, then exits with CLI_EXIT_FAILURE or CLI_EXIT_USAGE. */
_Noreturn void cli_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void cli_usage_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

extern const char *const cli_level_names[NMT_LEVEL_SAMPLED + 1];

/* what names the option or operand in an error. */
uint64_t cli_parse_number(const char *what, const char *text, uint64_t min, uint64_t max);
/* "4096", "64m", "1.5 GiB" */
int64_t cli_parse_size(const char *what, const char *text);
/* "2", "0.5s", "100ms", "5 min", "1h" */
/* For --process. NULL gives 0. */
nmt_process_id cli_parse_process(const char *text);
int64_t cli_parse_duration_ns(const char *what, const char *text);

/* --debug-dir and --sysroot, for every command that names frames. */
extern const struct cli_option cli_symbol_options[];

/* --process and --tree, which cli_open_target() obeys. */
extern const struct cli_option cli_target_options[], cli_tree_options[];
bool cli_wants_process(void);
bool cli_wants_tree(void);
struct nmt_target *cli_open_target(const char *name);
/* With id in place of --process. */
struct nmt_target *cli_open_process(const char *name, nmt_process_id id);
struct nmt_snapshot *cli_read_target(struct nmt_target *target, enum nmt_read_level level);
struct nmt_snapshot *cli_read_once(const char *name, enum nmt_read_level level);

/* In between, long work shows its progress if standard error is a terminal. A message ends it. */
void cli_progress_begin(void);
void cli_progress_end(void);

/* This user's ledger folder, made if need be. */
const char *cli_own_folder(void);
void cli_prune_own_folder(void);
/* Around a use of ledger/linux/quota.h, which is for one thread at a time. */
void cli_quota_lock(void);
void cli_quota_unlock(void);

/* The absolute path of a file in nmt's lib folder. */
const char *cli_library_path(char path[PATH_MAX], const char *name);
/* That of libnmt-preload.so, in static storage. */
const char *cli_preload_path(void);
/* The same for musl's, or NULL if this nmt came without it. CLI_NO_MUSL_SHIM then completes a
 * sentence about a program. */
const char *cli_musl_preload_path(void);
#define CLI_NO_MUSL_SHIM "uses musl, and this nmt was built without musl-gcc (Debian: musl-tools)"

#endif
