#include "report_options.h"

#include "base/compiler.h"
#include "os.h"
#include "output_file.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

static const char *scale, *view, *metric, *filter, *top, *detail, *summary, *format, *output;

const struct cli_option cli_scale_options[] = {
    {"scale", 0, "UNIT", "show sizes in B, KB, MB or GB (powers of 1024)", &scale, NULL},
    {0},
};

static NMT_ARRAY(const char *) skips;

static void add_skip(const char *pattern)
{
    if (pattern[strspn(pattern, " \t\r\n")] == '\0')
        cli_usage_error("--skip needs the name of a function, file or library");
    if (!nmt_array_push(&skips, pattern))
        cli_fail("not enough memory");
}

#define SKIP_OPTION                                                                                \
    {                                                                                              \
        "skip", 0, "PATTERN",                                                                      \
            "blame the caller of this function, file or library;\n* is a wildcard; may be "        \
            "repeated",                                                                            \
            NULL, add_skip                                                                         \
    }

const struct cli_option cli_skip_options[] = {SKIP_OPTION, {0}};

const struct cli_option cli_view_options[] = {
    {"view", 0, "VIEW", "group by category, stack, function, library,\nthread or size", &view,
     NULL},
    {"metric", 'm', "METRIC",
     "live-bytes (default), live-blocks, total-bytes,\ntotal-blocks, at-peak, temporary, "
     "lost,\nlost-blocks, "
     "reserved or committed",
     &metric, NULL},
    {"filter", 0, "TEXT", "keep rows with TEXT in a name", &filter, NULL},
    SKIP_OPTION,
    {"top", 'n', "N", "show the N largest rows", &top, NULL},
    {0},
};

const struct cli_option cli_output_options[] = {
    {"detail", 'd', NULL, "show every stack and frame, and the address map", &detail, NULL},
    {"summary", 's', NULL, "show no stacks, which is quick at any size", &summary, NULL},
    {"format", 'f', "FORMAT", "text (default), folded, json, pprof, prometheus or\nhtml", &format,
     NULL},
    {"output", 'o', "FILE", "write to FILE instead of standard output", &output, NULL},
    {0},
};

static void choose_text_or_json(const char *text)
{
    static const char *const formats[] = {"text", "json"};
    format = formats[cli_parse_choice("--format", text, formats, NMT_COUNT_OF(formats))];
}

const struct cli_option cli_json_options[] = {
    {"format", 'f', "FORMAT", "text (default) or json", NULL, choose_text_or_json},
    {0},
};

/* Ignores letter case, spaces, and the difference between - and _. */
static bool spells(const char *text, const char *name)
{
    for (;; text++, name++) {
        text += strspn(text, " \t\r\n-_");
        name += strspn(name, "-");
        if (tolower((unsigned char)*text) != tolower((unsigned char)*name))
            return false;
        if (*text == '\0')
            return true;
    }
}

int cli_parse_choice(const char *what, const char *text, const char *const *names, int count)
{
    char choices[256] = "";
    for (int i = 0; i < count; i++) {
        if (spells(text, names[i]))
            return i;
        size_t length = strlen(choices);
        snprintf(choices + length, sizeof choices - length, "%s%s", i + 1 < count ? ", " : " or ",
                 names[i]);
    }
    cli_usage_error("%s must be %s, not '%s'", what, choices + strlen(", "), text);
}

static enum nmt_scale parse_scale(const char *text)
{
    for (enum nmt_scale unit = NMT_SCALE_KB; unit < NMT_SCALES; unit++) {
        char letter = nmt_scale_names[unit][0];
        if (spells(text, (char[]){letter, '\0'}) || spells(text, (char[]){letter, 'i', 'B', '\0'}))
            return unit;
    }
    return cli_parse_choice("--scale", text, nmt_scale_names, NMT_SCALES);
}

void cli_prefer_metric(enum nmt_metric preferred)
{
    metric = metric != NULL ? metric : nmt_metric_names[preferred];
}

struct nmt_render_options cli_render_options(FILE *out)
{
    struct nmt_render_options options = {.metric_chosen = metric != NULL,
                                         .detail = detail != NULL,
                                         .filter = filter,
                                         .skips = {skips.at, skips.count},
                                         .notes = stderr};
    if (format != NULL)
        options.format = cli_parse_choice("--format", format, nmt_format_names, NMT_FORMATS);
    if (view != NULL)
        options.view = cli_parse_choice("--view", view, nmt_view_names, NMT_VIEWS);
    if (metric != NULL)
        options.metric = cli_parse_choice("--metric", metric, nmt_metric_names, NMT_METRICS);
    if (scale != NULL)
        options.scale = parse_scale(scale);
    if (top != NULL)
        options.top = cli_parse_number("--top", top, 1, UINT32_MAX);
    cli_fit_terminal(&options, fileno(out));
    return options;
}

enum nmt_read_level cli_plan_report(void)
{
    struct nmt_render_options options = cli_render_options(stdout);
    if (output != NULL && strcmp(output, "-") == 0)
        output = NULL;
    if (summary != NULL && detail != NULL)
        cli_usage_error("--summary and --detail exclude each other");
    if (output == NULL && options.format == NMT_FORMAT_PPROF && isatty(STDOUT_FILENO))
        cli_usage_error("pprof is a binary format; write it to a file with -o FILE");
    if (output != NULL)
        cli_output_check(output);
    if (summary != NULL || !nmt_render_needs_detail(&options))
        return NMT_READ_SUMMARY;
    return nmt_render_needs_sizes(&options) ? NMT_READ_SIZES : NMT_READ_DETAIL;
}

void cli_print_report(const struct nmt_snapshot *snapshot, const char *recording)
{
    static char buffer[1 << 16];
    FILE *out = output != NULL ? cli_output_open(output) : stdout;
    setvbuf(out, buffer, _IOFBF, sizeof buffer);
    struct nmt_render_options options = cli_render_options(out);
    options.recording = recording;
    struct nmt_error error;
    if (!nmt_render(out, snapshot, &options, &error))
        cli_fail("%s", error.text);
    if (out != stdout)
        cli_output_close(out, output);
}
