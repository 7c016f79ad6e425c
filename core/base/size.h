/* Reads sizes as people type them. It needs no locale, so it works before libc has started. */
#ifndef NMT_BASE_SIZE_H
#define NMT_BASE_SIZE_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static inline bool nmt_is_digit(char letter)
{
    return letter >= '0' && letter <= '9';
}

static inline const char *nmt_past_blanks(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

/* If text starts with word, in any letter case, moves past it. word is in small letters. */
static inline bool nmt_skip_word(const char **text, const char *word)
{
    size_t length = 0;
    for (; word[length] != '\0'; length++)
        if (((*text)[length] | ' ') != word[length])
            return false;
    *text += length;
    return true;
}

/* Returns the unit as a power of two. */
static inline unsigned nmt_skip_unit(const char **text)
{
    static const char *const prefixes[] = {"k", "m", "g", "t", NULL};
    unsigned bits = 0;
    for (unsigned i = 0; prefixes[i] != NULL && bits == 0; i++)
        bits = nmt_skip_word(text, prefixes[i]) ? 10 * (i + 1) : 0;
    if (bits != 0)
        nmt_skip_word(text, "i");
    if (!nmt_skip_word(text, "bytes"))
        nmt_skip_word(text, "b");
    return bits;
}

/* "4096", "64m", "64 MiB" or "1.5GB": units are powers of 1,024, however they are spelled. False
 * for anything else, and for a size that does not fit in 63 bits. */
static inline bool nmt_parse_size(const char *text, uint64_t *bytes)
{
    enum { MOST_DIGITS = 19 };
    uint64_t digits = 0, divisor = 1;
    unsigned count = 0;
    bool has_point = false;
    for (text = nmt_past_blanks(text); count < MOST_DIGITS; text++) {
        if (nmt_is_digit(*text)) {
            digits = digits * 10 + (uint64_t)(*text - '0');
            divisor *= has_point ? 10 : 1;
            count++;
        } else if (*text == '.' && !has_point) {
            has_point = true;
        } else {
            break;
        }
    }
    text = nmt_past_blanks(text);
    unsigned bits = nmt_skip_unit(&text);
    unsigned __int128 size = ((unsigned __int128)digits << bits) / divisor;
    *bytes = (uint64_t)size;
    return count > 0 && *nmt_past_blanks(text) == '\0' && size < INT64_MAX &&
           (bits > 0 || !has_point);
}

#endif
