/* nmt inside a DLL that comes late, and is freed. */
#include "support.h"

#include <string.h>

typedef const char *name_function(uintptr_t address);

static HMODULE holder;
static name_function *module_name_at;

static void check_name(HMODULE module, const char *name)
{
    assert_non_null(strstr(module_name_at((uintptr_t)module), name));
}

/* The loader does not tell of the end of a DLL that it has not initialized. */
static void test_dlls_that_came_before(void **state)
{
    (void)state;
    HMODULE first = LoadLibraryExW(L"plugin-16", NULL, DONT_RESOLVE_DLL_REFERENCES);
    holder = LoadLibraryW(L"holder");
    module_name_at = (name_function *)(void *)GetProcAddress(holder, "module_name_at");
    check_name(first, "plugin-16");
    assert_true(FreeLibrary(first));
    HMODULE second = LoadLibraryW(L"plugin-96");
    assert_ptr_equal(first, second);
    check_name(second, "plugin-96");
    assert_true(FreeLibrary(second));
    assert_string_equal(module_name_at((uintptr_t)second), "");
}

static DWORD WINAPI use_and_free(void *unused)
{
    (void)unused;
    module_name_at(0);
    return FreeLibrary(holder);
}

/* The end of the thread and the next load both call into it. */
static void test_the_dll_that_holds_nmt_stays(void **state)
{
    (void)state;
    join(start_thread(use_and_free, 0));
    assert_ptr_equal(GetModuleHandleW(L"holder"), holder);
    check_name(LoadLibraryW(L"plugin-16"), "plugin-16");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_dlls_that_came_before),
        cmocka_unit_test(test_the_dll_that_holds_nmt_stays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
