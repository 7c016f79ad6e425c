/* Runs under NMT_LIMIT=1M. Each entry point refuses 2 MiB in its own way, and harms nothing. */
#include "case.h"

#include <errno.h>
#include <malloc.h>
#include <new>
#include <string.h>

static const size_t too_much = 2 << 20;
static const std::align_val_t alignment{64};
static void *reserve;

static bool is_refused(void *block)
{
    KEEP(block);
    bool refused = block == nullptr && errno == ENOMEM;
    errno = 0;
    return refused;
}

SITE void site_refused(char *kept)
{
    void *untouched = &untouched;
    CHECK(is_refused(malloc(too_much)) && is_refused(calloc(2, too_much)));
    CHECK(is_refused(aligned_alloc(64, too_much)) && is_refused(memalign(64, too_much)));
    CHECK(is_refused(realloc(kept, too_much)) && is_refused(reallocarray(reserve, 2, too_much)));
    CHECK(posix_memalign(&untouched, 64, too_much) == ENOMEM && untouched == &untouched);
    CHECK(is_refused(operator new(too_much, std::nothrow)));
    CHECK(is_refused(operator new[](too_much, alignment, std::nothrow)));
}

SITE void site_thrown()
{
    try {
        KEEP(operator new[](too_much));
        CHECK(!"thrown");
    } catch (const std::bad_alloc &) {
        KEEP(0);
    }
}

SITE char *site_kept()
{
    CHECK(reserve = malloc(600000));
    char *text = strdup("kept");
    CHECK(text);
    return text;
}

static void give_up_reserve()
{
    free(reserve);
    std::set_new_handler(nullptr);
}

SITE void site_rescued()
{
    std::set_new_handler(give_up_reserve);
    KEEP(operator new(500000));
    CHECK(!std::get_new_handler());
}

int main()
{
    char *text = site_kept();
    site_refused(text);
    site_thrown();
    site_rescued();
    CHECK(strcmp(text, "kept") == 0);
    puts("expect total site_refused 0 0");
    puts("expect malloc site_thrown 0 0");
    puts("expect malloc site_kept 5 1");
    puts("expect malloc site_rescued 500000 1");
    puts("ok");
}
