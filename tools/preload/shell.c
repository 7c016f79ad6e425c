/* Hooks for the calls that start a shell from within libc, with the process's own environment.
 *
 * Other threads may be using that, so what it lacks, such as the shim for its libc, goes in the
 * command: the shell exports it, and becomes a second shell that runs the program's command. */
#include "environment.h"
#include "following.h"
#include "lookup.h"
#include "program.h"

#include <alloca.h>
#include <fcntl.h>
#include <paths.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <wordexp.h>

struct text {
    char *start; /* NULL while it is only measured */
    size_t bytes;
};

static void add_letter(struct text *text, char letter)
{
    if (text->start != NULL)
        text->start[text->bytes] = letter;
    text->bytes++;
}

static void add_plain(struct text *text, const char *part)
{
    while (*part != '\0')
        add_letter(text, *part++);
}

static void add_word(struct text *text, const char *word)
{
    add_plain(text, " '");
    for (; *word != '\0'; word++) {
        if (*word == '\'')
            add_plain(text, "'\\''");
        else
            add_letter(text, *word);
    }
    add_letter(text, '\'');
}

static void compose(struct text *text, char **entries, char **end, const char *command)
{
    text->bytes = 0;
    add_plain(text, "export");
    for (; entries != end; entries++)
        add_word(text, *entries);
    add_plain(text, "; exec " _PATH_BSHELL " -c --");
    add_word(text, command);
    add_plain(text, " sh");
    add_letter(text, '\0');
}

static bool can_track(const struct nmt_program *shell)
{
    const char *shim = nmt_shim_for(shell->libc);
    return shell->kind == NMT_PROGRAM_PRELOADABLE && shim != NULL &&
           nmt_can_read_shim(shim, strlen(shim));
}

/* The command to run in place of this one; or no text, if this one will do. */
static struct text prepare(const char *command)
{
    struct text text = {0};
    nmt_export_filters();
    if (command == NULL || !nmt_os_is_supported())
        return text;
    char *const *variables = environ ?: (char *[]){NULL};
    struct nmt_additions additions = nmt_additions_for(variables);
    const char *preload = nmt_shims_entry(variables);
    if (additions.set == 0 && preload == NULL)
        return text;
    struct nmt_program shell;
    nmt_program_inspect(AT_FDCWD, _PATH_BSHELL, &shell);
    if (!can_track(&shell))
        return text;

    char *entries[1 + NMT_MOST_ADDITIONS], **end = entries;
    additions.shim = nmt_shim_for(shell.libc);
    if (preload != NULL && nmt_names_unfit_shim(preload, shell.libc))
        *end++ = nmt_replace_shim(preload, additions.shim,
                                  alloca(strlen(preload) + strlen(additions.shim)));
    if (additions.set != 0)
        end = nmt_additions_write(&additions, end, alloca(additions.room_bytes));
    if (end == entries)
        return text;
    compose(&text, entries, end, command);
    if (text.bytes <= NMT_LONGEST_ENTRY_BYTES && (text.start = nmt_os_map(text.bytes)) != NULL)
        compose(&text, entries, end, command);
    return text;
}

static void release(struct text text)
{
    if (text.start != NULL)
        nmt_os_unmap(text.start, text.bytes);
}

NMT_HOOK int system(const char *command)
{
    const struct text prepared = prepare(command);
    int status = NMT_NEXT(system)(prepared.start ?: command);
    release(prepared);
    return status;
}

NMT_HOOK FILE *popen(const char *command, const char *mode)
{
    const struct text prepared = prepare(command);
    FILE *stream = NMT_NEXT(popen)(prepared.start ?: command, mode);
    release(prepared);
    return stream;
}

NMT_HOOK int wordexp(const char *words, wordexp_t *expansion, int flags)
{
    nmt_export_filters();
    return NMT_NEXT(wordexp)(words, expansion, flags);
}
