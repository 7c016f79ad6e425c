/* Folded stacks, "outer;...;inner VALUE": what flame graph tools and shell pipelines read. */
#include "base/compiler.h"
#include "report/format/calls.h"
#include "report/format/names.h"
#include "report/format/notes.h"
#include "report/format/writers.h"

#include <string.h>

struct word {
    const char *text;
    size_t length;
};

/* The format has no way to quote its separator. */
static struct word make_word(struct nmt_page *page, const char *name)
{
    name = nmt_name_printable(page, name);
    if (strchr(name, ';') != NULL) {
        char *copy = nmt_page_own(page, strdup(name));
        for (char *at = copy; at != NULL && (at = strchr(at, ';')) != NULL;)
            *at = ':';
        name = copy != NULL ? copy : "";
    }
    return (struct word){name, strlen(name)};
}

struct folder {
    struct nmt_call_tree tree;
    struct word *words; /* by name */
    size_t *lengths;    /* of each call's path, with a separator after each word */
    char *line;         /* has room for the longest */
};

static void measure(struct nmt_page *page, struct folder *folder)
{
    const struct nmt_call_tree *tree = &folder->tree;
    folder->words = nmt_page_zeroed(page, tree->names.all.count, sizeof *folder->words);
    folder->lengths = nmt_page_zeroed(page, tree->calls.count, sizeof *folder->lengths);
    if (page->out_of_memory)
        return;
    for (size_t i = 0; i < tree->names.all.count; i++)
        folder->words[i] = make_word(page, tree->names.all.at[i]);
    size_t longest = 0;
    for (size_t i = 1; i < tree->calls.count; i++) {
        struct nmt_call call = tree->calls.at[i];
        folder->lengths[i] = folder->lengths[call.parent] + folder->words[call.name].length + 1;
        longest = NMT_MAX(longest, folder->lengths[i]);
    }
    folder->line = nmt_page_zeroed(page, longest + NMT_DECIMAL_BYTES + 1, 1);
}

static void print_line(struct nmt_page *page, struct folder *folder, uint32_t last, int64_t value)
{
    size_t length = folder->lengths[last];
    if (length == 0)
        return;
    char *at = folder->line + length;
    for (uint32_t call = last; call != NMT_ROOT_CALL; call = folder->tree.calls.at[call].parent) {
        struct word word = folder->words[folder->tree.calls.at[call].name];
        *--at = call == last ? ' ' : ';';
        at = memcpy(at - word.length, word.text, word.length);
    }
    char *end = nmt_put_decimal(at + length, value);
    *end++ = '\n';
    fwrite_unlocked(at, 1, (size_t)(end - at), page->out);
}

/* A rank for each distinct line, whose source is its last call. */
static struct nmt_ranking merge_lines(struct nmt_page *page, struct nmt_call_tree *tree)
{
    enum nmt_view view = nmt_plain_view(page);
    enum nmt_metric metric = page->options->metric;
    struct nmt_rows rows = nmt_rows_of_view(page, view);
    struct nmt_ranking lines = nmt_ranking_new(page, rows.count);
    size_t count = 0;
    for (size_t i = 0; i < lines.count; i++) {
        if (rows.at[i].values[metric] != 0)
            lines.at[count++] = (struct nmt_rank){
                rows.at[i].values[metric], .source = nmt_call_tree_add(tree, view, &rows.at[i])};
    }
    int64_t *sums = nmt_page_zeroed(page, tree->calls.count, sizeof *sums);
    lines.count = 0;
    if (page->out_of_memory)
        return lines;
    for (size_t i = 0; i < count; i++)
        sums[lines.at[i].source] += lines.at[i].value;
    for (uint32_t call = 0; call < tree->calls.count; call++) {
        if (sums[call] != 0)
            lines.at[lines.count++] = (struct nmt_rank){sums[call], .source = call};
    }
    nmt_ranking_sort(lines);
    return lines;
}

void nmt_write_folded(struct nmt_page *page)
{
    struct folder folder = {.tree = nmt_call_tree_new(page)};
    struct nmt_ranking lines = merge_lines(page, &folder.tree);
    measure(page, &folder);
    size_t shown = nmt_page_limit(page, lines.count, SIZE_MAX);
    for (size_t i = 0; i < shown && !page->out_of_memory; i++)
        print_line(page, &folder, lines.at[i].source, lines.at[i].value);

    nmt_call_tree_free(&folder.tree);

    if (page->options->notes != NULL) {
        struct nmt_notes notes = nmt_page_notes(page);
        NMT_EACH (note, notes)
            fprintf(page->options->notes, "nmt: note: %s\n", *note);
    }
}
