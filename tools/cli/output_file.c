#include "output_file.h"

#include "cli.h"
#include "report/files.h"
#include "report/recording/recording.h"
#include "report/replacement.h"

static struct nmt_replacement replacement;

static void remove_draft(void)
{
    nmt_replacement_cancel(&replacement);
}

/* A pipe, a device or one of our own descriptors is written to, and never replaced. */
static bool is_stream(const char *path)
{
    struct stat status;
    return strcmp(path, "/dev/stdout") == 0 || strcmp(path, "/dev/stderr") == 0 ||
           nmt_has_prefix(path, "/dev/fd/") ||
           (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

static void protect_recording(const char *path)
{
    if (nmt_is_recording(path))
        cli_fail("%s is a recording, which a report must not replace", path);
}

void cli_output_check(const char *path)
{
    struct nmt_error error;
    protect_recording(path);
    if (!is_stream(path) && !nmt_replacement_probe(&replacement, path, &error))
        cli_fail("%s", error.text);
}

FILE *cli_output_open(const char *path)
{
    struct nmt_error error;
    bool replaces = replacement.path[0] != '\0';
    if (replaces &&
        (atexit(remove_draft) != 0 || !nmt_replacement_begin(&replacement, NMT_FILE_USUAL, &error)))
        cli_fail("%s", error.text);
    FILE *out = fopen(replaces ? replacement.draft : path, "ae");
    if (out == NULL)
        cli_fail("cannot write %s: %m", path);
    return out;
}

void cli_output_close(FILE *out, const char *path)
{
    struct nmt_error error;
    if (ferror(out) || fclose(out) != 0)
        cli_fail("cannot write %s: %m", path);
    protect_recording(path);
    if (replacement.draft[0] != '\0' && !nmt_replacement_commit(&replacement, &error))
        cli_fail("%s", error.text);
}
