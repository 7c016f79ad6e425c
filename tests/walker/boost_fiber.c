/* Allocates on a fiber of Boost.Context, whose assembly has no unwind tables. */
#include "../cases/case.h"

struct transfer {
    void *context, *data;
};

void *make_fcontext(void *top, size_t bytes, void (*body)(struct transfer));
struct transfer jump_fcontext(void *context, void *data);

static SITE void site_fiber(struct transfer from)
{
    CHECK(malloc(70000));
    jump_fcontext(from.context, NULL);
    abort();
}

int main(void)
{
    static char stack[64 << 10];
    jump_fcontext(make_fcontext(stack + sizeof stack, sizeof stack, site_fiber), NULL);
    return 0;
}
