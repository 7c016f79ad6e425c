/* Gives every sanitizer the default options in the macro OPTIONS. */
#define DEFAULTS(sanitizer)                                                                        \
    const char *__##sanitizer##_default_options(void);                                             \
    const char *__##sanitizer##_default_options(void)                                              \
    {                                                                                              \
        return OPTIONS;                                                                            \
    }

DEFAULTS(asan)
DEFAULTS(lsan)
DEFAULTS(tsan)
DEFAULTS(ubsan)
