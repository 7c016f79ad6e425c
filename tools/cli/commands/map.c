#include "report/format/grid.h"
#include "report/format/json_values.h"
#include "report/format/text.h"
#include "report_options.h"
#include "resident/survey.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char *const owner_keys[CLI_OWNERS] = {"allocator", "region", "thread_stack",
                                                   "file",      "nmt",    "unknown"};

/* nmt's own mappings are many and small, so a run of them takes one line. */
static struct cli_piece take_line(const struct cli_survey *survey, size_t *next)
{
    struct cli_piece line = survey->pieces.at[(*next)++];
    for (; line.owner == CLI_OWNER_NMT && *next < survey->pieces.count; ++*next) {
        const struct cli_piece *piece = &survey->pieces.at[*next];
        if (piece->owner != CLI_OWNER_NMT || piece->start != line.end)
            break;
        line = (struct cli_piece){line.start, piece->end, .owner = CLI_OWNER_NMT, .name = "nmt",
                                  .resident_bytes = line.resident_bytes + piece->resident_bytes};
    }
    return line;
}

static void print_text(struct cli_survey *survey)
{
    struct nmt_page *page = &survey->page;
    struct nmt_grid grid = {page, .columns = {{"Addresses", NMT_COLUMN_WORD, false},
                                              {"", NMT_COLUMN_WORD, false},
                                              {"Size", NMT_COLUMN_BYTES, false},
                                              {"Resident", NMT_COLUMN_BYTES, false},
                                              {"Owner", NMT_COLUMN_NAME, false}}};
    int64_t size = 0, resident = 0;
    for (size_t next = 0; next < survey->pieces.count;) {
        struct cli_piece line = take_line(survey, &next);
        if (strcmp(line.name, "[vsyscall]") == 0) /* the kernel's, at an address twice as long */
            continue;
        nmt_grid_text(&grid,
                      nmt_page_text(page, "%012" PRIx64 "-%012" PRIx64, line.start, line.end));
        nmt_grid_text(&grid, line.mapping != NULL ? line.mapping->permissions : "");
        nmt_grid_number(&grid, (int64_t)(line.end - line.start));
        nmt_grid_number(&grid, line.resident_bytes);
        nmt_grid_text(&grid, line.is_static_data && line.owner == CLI_OWNER_FILE
                                 ? cli_static_data_name(page, line.name)
                                 : line.name);
        size += (int64_t)(line.end - line.start);
        resident += line.resident_bytes;
    }
    cli_survey_print_title(survey);
    nmt_page_paragraph(page, NMT_STYLE_BOLD, "Kernel",
                       nmt_page_text(page, "%s resident of %s mapped",
                                     nmt_page_bytes(page, resident).text,
                                     nmt_page_bytes(page, size).text));
    nmt_text_notes(page);
    nmt_grid_print(&grid);
}

static void print_json(struct cli_survey *survey)
{
    struct nmt_page *page = &survey->page;
    json_t *array = json_array();
    NMT_EACH (piece, survey->pieces) {
        nmt_json_append(page, array,
                        json_pack("{so ss sI sI ss ss}", "base",
                                  json_sprintf("0x%" PRIx64, piece->start), "permissions",
                                  piece->mapping->permissions, "bytes",
                                  (json_int_t)(piece->end - piece->start), "resident_bytes",
                                  (json_int_t)piece->resident_bytes, "owner",
                                  owner_keys[piece->owner], "name", piece->name));
    }
    cli_survey_print_json(survey, json_pack("{so}", "mappings", array));
}

static int map(char **operands)
{
    struct cli_survey survey;
    cli_survey_begin(&survey, operands[0]);
    (survey.options.format == NMT_FORMAT_JSON ? print_json : print_text)(&survey);
    cli_survey_end(&survey);
    return EXIT_SUCCESS;
}

const struct cli_command map_command = {
    .name = "map",
    .operands = "PID",
    .summary = "label each of a process's mappings with its owner",
    .description = "Lists the kernel's mappings of a running process, each with its owner and its\n"
                   "resident bytes. A mapping that has several owners takes several lines.\n",
    .examples = "nmt map 4242\n"
                "nmt map 4242 --scale KB\n",
    .options = {cli_json_options, cli_skip_options, cli_scale_options, cli_symbol_options},
    .min_operands = 1,
    .max_operands = 1,
    .run = map,
};
