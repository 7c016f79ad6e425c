/* Functions that leave by a jump. LIBRARY builds the part that lives in another module. */
#include "../cases/case.h"

void *far_wrap(size_t bytes);
void *far_relay(size_t bytes);

#ifdef LIBRARY
SITE void *far_wrap(size_t bytes)
{
    return malloc(bytes);
}

#if LIBRARY == 2 /* this build has a frame of its own in the report */
static SITE void *far_worker(size_t bytes)
{
    void *block = malloc(bytes);
    KEEP(block);
    return block;
}

SITE void *far_relay(size_t bytes)
{
    return far_worker(bytes);
}
#else
SITE void *far_relay(size_t bytes)
{
    return calloc(1, bytes);
}
#endif
#else
static SITE void *wrap(size_t bytes)
{
    return malloc(bytes);
}

static SITE void *wrap_twice(size_t bytes)
{
    return wrap(bytes + 1);
}

static SITE void *worker(size_t bytes)
{
    void *block = malloc(bytes);
    KEEP(block);
    return block;
}

static SITE void *relay(size_t bytes)
{
    return worker(bytes);
}

static SITE void *either(size_t bytes)
{
    return bytes % 2 ? wrap(bytes) : relay(bytes);
}

/* It has a tail call, but not on the way to this allocation. */
static SITE void *sometimes(size_t bytes)
{
    if (bytes == 0)
        return wrap(1);
    void *block = malloc(bytes);
    KEEP(block);
    return block;
}

static SITE __attribute__((cold)) void complain(void)
{
    KEEP(malloc(109));
}

static SITE void *with_cold_part(size_t bytes)
{
    if (bytes != 0) {
        complain();
        complain();
        return NULL;
    }
    return wrap(1);
}

int main(int argc, char **argv)
{
    void *(*volatile unknown)(size_t) = wrap;
    KEEP(wrap(101));
    KEEP(wrap_twice(101));
    KEEP(relay(103));
    KEEP(either(104));
    KEEP(sometimes(105));
    KEEP(unknown(106));
    KEEP(far_wrap(107));
    KEEP(far_relay(108));
    KEEP(with_cold_part((size_t)argc));
    KEEP(malloc(110));
    KEEP(argv);
}
#endif
