#include "report/format/page.h"

#include "base/compiler.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum {
    USUAL_COLUMNS = 100,
    MIN_COLUMNS = 60,
    LABEL_COLUMNS = 9,
};

void nmt_page_turn(struct nmt_page *page, const struct nmt_snapshot *snapshot)
{
    page->snapshot = snapshot;
    page->traits = NULL;
    page->region_outlines = NULL;
}

bool nmt_page_close(struct nmt_page *page, struct nmt_error *error)
{
    NMT_EACH (block, page->owned)
        free(*block);
    free(page->owned.at);
    return !page->out_of_memory || nmt_fail(error, "out of memory while writing the report");
}

void *nmt_page_own(struct nmt_page *page, void *block)
{
    if (block != NULL && nmt_array_push(&page->owned, block))
        return block;
    free(block);
    page->out_of_memory = true;
    return NULL;
}

void *nmt_page_zeroed(struct nmt_page *page, size_t count, size_t item_bytes)
{
    return nmt_page_own(page, calloc(NMT_MAX(count, 1), item_bytes));
}

const char *nmt_page_text(struct nmt_page *page, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        text = NULL;
    va_end(arguments);
    return nmt_page_own(page, text) != NULL ? text : "";
}

size_t nmt_page_limit(const struct nmt_page *page, size_t count, size_t usual)
{
    if (page->options->top != 0)
        return NMT_MIN(count, page->options->top);
    return page->options->detail ? count : NMT_MIN(count, usual);
}

static struct nmt_figure with_sign(const struct nmt_page *page, int64_t value,
                                   struct nmt_figure figure)
{
    if (page->snapshot->is_diff && value > 0) {
        memmove(figure.text + 1, figure.text, strlen(figure.text) + 1);
        figure.text[0] = '+';
    }
    return figure;
}

struct nmt_figure nmt_page_bytes(const struct nmt_page *page, int64_t bytes)
{
    return with_sign(page, bytes, nmt_bytes(bytes, page->options->scale));
}

struct nmt_figure nmt_page_count(const struct nmt_page *page, int64_t count)
{
    if (page->options->scale != NMT_SCALE_B)
        return with_sign(page, count, nmt_count(count));
    struct nmt_figure plain; /* whoever asks for bytes may well be a script */
    *nmt_put_decimal(plain.text, count) = '\0';
    return with_sign(page, count, plain);
}

struct nmt_figure nmt_page_counted(const struct nmt_page *page, int64_t count, const char *noun)
{
    struct nmt_figure figure = nmt_page_count(page, count);
    size_t used = strlen(figure.text);
    snprintf(figure.text + used, sizeof figure.text - used, " %s%s", noun,
             count == 1 || count == -1 ? "" : "s");
    return figure;
}

const char *nmt_page_style(const struct nmt_page *page, enum nmt_style style)
{
    static const char *const sequences[] = {
        [NMT_STYLE_PLAIN] = "\033[0m",
        [NMT_STYLE_BOLD] = "\033[1m",
        [NMT_STYLE_DIM] = "\033[2m",
        [NMT_STYLE_WARNING] = "\033[33m",
    };
    return page->options->colour ? sequences[style] : "";
}

void nmt_page_print(struct nmt_page *page, enum nmt_style style, const char *format, ...)
{
    if (style != NMT_STYLE_PLAIN)
        fputs(nmt_page_style(page, style), page->out);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(page->out, format, arguments);
    va_end(arguments);
    if (style != NMT_STYLE_PLAIN)
        fputs(nmt_page_style(page, NMT_STYLE_PLAIN), page->out);
}

size_t nmt_page_columns(const struct nmt_page *page)
{
    unsigned columns = page->options->columns;
    return columns != 0 ? NMT_MAX(columns, MIN_COLUMNS) : USUAL_COLUMNS;
}

/* The length of the most whole words that fit in room, and at least one. */
static size_t words_within(const char *text, size_t room)
{
    if (strnlen(text, room + 1) <= room)
        return strlen(text);
    const char *space = memrchr(text, ' ', room + 1);
    return space != NULL ? (size_t)(space - text) : strcspn(text, " ");
}

void nmt_page_paragraph(struct nmt_page *page, enum nmt_style style, const char *label,
                        const char *text)
{
    if (page->collector != NULL) {
        page->collector->paragraph(page->collector, label, text);
        return;
    }
    do {
        size_t length = words_within(text, nmt_page_columns(page) - LABEL_COLUMNS);
        nmt_page_print(page, style, "%-*s", LABEL_COLUMNS, label);
        fprintf(page->out, "%.*s\n", (int)length, text);
        text += length + strspn(text + length, " ");
        label = "";
    } while (*text != '\0');
}
