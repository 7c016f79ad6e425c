/* Numbers as text, for code that cannot call printf() or strtoul(). */
#ifndef NMT_BASE_DIGITS_H
#define NMT_BASE_DIGITS_H

#include <stdint.h>

struct nmt_digits {
    char text[sizeof "18446744073709551615"];
};

/* base is 10 or 16. The result lies in room. */
static inline const char *nmt_digits(uint64_t value, unsigned base, struct nmt_digits *room)
{
    char *digit = &room->text[sizeof room->text - 1];
    *digit = '\0';
    do
        *--digit = "0123456789abcdef"[value % base];
    while ((value /= base) != 0);
    return digit;
}

/* The decimal number that text starts with, or 0. */
static inline uint64_t nmt_read_digits(const char *text)
{
    uint64_t value = 0;
    for (; *text >= '0' && *text <= '9'; text++)
        value = value * 10 + (uint64_t)(*text - '0');
    return value;
}

#endif
