/* One rendering in progress: its input, its output, and the memory that lasts until its end.
 *
 * When memory runs out, these functions set out_of_memory and return NULL for an array and "" for
 * text. nmt_page_close() then fails. */
#ifndef NMT_REPORT_FORMAT_PAGE_H
#define NMT_REPORT_FORMAT_PAGE_H

#include "report/format/format.h"

struct nmt_grid;

/* Takes the text report's paragraphs and tables in place of the output, for another format. */
struct nmt_collector {
    void (*paragraph)(struct nmt_collector *collector, const char *label, const char *text);
    void (*grid)(struct nmt_collector *collector, const struct nmt_grid *grid);
};

struct nmt_page {
    FILE *out;
    struct nmt_collector *collector; /* or NULL */
    const struct nmt_snapshot *snapshot;
    const struct nmt_render_options *options;

    NMT_ARRAY(void *) owned;
    /* Worked out on first use. */
    struct nmt_traits *traits;    /* by frame: see wrappers.c */
    const char *unused_skip;      /* likewise */
    const char **region_outlines; /* by node */
    bool showed_unnamed;          /* a frame, in a gist */
    bool out_of_memory;
};

/* Goes on with another snapshot. */
void nmt_page_turn(struct nmt_page *page, const struct nmt_snapshot *snapshot);
bool nmt_page_close(struct nmt_page *page, struct nmt_error *error);

/* Hands a block from malloc() to the page, and returns it. */
void *nmt_page_own(struct nmt_page *page, void *block);
void *nmt_page_zeroed(struct nmt_page *page, size_t count, size_t item_bytes);
const char *nmt_page_text(struct nmt_page *page, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Appends to an NMT_ARRAY, which the caller frees. */
#define nmt_page_push(page, array, ...)                                                            \
    ((void)((page)->out_of_memory |= !nmt_array_push(array, __VA_ARGS__)))

/* How many of count rows to show: --top, else all in detail, else usual. */
size_t nmt_page_limit(const struct nmt_page *page, size_t count, size_t usual);

/* Figures in the page's scale. In a diff they carry their sign. */
struct nmt_figure nmt_page_bytes(const struct nmt_page *page, int64_t bytes);
struct nmt_figure nmt_page_count(const struct nmt_page *page, int64_t count);
/* "1 block", "1,200 blocks" */
struct nmt_figure nmt_page_counted(const struct nmt_page *page, int64_t count, const char *noun);

enum nmt_style {
    NMT_STYLE_PLAIN,
    NMT_STYLE_BOLD,
    NMT_STYLE_DIM,
    NMT_STYLE_WARNING,
};

/* The escape sequence that starts a style, or "" on a page with no colour. */
const char *nmt_page_style(const struct nmt_page *page, enum nmt_style style);
void nmt_page_print(struct nmt_page *page, enum nmt_style style, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
size_t nmt_page_columns(const struct nmt_page *page);
/* Prints label, then the words of text in lines that fit the page. */
void nmt_page_paragraph(struct nmt_page *page, enum nmt_style style, const char *label,
                        const char *text);

#endif
