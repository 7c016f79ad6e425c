/* The options of commands that print reports. A command lists those that apply to it. */
#ifndef NMT_CLI_REPORT_OPTIONS_H
#define NMT_CLI_REPORT_OPTIONS_H

#include "cli.h"
#include "report/format/format.h"

extern const struct cli_option cli_scale_options[];  /* --scale */
extern const struct cli_option cli_view_options[];   /* --view, --metric, --filter, --skip, --top */
extern const struct cli_option cli_skip_options[];   /* --skip alone */
extern const struct cli_option cli_output_options[]; /* --detail, --summary, --format, --output */
extern const struct cli_option cli_json_options[];   /* --format, where text and JSON are all */

/* The index of the name that text spells, in any letter case. */
int cli_parse_choice(const char *what, const char *text, const char *const *names, int count);

/* For a command whose reports are about one metric, unless --metric names another. */
void cli_prefer_metric(enum nmt_metric preferred);

/* What the options ask for, with the colour and width that suit out. */
struct nmt_render_options cli_render_options(FILE *out);

/* Checks the options and the output path. Returns how much of a target the report needs. */
enum nmt_read_level cli_plan_report(void);
/* Prints the planned report. recording is the file that the snapshot came from, or NULL. */
void cli_print_report(const struct nmt_snapshot *snapshot, const char *recording);

#endif
