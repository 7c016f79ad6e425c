/* Picks the command, parses its options and prints its help. */
#include "base/compiler.h"
#include "cli.h"
#include "os.h"
#include "report/symbols/cache.h"
#include "report/symbols/search.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COMMAND(name) extern const struct cli_command name##_command;
#include "command_list.h"
#undef COMMAND

static const struct cli_command *const commands[] = {
#define COMMAND(name) &name##_command,
#include "command_list.h"
#undef COMMAND
    NULL,
};

enum {
    MAX_OPTIONS = 32,
    FIRST_LONG_CODE = 256,
};

/* A command's options, in the forms that getopt_long() wants. */
struct option_table {
    const struct cli_option *options[MAX_OPTIONS];
    struct option longs[MAX_OPTIONS + 1];
    char letters[2 * MAX_OPTIONS + 3];
    size_t count;
};

static const struct cli_option help_option = {"help", 'h', NULL, "show this help", NULL, NULL};

static void add_option(struct option_table *table, const struct cli_option *option)
{
    int code = option->letter != 0 ? option->letter : FIRST_LONG_CODE + (int)table->count;
    int argument = option->value_name != NULL ? required_argument : no_argument;
    table->longs[table->count] = (struct option){option->name, argument, NULL, code};
    table->options[table->count++] = option;
    if (option->letter != 0) {
        char *end = strchr(table->letters, '\0');
        end[0] = option->letter;
        end[1] = option->value_name != NULL ? ':' : '\0';
    }
}

static void collect_options(struct option_table *table, const struct cli_command *command)
{
    *table = (struct option_table){0};
    snprintf(table->letters, sizeof table->letters, "%s:", command->options_come_first ? "+" : "");
    for (size_t i = 0; i < NMT_COUNT_OF(command->options) && command->options[i] != NULL; i++) {
        for (const struct cli_option *option = command->options[i]; option->name != NULL; option++)
            add_option(table, option);
    }
    add_option(table, &help_option);
}

static void print_indented(const char *lines, int columns)
{
    for (const char *end; *lines != '\0'; lines = end + (*end != '\0')) {
        end = strchrnul(lines, '\n');
        printf("%*s%.*s\n", columns, "", (int)(end - lines), lines);
    }
}

static void print_option(const struct cli_option *option)
{
    enum { HELP_COLUMN = 26 };
    int width = option->letter != 0 ? printf("  -%c, ", option->letter) : printf("      ");
    width += printf("--%s %s", option->name, option->value_name != NULL ? option->value_name : "");
    const char *rest = strchrnul(option->help, '\n');
    printf("%*s%.*s\n", NMT_MAX(HELP_COLUMN - width, 1), "", (int)(rest - option->help),
           option->help);
    print_indented(rest + (*rest != '\0'), HELP_COLUMN);
}

static int print_command_help(const struct cli_command *command)
{
    struct option_table table;
    collect_options(&table, command);
    printf("Usage: nmt %s [OPTION...] %s\n\n%s\nOptions:\n", command->name, command->operands,
           command->description);
    for (size_t i = 0; i < table.count; i++)
        print_option(table.options[i]);
    puts("\nExamples:");
    print_indented(command->examples, 2);
    return EXIT_SUCCESS;
}

static int print_overview(void)
{
    puts("Usage: nmt COMMAND [OPTION...] [OPERAND...]\n\n"
         "Shows where a native program's memory is, by category and call stack.\n\nCommands:");
    for (const struct cli_command *const *command = commands; *command != NULL; command++)
        printf("  %-10s%s\n", (*command)->name, (*command)->summary);
    puts("\nExamples:\n"
         "  nmt run -o app.nmt -- ./app     track a program and save a recording\n"
         "  nmt report app.nmt              show its totals and largest stacks\n"
         "  nmt report 4242                 the same for a live, hung or killed process\n\n"
         "`nmt COMMAND --help` explains a command. `nmt --version` prints the version.");
    return EXIT_SUCCESS;
}

static const struct cli_command *find_command(const char *name)
{
    for (const struct cli_command *const *command = commands; *command != NULL; command++) {
        if (strcasecmp((*command)->name, name) == 0)
            return *command;
    }
    cli_refuse_absent_command(name);
    cli_usage_error("unknown command '%s'; `nmt --help` lists the commands", name);
}

static const struct cli_option *find_option(const struct option_table *table, int code)
{
    for (size_t i = 0; i < table->count; i++) {
        if (table->longs[i].val == code)
            return table->options[i];
    }
    return NULL;
}

static _Noreturn void reject_option(const struct cli_command *command,
                                    const struct option_table *table, const char *word)
{
    const struct cli_option *option = find_option(table, optopt);
    if (option != NULL)
        cli_usage_error("--%s %s", option->name,
                        option->value_name != NULL ? "needs a value" : "takes no value");
    const char letter[] = {'-', (char)optopt, '\0'};
    cli_usage_error("unknown or ambiguous option '%s'; see `nmt %s --help`",
                    optopt != 0 ? letter : word, command->name);
}

static int invoke(const struct cli_command *command, int argc, char **argv)
{
    struct option_table table;
    collect_options(&table, command);
    for (int code; (code = getopt_long(argc, argv, table.letters, table.longs, NULL)) != -1;) {
        const struct cli_option *option = find_option(&table, code);
        if (option == NULL)
            reject_option(command, &table, argv[optind - 1]);
        if (option == &help_option)
            return print_command_help(command);
        const char *value = option->value_name != NULL ? optarg : "";
        if (option->each != NULL)
            option->each(value);
        else
            *option->value = value;
    }
    if (argc - optind < command->min_operands)
        cli_usage_error("missing operand; usage: nmt %s [OPTION...] %s", command->name,
                        command->operands);
    if (argc - optind > command->max_operands)
        cli_usage_error("unexpected operand '%s'; see `nmt %s --help`",
                        argv[optind + command->max_operands], command->name);
    return command->run(argv + optind);
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2)
        cli_usage_error("missing command; `nmt --help` lists the commands");
    if (strcmp(argv[1], "help") == 0 || strcmp(argv[1], "--help") == 0 ||
        strcmp(argv[1], "-h") == 0)
        return argc > 2 ? print_command_help(find_command(argv[2])) : print_overview();
    if (strcmp(argv[1], "--version") == 0)
        return puts("nmt " NMT_VERSION_TEXT) < 0;
    return invoke(find_command(argv[1]), argc - 1, argv + 1);
}

int main(int argc, char **argv)
{
    argv = cli_os_start(argv);
    for (argc = 0; argv[argc] != NULL;)
        argc++;
    nmt_symbol_cache_enable();
    nmt_search_settings.asks_servers = true;
    int status = dispatch(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout))
        cli_fail("cannot write to standard output: %m");
    return status;
}
