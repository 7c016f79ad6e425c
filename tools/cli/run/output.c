#include "run/output.h"

#include "base/compiler.h"
#include "os.h"
#include "report/files.h"
#include "report/recording/journal.h"
#include "report/recording/recording.h"
#include "saving.h"

#include <sys/random.h>
#include <unistd.h>

#define SUFFIX ".nmt"

/* Beyond this the summary goes without stacks, which would keep the user waiting. */
enum { MOST_SUMMED_SITES = 200000 };

/* FOLDER/STEM.PID-RANDOM.nmt, which nobody can guess and create first. */
static const char *unique_path(char path[PATH_MAX], const char *folder, const char *name, pid_t pid)
{
    uint64_t random;
    if (getrandom(&random, sizeof random, GRND_NONBLOCK) != sizeof random)
        random = nmt_hash_word(0, (uint64_t)nmt_clock_ns(CLOCK_REALTIME));
    size_t stem = strlen(name) - (nmt_has_suffix(name, SUFFIX) ? strlen(SUFFIX) : 0);
    size_t dots = NMT_MIN(strspn(name, "."), stem); /* would hide it */
    return nmt_format_path(path, "%s/%s%.*s.%d-%08x" SUFFIX, folder, dots > 0 ? "nmt" : "",
                           (int)NMT_MIN(stem, 100), name, pid, (uint32_t)random);
}

static const char *folder_of(char folder[PATH_MAX], const char *path)
{
    return nmt_format_path(folder, "%.*s", (int)(basename(path) - path) - 1, path);
}

/* The program may have removed them. */
static void make_folders_for(const char *path)
{
    if (access(folder_of((char[PATH_MAX]){0}, path), F_OK) == 0)
        return;
    for (const char *slash = path; (slash = strchr(slash + 1, '/')) != NULL;)
        mkdir(NMT_PATH("%.*s", (int)(slash - path), path), ACCESSPERMS);
}

static bool is_same_file(const char *path, const struct stat *file)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_dev == file->st_dev &&
           status.st_ino == file->st_ino;
}

/* Whether the file at path is the command, one of its arguments, or the value in NAME=VALUE. */
static bool is_named_in(char **command, const char *path, const struct stat *file)
{
    if (strcmp(command[0], basename(path)) == 0 && access(path, X_OK) == 0)
        return true; /* PATH may lead to it */
    for (char **word = command; *word != NULL; word++) {
        const char *equals = strchr(*word, '=');
        if (is_same_file(*word, file) || (equals != NULL && is_same_file(equals + 1, file)))
            return true;
    }
    return false;
}

static bool spares_command(const struct cli_output *output, const char *path,
                           struct nmt_error *error)
{
    struct stat file;
    if (stat(path, &file) != 0 || file.st_size == 0 || nmt_is_recording(path) ||
        !is_named_in(output->command, path, &file))
        return true;
    return nmt_fail(error, "%s is named in the command, so nmt must not replace it", path);
}

void cli_output_plan(struct cli_output *output, const char *name, char **command)
{
    *output = (struct cli_output){.name = name, .command = command};
    struct nmt_error error;
    if (!nmt_replacement_probe(
            &output->file, name != NULL ? name : cli_default_recording(command[0], 0), &error) ||
        !spares_command(output, output->file.path, &error))
        cli_fail("%s", error.text);
}

void cli_output_start(struct cli_output *output, pid_t launched)
{
    output->launched = launched;
    if (output->name == NULL) {
        char folder[PATH_MAX];
        output->name = cli_default_recording(output->command[0], (uint32_t)launched);
        folder_of(folder, output->file.path);
        nmt_format_path(output->file.path, "%s/%s", folder, output->name);
    }
    unique_path(output->spool.path, cli_temporary_folder(), "nmt-run", launched);
}

void cli_output_add(struct cli_output *output, const struct nmt_snapshot *snapshot)
{
    struct nmt_snapshot kept = *snapshot;
    output->site_count += snapshot->sites.count;
    if (output->file.discards && output->site_count > MOST_SUMMED_SITES)
        kept.sites.count = kept.inherited_parts.count = 0;
    if (!output->file.discards || output->wants_sum)
        nmt_spool_add(&output->spool, &kept, false);
}

bool cli_output_commit(struct cli_output *output)
{
    return nmt_spool_commit(&output->spool);
}

static bool add_launched(struct cli_output *output, const struct nmt_snapshot *launched)
{
    if (nmt_spool_is_empty(&output->spool)) {
        output->sole = launched;
        return true;
    }
    output->site_count += launched->sites.count;
    for (int attempt = 0; attempt < 2; attempt++) {
        nmt_spool_add(&output->spool, launched, true);
        if (nmt_spool_commit(&output->spool))
            return true;
    }
    cli_note("cannot record the launched process: %s; try `nmt save %d -o FILE`",
             output->spool.writer.cause, output->launched);
    return false;
}

static bool save_as(struct cli_output *output, const char *path, struct nmt_error *error)
{
    return output->sole != NULL ? nmt_recording_save(path, output->sole, error)
                                : nmt_spool_save(&output->spool, path, error);
}

static void save_elsewhere(struct cli_output *output, const struct nmt_error *why)
{
    char beside[PATH_MAX], path[PATH_MAX];
    const char *folders[] = {folder_of(beside, output->file.path), cli_temporary_folder(), "/tmp",
                             cli_own_folder()};
    for (size_t i = 0; i < NMT_COUNT_OF(folders); i++) {
        struct nmt_error ignored;
        unique_path(path, folders[i], basename(output->file.path), output->launched);
        if (save_as(output, path, &ignored)) {
            cli_note("%s; the recording is in %s", why->text, path);
            return;
        }
    }
    cli_note("%s; try `nmt save %d -o FILE`", why->text, output->launched);
}

static bool save(struct cli_output *output)
{
    struct nmt_error error;
    const char *path = output->file.path;
    make_folders_for(path);
    if (!spares_command(output, path, &error) || !save_as(output, path, &error)) {
        save_elsewhere(output, &error);
        return false;
    }
    if (access(output->name, F_OK) != 0) /* our working folder is gone */
        output->name = path;
    return true;
}

bool cli_output_finish(struct cli_output *output, const struct nmt_snapshot *launched)
{
    bool whole = launched == NULL || add_launched(output, launched);
    bool has_any = output->sole != NULL || !nmt_spool_is_empty(&output->spool);
    bool saved = output->file.discards || (has_any && save(output));
    if (output->wants_sum && whole && saved && !nmt_spool_is_empty(&output->spool))
        output->sum = nmt_recording_load_tree(
            output->file.discards ? output->spool.path : output->file.path, 0,
            output->site_count <= MOST_SUMMED_SITES ? NMT_READ_SIZES : NMT_READ_SUMMARY,
            &(struct nmt_error){0});
    nmt_spool_close(&output->spool);
    return whole && saved;
}

void cli_output_rescue(const struct cli_output *output, pid_t nmt)
{
    char folder[PATH_MAX], beside[PATH_MAX];
    const char *path = output->file.path;
    struct stat status;
    if (output->file.discards) {
        unlink(output->spool.path);
        unlink(NMT_PATH("%s" NMT_JOURNAL_SUFFIX, output->spool.path));
        return;
    }
    nmt_remove_drafts(path, nmt);
    if (access(output->spool.path, F_OK) != 0)
        return;
    make_folders_for(path);
    if (lstat(path, &status) == 0)
        path = unique_path(beside, folder_of(folder, path), basename(path), output->launched);
    nmt_spool_rescue(output->spool.path, path);
}
