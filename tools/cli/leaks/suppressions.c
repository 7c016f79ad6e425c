#include "leaks/suppressions.h"

#include "report/files.h"

#include <fnmatch.h>
#include <stdio.h>

#define BLANKS          " \t\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static NMT_ARRAY(char *) globs;

/* A pattern matches anywhere, unless ^ or $ ties it to an end. Only * is a wildcard. */
static void add_glob(const char *pattern, size_t length, bool ends_there)
{
    char *glob = malloc(2 * length + sizeof "**"), *end = glob;
    if (glob == NULL || !nmt_array_push(&globs, glob))
        cli_fail("not enough memory for the suppressions");
    if (pattern[0] != '^')
        *end++ = '*';
    for (size_t i = pattern[0] == '^'; i < length; i++) {
        if (strchr("?[\\", pattern[i]) != NULL)
            *end++ = '\\';
        *end++ = pattern[i];
    }
    stpcpy(end, ends_there ? "" : "*");
}

/* LeakSanitizer names a C++ function with its parameters, and nmt without. */
static void add_pattern(const char *pattern, size_t length)
{
    const bool ends_there = pattern[length - 1] == '$';
    add_glob(pattern, length - ends_there, ends_there);
    const char *parameters = memchr(pattern, '(', length);
    while (parameters != NULL &&
           (nmt_has_prefix(parameters, "(anonymous") || nmt_has_prefix(parameters, "()(")))
        parameters = memchr(parameters + 1, '(', length - (size_t)(parameters + 1 - pattern));
    if (parameters != NULL && parameters > pattern + strspn(pattern, "^*"))
        add_glob(pattern, (size_t)(parameters - pattern), true);
}

static void read_line(const char *path, size_t number, const char *line)
{
    line += number == 1 && nmt_has_prefix(line, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    line += strspn(line, BLANKS);
    if (line[0] == '\0' || line[0] == '#')
        return;
    if (strncasecmp(line, "leak:", strlen("leak:")) != 0)
        cli_usage_error("%s:%zu is no suppression of LeakSanitizer's: write leak:PATTERN", path,
                        number);
    line += strlen("leak:");
    line += strspn(line, BLANKS);
    size_t length = strlen(line);
    while (length > 0 && strchr(BLANKS, line[length - 1]) != NULL)
        length--;
    if (length == 0)
        cli_usage_error("%s:%zu has no pattern after leak:", path, number);
    add_pattern(line, length);
}

static bool was_given;

static void read_file(const char *path)
{
    enum { MOST_LINE_BYTES = 16384 };
    FILE *file = fopen(path, "re");
    if (file == NULL)
        cli_usage_error("cannot open %s: %m", path);
    char line[MOST_LINE_BYTES];
    for (size_t number = 1; fgets(line, sizeof line, file) != NULL; number++) {
        if (strchr(line, '\n') == NULL && !feof(file))
            cli_usage_error("%s:%zu is not text, or is longer than %d bytes", path, number,
                            MOST_LINE_BYTES - 2);
        read_line(path, number, line);
    }
    if (ferror(file))
        cli_usage_error("cannot read %s: %m", path);
    fclose(file);
    was_given = true;
}

const struct cli_option leak_suppression_options[] = {
    {"suppressions", 0, "FILE",
     "ignore the leaks that FILE names, in LeakSanitizer's\nformat; may "
     "be repeated",
     NULL, read_file},
    {0},
};

bool leak_has_suppressions(void)
{
    return was_given;
}

bool leak_is_suppressed(const struct nmt_frame *frame)
{
    NMT_EACH (glob, globs) {
        if (fnmatch(*glob, frame->function, 0) == 0 || fnmatch(*glob, frame->module, 0) == 0 ||
            (frame->file[0] != '\0' && fnmatch(*glob, frame->file, 0) == 0))
            return true;
    }
    return false;
}
