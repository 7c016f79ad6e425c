/* Hooks for the calls that start a shell from within libc, with the process's own environment.
 *
 * Other threads may be using that, so what it lacks for `nmt run` goes in the command: the shell
 * exports it, and becomes a second shell that runs the program's command. */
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

static bool can_track_shell(void)
{
    struct nmt_program shell;
    const char *shim = nmt_shim_module()->l_name;
    nmt_program_inspect(AT_FDCWD, _PATH_BSHELL, &shell);
    return shell.kind == NMT_PROGRAM_PRELOADABLE && nmt_can_read_shim(shim, strlen(shim));
}

/* The command to run in place of this one; or no text, if this one will do. */
static struct text prepare(const char *command)
{
    struct text text = {0};
    nmt_export_filters();
    const struct nmt_additions additions = nmt_additions_for(environ ?: (char *[]){NULL});
    if (command == NULL || additions.set == 0 || !can_track_shell())
        return text;
    char *entries[NMT_MOST_ADDITIONS];
    char **end = nmt_additions_write(&additions, entries, alloca(additions.room_bytes));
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
