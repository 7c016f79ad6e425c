/* A stack that is taken while the loader binds an import. glibc's tables for that are 16 bytes off,
 * so libgcc is no judge. PLUGIN builds the library that has the function. */
#include <nmt/stack.h>

enum { DEPTH = 32 };

extern void *frames_in_resolver[DEPTH];
void resolved_lazily(void);

#ifdef PLUGIN
void *frames_in_resolver[DEPTH];

static void do_nothing(void)
{
}

static __attribute__((used)) void (*resolve(void))(void)
{
    nmt_stack_capture(frames_in_resolver, DEPTH, 0);
    return do_nothing;
}

void resolved_lazily(void) __attribute__((ifunc("resolve")));
#else
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void test_the_importer_and_its_callers_follow_the_loader(void **state)
{
    (void)state;
    void *callers[DEPTH];
    assert_null(frames_in_resolver[0]);
    resolved_lazily();
    const size_t count = nmt_stack_capture(callers, DEPTH, 1);

    /* The resolver, _dl_fixup(), _dl_runtime_resolve() and this function. */
    enum { INNER = 4, MOST_CODE_BYTES = 256 };
    const char *self = (const char *)test_the_importer_and_its_callers_follow_the_loader;
    assert_in_range((const char *)frames_in_resolver[INNER - 1] - self, 1, MOST_CODE_BYTES);
    assert_memory_equal(frames_in_resolver + INNER, callers, (count + 1) * sizeof *callers);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_importer_and_its_callers_follow_the_loader),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
#endif
