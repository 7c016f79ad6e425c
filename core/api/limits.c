/* Reads NMT_LIMIT, such as "db/cache=64M, net = 1.5 GiB, 8g". It runs before libc has a locale. */
#include "api/budgets.h"
#include "base/size.h"
#include "thread/category.h"

#include <string.h>

enum { LONGEST_ITEM = NMT_MAX_PATH_BYTES + 64 };

static bool means_whole_process(const char *name)
{
    name = nmt_past_blanks(name);
    if (!nmt_skip_word(&name, "all") && !nmt_skip_word(&name, "total"))
        name += *name == '*';
    return *nmt_past_blanks(name) == '\0';
}

/* Returns what is wrong with the item, or NULL. */
static const char *apply_item(char *item)
{
    for (char *quote = item; (quote = strpbrk(quote, "\"'")) != NULL;)
        *quote = ' '; /* files of environment variables often leave them in */
    char *sign = strchr(item, '=');
    uint64_t bytes;
    if (!nmt_parse_size(sign != NULL ? sign + 1 : item, &bytes))
        return "is not CATEGORY=SIZE or SIZE, with a size such as 4096, 64M or 1.5 GiB";
    nmt_category category = NMT_ALL;
    if (sign != NULL) {
        *sign = '\0';
        category = means_whole_process(item) ? NMT_ALL : nmt_category_make(item);
        *sign = '=';
    }
    if (!nmt_category_is_named(category))
        return "names a category that is too long, or one too many";
    return nmt_budget_limit(category, bytes) == NMT_OK ? NULL : "finds no memory";
}

/* A comma between digits separates nothing: "1,5G" must not become limits of 1 byte and 5 GiB. */
static size_t item_length(const char *text)
{
    size_t length = strcspn(text, ",;\n");
    while (length > 0 && text[length] == ',' && nmt_is_digit(text[length - 1]) &&
           nmt_is_digit(text[length + 1]))
        length += 1 + strcspn(text + length + 1, ",;\n");
    return length;
}

void nmt_limits_apply(const char *text)
{
    static char item[LONGEST_ITEM + 1]; /* too much for a hook's stack */
    while (*(text += strspn(text, " \t\r\n\"',;")) != '\0') {
        size_t length = item_length(text), kept = NMT_MIN(length, LONGEST_ITEM);
        memcpy(item, text, kept);
        item[kept] = '\0';
        const char *fault = length == kept ? apply_item(item) : "is too long";
        if (fault != NULL)
            nmt_os_warn(
                (const char *[]){"NMT_LIMIT: \"", item, "\" ", fault, "; ignoring it", NULL});
        text += length;
    }
}
