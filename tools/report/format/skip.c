#include "report/format/skip.h"

#include "report/files.h"
#include "report/format/names.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

static const char *trimmed(struct nmt_page *page, const char *text)
{
    text += strspn(text, " \t");
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    text = nmt_page_text(page, "%.*s", (int)length, text);
    if (nmt_has_suffix(text, "()") && !nmt_has_suffix(text, "operator()"))
        return nmt_page_text(page, "%.*s", (int)(length - strlen("()")), text);
    return text;
}

static const char *longest_word(struct nmt_page *page, const char *text)
{
    const char *best = text;
    int most = 0;
    for (int length = 0; *text != '\0'; text++) {
        length = isalnum((unsigned char)*text) ? length + 1 : 0;
        if (length > most) {
            most = length;
            best = text + 1 - length;
        }
    }
    return nmt_page_text(page, "%.*s", most, best);
}

struct nmt_skip nmt_skip_parse(struct nmt_page *page, const char *text)
{
    text = trimmed(page, text);
    char *glob = nmt_page_zeroed(page, strlen(text) + 1, 2);
    if (glob == NULL)
        return (struct nmt_skip){"", "", false};
    char *end = glob;
    for (const char *at = text; *at != '\0'; *end++ = *at++) {
        if (*at == '[' || *at == '\\')
            *end++ = '\\';
    }
    return (struct nmt_skip){glob, longest_word(page, text), strpbrk(text, "*?") != NULL};
}

/* Tries the name, and what follows each separator outside angle brackets. */
static bool matches_tail(const char *glob, const char *name, const char *separator)
{
    int depth = 0;
    bool is_match = fnmatch(glob, name, FNM_CASEFOLD) == 0;
    for (const char *at = name; *at != '\0' && !is_match; at++) {
        depth += (*at == '<') - (*at == '>' && depth > 0);
        if (depth == 0 && nmt_has_prefix(at, separator))
            is_match = fnmatch(glob, at + strlen(separator), FNM_CASEFOLD) == 0;
    }
    return is_match;
}

/* "<Pool<> as Trait>::get" and "Pool<>::get" both become "Pool::get". */
static const char *without_brackets(struct nmt_page *page, const char *plain)
{
    char *bare = nmt_page_zeroed(page, strlen(plain) + 1, 1);
    if (bare == NULL)
        return "";
    const char *trait = *plain == '<' ? strstr(plain, " as ") : NULL;
    const char *method = trait != NULL ? strstr(trait, ">::") : NULL;
    for (char *end = bare; *plain != '\0'; plain++) {
        if (plain == trait && method != NULL)
            plain = method;
        if (*plain != '<' && *plain != '>')
            *end++ = *plain;
    }
    return bare;
}

bool nmt_skip_matches_function(struct nmt_page *page, struct nmt_skip pattern, const char *function)
{
    if (strcasestr(function, pattern.word) == NULL)
        return false;
    if (strchr(function, '<') == NULL)
        return matches_tail(pattern.glob, function, "::");
    /* A wildcard must not find its match in an argument, unless the pattern has arguments too. */
    const char *plain = nmt_name_plain(page, function);
    if (strchr(pattern.glob, '<') == NULL)
        return matches_tail(pattern.glob, without_brackets(page, plain), "::");
    return matches_tail(pattern.glob, function, "::") || matches_tail(pattern.glob, plain, "::");
}

bool nmt_skip_matches_path(struct nmt_skip pattern, const char *path)
{
    /* `pool*` is meant for functions, even if the program is called pooler. */
    if (strpbrk(pattern.glob, "./") == NULL && !nmt_has_prefix(pattern.glob, "lib"))
        return false;
    if (*path == '\0' || strcasestr(path, pattern.word) == NULL)
        return false;
    if (strchr(pattern.glob, '/') != NULL)
        return matches_tail(pattern.glob, path, "/");
    const char *name = basename(path);
    return fnmatch(pattern.glob, name, FNM_CASEFOLD) == 0 ||
           (strstr(name, ".so") != NULL &&
            fnmatch(NMT_PATH("%s[-.]*", pattern.glob), name, FNM_CASEFOLD) == 0);
}
