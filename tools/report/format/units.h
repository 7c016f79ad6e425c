/* Numbers as people read them. Results are returned by value: printf("%s", nmt_count(n).text). */
#ifndef NMT_REPORT_FORMAT_UNITS_H
#define NMT_REPORT_FORMAT_UNITS_H

#include <stdint.h>

/* Units are powers of 1024. */
enum nmt_scale {
    NMT_SCALE_AUTO, /* the unit that suits each figure */
    NMT_SCALE_B,
    NMT_SCALE_KB,
    NMT_SCALE_MB,
    NMT_SCALE_GB,
    NMT_SCALES,
};

/* The names that users type. */
extern const char *const nmt_scale_names[NMT_SCALES];

struct nmt_figure {
    char text[40];
};

struct nmt_figure nmt_bytes(int64_t bytes, enum nmt_scale scale); /* "12.3 MiB" */
struct nmt_figure nmt_count(int64_t count);                       /* "1,234,567" */
struct nmt_figure nmt_share(int64_t part, int64_t whole);         /* "45%" */
struct nmt_figure nmt_duration(int64_t ns);                       /* "3 min 20 s" */
struct nmt_figure nmt_date(int64_t unix_ns);                      /* "2027-01-02 06:10:11 UTC" */

enum { NMT_DECIMAL_BYTES = 20 };

/* Writes plain digits with no NUL and returns their end. Several times quicker than printf(). */
char *nmt_put_decimal(char *at, int64_t number);

#endif
