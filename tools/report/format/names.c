#include "report/format/names.h"

#include "base/compiler.h"

#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#define ELLIPSIS       "..."
#define ELLIPSIS_BYTES (sizeof ELLIPSIS - 1)

/* The length of the UTF-8 sequence at text, or 0 if there is none. mbrtowc() will not do: it
 * follows the locale, which in a linked program is the host's. */
static size_t decode(const char *text, uint32_t *code)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *code = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    size_t length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code >= least[length] && *code <= 0x10ffff && !surrogate ? length : 0;
}

static bool is_control(uint32_t code)
{
    return code < ' ' || (code >= 0x7f && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

/* How many bytes at the start of text can stay. */
static size_t harmless_bytes(const char *text, bool keep_controls)
{
    size_t count = 0;
    for (uint32_t code; text[count] != '\0';) {
        size_t length = decode(text + count, &code);
        if (length == 0 || (!keep_controls && is_control(code)))
            break;
        count += length;
    }
    return count;
}

static const char *escape(struct nmt_page *page, const char *name, bool keep_controls)
{
    if (name[harmless_bytes(name, keep_controls)] == '\0')
        return name;
    char *copy = nmt_page_zeroed(page, strlen(name) + 1, sizeof "xNN");
    if (copy == NULL)
        return "";
    for (char *at = copy; *name != '\0';) {
        size_t count = harmless_bytes(name, keep_controls);
        at = mempcpy(at, name, count);
        name += count;
        if (*name != '\0')
            at += snprintf(at, sizeof "\\xNN", "\\x%02x", (unsigned char)*name++);
    }
    return copy;
}

const char *nmt_name_utf8(struct nmt_page *page, const char *name)
{
    return escape(page, name, true);
}

const char *nmt_name_printable(struct nmt_page *page, const char *name)
{
    return escape(page, name, false);
}

const char *nmt_name_base(struct nmt_page *page, const char *path)
{
    return nmt_name_printable(page, basename(path));
}

/* Steps over one character and returns its width. */
static size_t advance(const char **text)
{
    uint32_t code;
    size_t length = decode(*text, &code);
    *text += NMT_MAX(length, 1);
    int columns = code < 0x80 ? 1 : wcwidth((wchar_t)code);
    return columns >= 0 ? (size_t)columns : 1;
}

size_t nmt_name_columns(const char *name)
{
    size_t columns = 0;
    while (*name != '\0')
        columns += advance(&name);
    return columns;
}

/* Not so in operator<, nor in Rust's <T as Trait>::f. */
static bool opens_arguments(const char *name, const char *at)
{
    const size_t keyword = strlen("operator");
    if (at == name || strchr(" <(:&", at[-1]) != NULL)
        return false;
    return (size_t)(at - name) < keyword || strncmp(at - keyword, "operator", keyword) != 0;
}

const char *nmt_name_plain(struct nmt_page *page, const char *name)
{
    char *copy = nmt_page_zeroed(page, strlen(name) + 1, 1);
    if (copy == NULL)
        return "";
    size_t depth = 0, length = 0;
    for (const char *at = name; *at != '\0'; at++) {
        if (depth > 0 && *at == '>' && at[-1] != '-')
            depth--;
        if (depth == 0)
            copy[length++] = *at;
        if (*at == '<' && (depth > 0 || opens_arguments(name, at)))
            depth++;
    }
    return depth == 0 ? copy : name;
}

const char *nmt_name_fit(struct nmt_page *page, const char *name, size_t columns)
{
    if (nmt_name_columns(name) > columns)
        name = nmt_name_plain(page, name);
    size_t left = nmt_name_columns(name);
    if (left <= columns || columns <= ELLIPSIS_BYTES)
        return name;
    /* The end of a qualified name or a path says the most. */
    size_t room = columns - ELLIPSIS_BYTES, head_columns = 0;
    const char *head_end = name;
    while (head_columns < room / 3)
        head_columns += advance(&head_end);
    const char *tail = name;
    while (*tail != '\0' && head_columns + left > room)
        left -= advance(&tail);
    return nmt_page_text(page, "%.*s" ELLIPSIS "%s", (int)(head_end - name), name, tail);
}

const char *nmt_name_command(struct nmt_page *page, const char *command)
{
    const char *slash = memrchr(command, '/', strcspn(command, " "));
    const bool is_cut = *command == '/' && !page->options->detail && slash[1] != '\0';
    return nmt_name_printable(page, is_cut ? slash + 1 : command);
}

uint32_t nmt_name_number(struct nmt_page *page, struct nmt_name_list *list, const char *name)
{
    uint64_t hash = nmt_hash_text(name);
    NMT_EACH_MATCH (row, &list->index, hash) {
        if (strcmp(list->all.at[row], name) == 0)
            return row;
    }
    if (nmt_array_push(&list->all, name) &&
        nmt_row_index_add(&list->index, hash, list->all.count - 1))
        return (uint32_t)list->all.count - 1;
    page->out_of_memory = true;
    return 0;
}

void nmt_name_list_free(struct nmt_name_list *list)
{
    free(list->all.at);
    free(list->index.slots);
}

const char *nmt_frame_place(struct nmt_page *page, const struct nmt_frame *frame)
{
    if (*frame->file == '\0')
        return frame->named ? nmt_name_base(page, frame->module) : "";
    const char *file = nmt_name_base(page, frame->file);
    return frame->line != 0 ? nmt_page_text(page, "%s:%u", file, frame->line) : file;
}

const char *nmt_site_mark(const struct nmt_site *site)
{
    if (site->stack == NMT_EMPTY_STACK)
        return "[no stack]";
    if (site->end == NMT_STACK_WHOLE)
        return NULL;
    return site->end == NMT_STACK_CUT ? "[cut]" : "[incomplete]";
}
