#include "trace.h"

#include "tests/portable.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define SPAN_BYTES ((uint64_t)TRACE_PAGES * TRACE_PAGE_BYTES)
#define BLANKS     " \t\r\n"

static const char *const operation_names[OPERATIONS] = {
    "reserve", "reserve-and-commit",
    "commit",  "uncommit",
    "release", "retag",
    "move",    "find",
    "list",    "resume",
    "case",
};

static const struct option {
    const char *name;
    size_t offset;
    uint64_t most;
    bool is_address;
} options[] = {
    {"category", offsetof(struct step, category), TRACE_CATEGORIES, false},
    {"stack", offsetof(struct step, stack), TRACE_STACKS - 1, false},
    {"to", offsetof(struct step, to), SPAN_BYTES, true},
    {"repeat", offsetof(struct step, repeat), TRACE_PAGES, false},
    {"stride", offsetof(struct step, stride), SPAN_BYTES, true},
    {"thread", offsetof(struct step, thread), TRACE_THREADS, false},
    {"pause", offsetof(struct step, pause), UINT32_MAX, false},
};
#define OPTIONS (sizeof options / sizeof *options)

struct input {
    const uint8_t *data;
    size_t size;
};

static uint64_t take(struct input *input, uint64_t choices)
{
    uint64_t value = 0;
    for (uint64_t span = 1; span < choices && input->size > 0; span <<= 8, input->size--)
        value = value << 8 | *input->data++;
    return value % choices;
}

/* Mostly small, so that ranges meet at their edges; sometimes up to limit. */
static uint64_t take_amount(struct input *input, uint64_t limit)
{
    uint64_t choice = take(input, 256);
    uint64_t amount = choice < 160   ? choice % 4
                      : choice < 224 ? choice % 64
                                     : take(input, limit + 1);
    return amount < limit ? amount : limit;
}

static struct step decode_step(struct input *input, uint64_t *focus)
{
    struct step step = {take(input, RESUME), .reserved_bytes = UNSTATED,
                        .committed_bytes = UNSTATED};
    uint64_t shape = take(input, 256);
    if (shape % 4 == 0)
        *focus = take(input, TRACE_PAGES);
    uint64_t first = (*focus + take_amount(input, TRACE_PAGES)) % TRACE_PAGES;
    uint64_t pages = 1 + take_amount(input, TRACE_PAGES - 1 - first);
    step.offset = first * TRACE_PAGE_BYTES;
    step.bytes = shape == 1 ? 0 : shape == 2 && first > 0 ? UINT64_MAX : pages * TRACE_PAGE_BYTES;
    if (step.operation <= RESERVE_AND_COMMIT || step.operation == RETAG)
        step.category = shape == 3 ? TRACE_CATEGORIES : take(input, TRACE_CATEGORIES);
    if (step.operation <= COMMIT)
        step.stack = take(input, TRACE_STACKS);
    if (step.operation == MOVE) {
        uint64_t to = first + TRACE_PAGES - 2 + take_amount(input, TRACE_PAGES);
        step.to = to % TRACE_PAGES % (TRACE_PAGES - pages + 1) * TRACE_PAGE_BYTES;
    }
    if (shape >= 192 && step.operation < MOVE) { /* a comb, which makes the tree tall */
        uint64_t stride = pages + take_amount(input, 8);
        step.repeat = take(input, (TRACE_PAGES - first - pages) / stride + 1) >> (shape % 8);
        step.stride = step.repeat != 0 ? stride * TRACE_PAGE_BYTES : 0;
    }
    return step;
}

void trace_decode(struct trace *trace, const uint8_t *data, size_t size, bool is_concurrent)
{
    static const uint64_t origins[] = {0, UINT64_C(0x7f0000000000), UINT64_MAX - SPAN_BYTES};
    struct input input = {data, size};
    trace->steps[0] = (struct step){CASE, origins[take(&input, 3)], 0, UNSTATED, UNSTATED, .to = 0};
    uint64_t focus = 0;
    for (trace->count = 1; input.size > 0 && trace->count < TRACE_MOST_STEPS; trace->count++) {
        uint64_t choice = is_concurrent ? take(&input, 256) : 0;
        struct step step = {RESUME, .reserved_bytes = UNSTATED, .committed_bytes = UNSTATED};
        step = choice >= 160 ? step : decode_step(&input, &focus);
        step.thread = choice % (TRACE_THREADS + 1);
        step.pause = step.thread != 0 ? take(&input, 128) : 0;
        trace->steps[trace->count] = step;
    }
}

static bool parse_number(const char *word, uint64_t *out)
{
    char *end;
    errno = 0;
    *out = strtoull(word, &end, strncasecmp(word, "0x", 2) == 0 ? 16 : 10);
    return isdigit((unsigned char)*word) && *end == 0 && errno == 0;
}

static bool parse_option(struct step *step, const char *word)
{
    for (const struct option *option = options; option < options + OPTIONS; option++) {
        size_t length = strlen(option->name);
        uint64_t *value = (uint64_t *)((char *)step + option->offset);
        if (strncasecmp(word, option->name, length) == 0 && word[length] == '=')
            return parse_number(word + length + 1, value) && *value <= option->most;
    }
    return false;
}

bool trace_step_fits_model(const struct step *step)
{
    bool wraps = step->bytes == UINT64_MAX && step->offset > 0;
    uint64_t bytes = wraps ? 0 : step->bytes;
    uint64_t last = step->offset + step->repeat * step->stride;
    return (step->offset | bytes | step->to | step->stride) % TRACE_PAGE_BYTES == 0 &&
           step->offset < SPAN_BYTES && bytes <= SPAN_BYTES && last + bytes <= SPAN_BYTES &&
           last < SPAN_BYTES && step->to + bytes <= SPAN_BYTES;
}

/* Returns what is wrong, or NULL. */
static const char *parse_step(struct step *step, const char *name, char **rest)
{
    *step = (struct step){.reserved_bytes = UNSTATED, .committed_bytes = UNSTATED};
    while (strcasecmp(name, operation_names[step->operation]) != 0) {
        if (++step->operation == OPERATIONS)
            return "unknown operation";
    }
    if (step->operation == CASE)
        strtok_r(NULL, BLANKS, rest); /* its name */
    uint64_t *columns[] = {&step->offset, &step->bytes, &step->reserved_bytes,
                           &step->committed_bytes};
    size_t column = 0;
    for (char *word; (word = strtok_r(NULL, BLANKS, rest)) != NULL && *word != '#';) {
        bool is_option = strchr(word, '=') != NULL;
        if (is_option ? !parse_option(step, word)
                      : column == 4 || !parse_number(word, columns[column++]))
            return is_option ? "unknown option, or a value out of range" : "bad number";
    }
    if (step->operation == CASE)
        return step->offset <= UINT64_MAX - SPAN_BYTES ? NULL : "the first address is too high";
    if (step->operation < FIND && column < 2)
        return "an offset and a size are needed";
    bool is_plain = step->operation < FIND && step->repeat == 0 && step->thread == 0;
    if (!trace_step_fits_model(step) && !(is_plain && column == 4))
        return "only a plain change with its totals may lie off the model's 4,096 pages";
    return NULL;
}

bool trace_read(struct trace *trace, const char *path)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    FILE *file = fopen(path, "r");
    const char *error = file == NULL ? strerror(errno) : NULL;
    char *line = NULL, *rest;
    size_t capacity = 0, number = 0;
    for (trace->count = 0; error == NULL && getline(&line, &capacity, file) >= 0; number++) {
        size_t skipped = strncmp(line, byte_order_mark, 3) == 0 ? 3 : 0;
        const char *name = strtok_r(line + skipped, BLANKS, &rest);
        if (name == NULL || *name == '#')
            continue;
        struct step *step = &trace->steps[trace->count];
        error = trace->count == TRACE_MOST_STEPS ? "too many steps" : parse_step(step, name, &rest);
        if (error == NULL)
            trace->steps[trace->count++].line = number + 1;
    }
    if (error == NULL && (ferror(file) || trace->count == 0))
        error = ferror(file) ? strerror(errno) : "no steps";
    if (error != NULL && number == 0)
        fprintf(stderr, "%s: %s\n", path, error);
    else if (error != NULL)
        fprintf(stderr, "%s:%zu: %s\n", path, number, error);
    free(line);
    if (file != NULL)
        fclose(file);
    return error == NULL;
}

static void write_step(FILE *out, const struct step *step)
{
    fputs(operation_names[step->operation], out);
    if (step->operation == CASE)
        fprintf(out, " fuzzed 0x%" PRIx64, step->offset);
    else if (step->operation != RESUME)
        fprintf(out, " 0x%" PRIx64 " 0x%" PRIx64, step->offset, step->bytes);
    if (step->reserved_bytes != UNSTATED)
        fprintf(out, " %" PRIu64 " %" PRIu64, step->reserved_bytes, step->committed_bytes);
    for (const struct option *option = options; option < options + OPTIONS; option++) {
        uint64_t value = *(const uint64_t *)((const char *)step + option->offset);
        if (value != 0)
            fprintf(out, option->is_address ? " %s=0x%" PRIx64 : " %s=%" PRIu64, option->name,
                    value);
    }
    fputc('\n', out);
}

void trace_write(FILE *out, const struct trace *trace)
{
    fputs("# op offset_hex size_hex expected_reserved_bytes expected_committed_bytes\n", out);
    for (size_t i = 0; i < trace->count; i++)
        write_step(out, &trace->steps[i]);
}
