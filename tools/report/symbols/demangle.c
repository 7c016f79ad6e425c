#include "report/symbols/demangle.h"

#include "base/compiler.h"
#include "report/os.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_SYMBOL_BYTES = 1 << 17,
    MOST_TEXT_BYTES = 1 << 22, /* a short symbol can refer to its own parts over and over */
    /* The demangler works on the stack, so it gets one of its own for a symbol that is not short.
     */
    SHORT_SYMBOL_BYTES = 512,
    STACK_BYTES = 2 << 20,
    STACK_BYTES_PER_LETTER = 1024,
};

struct job {
    int (*demangle)(const char *symbol, int options, demangle_callbackref write, void *context);
    const char *symbol;
    int options;
    char *text;
    size_t bytes, capacity;
    jmp_buf too_long; /* the demangler holds no memory, so it can be left */
    int is_done;
};

static void write_part(const char *part, size_t bytes, void *context)
{
    struct job *job = context;
    const size_t total = job->bytes + bytes;
    if (total >= job->capacity) {
        job->capacity = NMT_MIN(2 * total + 1, MOST_TEXT_BYTES + 1);
        char *larger = total < job->capacity ? realloc(job->text, job->capacity) : NULL;
        if (larger == NULL)
            longjmp(job->too_long, 1);
        job->text = larger;
    }
    memcpy(job->text + job->bytes, part, bytes);
    job->text[job->bytes = total] = '\0';
}

static _Thread_local struct job *current; /* a new stack gets no argument */

static void run_current(void)
{
    struct job *job = current;
    if (setjmp(job->too_long) == 0)
        job->is_done = job->demangle(job->symbol, job->options, write_part, job);
}

static char *text_of(struct job *job)
{
    const size_t length = strlen(job->symbol);
    if (length > MOST_SYMBOL_BYTES)
        return NULL;
    current = job;
    if (length <= SHORT_SYMBOL_BYTES)
        run_current();
    else
        nmt_call_on_stack(run_current, STACK_BYTES + length * STACK_BYTES_PER_LETTER);
    current = NULL;
    if (job->is_done)
        return job->text;
    free(job->text);
    return NULL;
}

char *nmt_demangle_cxx(const char *symbol)
{
    return text_of(&(struct job){cplus_demangle_v3_callback, symbol,
                                 .options = DMGL_PARAMS | DMGL_TYPES | DMGL_NO_RECURSE_LIMIT});
}

char *nmt_demangle_rust(const char *symbol)
{
    return text_of(&(struct job){rust_demangle_callback, .symbol = symbol});
}
