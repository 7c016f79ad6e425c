/* Debian has neither libstdc++ nor cmocka for musl. With these names its builds for glibc run
 * there, which is enough for the tests. */
#include <link.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

char __libc_single_threaded;

int __vsnprintf_chk(char *text, size_t bytes, int flag, size_t room, const char *format,
                    va_list rest)
{
    return vsnprintf(text, bytes, format, rest);
}

#define VARIADIC(call)                                                                             \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, format);                                                                    \
        const int length = call;                                                                   \
        va_end(rest);                                                                              \
        return length;                                                                             \
    }

/* clang-format off */
int __printf_chk(int flag, const char *format, ...)
    VARIADIC(vprintf(format, rest))
int __fprintf_chk(FILE *file, int flag, const char *format, ...)
    VARIADIC(vfprintf(file, format, rest))
int __snprintf_chk(char *text, size_t bytes, int flag, size_t room, const char *format, ...)
    VARIADIC(vsnprintf(text, bytes, format, rest))

void __longjmp_chk(sigjmp_buf place, int value)
{
    siglongjmp(place, value);
}
/* clang-format on */

size_t __strftime_l(char *text, size_t bytes, const char *format, const struct tm *time,
                    locale_t locale)
{
    return strftime_l(text, bytes, format, time, locale);
}

uint32_t arc4random(void)
{
    return (uint32_t)mrand48();
}

/* As libstdc++ does for itself when it is built for musl. */
struct destructor {
    struct destructor *next;
    void (*run)(void *);
    void *object;
};

static pthread_key_t destructors;

static void run_destructors(void *first)
{
    for (struct destructor *each = first, *next; each != NULL; each = next) {
        next = each->next;
        each->run(each->object);
        free(each);
    }
}

static void run_own_destructors(void)
{
    run_destructors(pthread_getspecific(destructors));
}

static void make_key(void)
{
    pthread_key_create(&destructors, run_destructors);
    atexit(run_own_destructors);
}

int __cxa_thread_atexit_impl(void (*run)(void *), void *object, void *module)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_key);
    struct destructor *added = malloc(sizeof *added);
    *added = (struct destructor){pthread_getspecific(destructors), run, object};
    return pthread_setspecific(destructors, added);
}

/* The unwinder reads only the last of these. */
struct dl_find_object {
    uintptr_t flags, start, end, map, eh_frame;
};

static int find_tables(struct dl_phdr_info *module, size_t bytes, void *context)
{
    struct dl_find_object *found = context;
    int holds_address = 0;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &module->dlpi_phdr[i];
        const uintptr_t start = module->dlpi_addr + segment->p_vaddr;
        holds_address |= segment->p_type == PT_LOAD && found->start - start < segment->p_memsz;
        found->eh_frame = segment->p_type == PT_GNU_EH_FRAME ? start : found->eh_frame;
    }
    return holds_address;
}

int _dl_find_object(void *address, struct dl_find_object *found)
{
    *found = (struct dl_find_object){.start = (uintptr_t)address};
    return dl_iterate_phdr(find_tables, found) ? 0 : -1;
}
