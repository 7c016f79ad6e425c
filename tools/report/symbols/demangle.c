#include "report/symbols/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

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
    FILE *text;
    size_t bytes;
    jmp_buf too_long; /* the demangler holds no memory, so it can be left */
    int is_done;
};

static void write_part(const char *part, size_t bytes, void *context)
{
    struct job *job = context;
    if ((job->bytes += bytes) > MOST_TEXT_BYTES)
        longjmp(job->too_long, 1);
    fwrite(part, 1, bytes, job->text);
}

static _Thread_local struct job *current; /* makecontext() passes no pointer */

static void run_current(void)
{
    struct job *job = current;
    if (setjmp(job->too_long) == 0)
        job->is_done = job->demangle(job->symbol, job->options, write_part, job);
}

static void run_on_own_stack(size_t bytes)
{
    ucontext_t caller, callee;
    getcontext(&callee);
    callee.uc_stack = (stack_t){.ss_sp = malloc(bytes), .ss_size = bytes};
    callee.uc_link = &caller;
    if (callee.uc_stack.ss_sp == NULL)
        return;
    makecontext(&callee, run_current, 0);
    swapcontext(&caller, &callee);
    free(callee.uc_stack.ss_sp);
}

static char *text_of(struct job *job)
{
    const size_t length = strlen(job->symbol);
    char *text = NULL;
    size_t text_bytes;
    if (length > MOST_SYMBOL_BYTES || (job->text = open_memstream(&text, &text_bytes)) == NULL)
        return NULL;
    current = job;
    if (length <= SHORT_SYMBOL_BYTES)
        run_current();
    else
        run_on_own_stack(STACK_BYTES + length * STACK_BYTES_PER_LETTER);
    current = NULL;
    if (fclose(job->text) == 0 && job->is_done)
        return text;
    free(text);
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
