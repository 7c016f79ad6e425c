#include "report/symbols/names.h"

#include "model.h"

static void symbols_become_bare_names(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"main", "main"},
        {"fopen@@GLIBC_2.2.5", "fopen"},
        {"parse.part.0.isra.0", "parse"},
        {"parse.cold", "parse"},
        {"main.partition", "main.partition"},
        {"_Znwm", "operator new"},
        {"_ZnamSt11align_val_t", "operator new[]"},
        {"_ZN2db5Cache3getEPKc.cold", "db::Cache::get"},
        {"_ZNK2db5Cache4nameB5cxx11Ev", "db::Cache::name"},
        {"_ZN12_GLOBAL__N_14growEi", "(anonymous namespace)::grow"},
        {"_Z4makeIiEPT_m", "make<int>"},
        {"_Z4makeIiESt4pairIT_jEv", "make<int>"},
        {"_Z4callIPFviEEvT_", "call<void (*)(int)>"},
        {"_ZN1AclEi", "A::operator()"},
        {"_ZN1AclIiEEjT_", "A::operator()<int>"},
        {"_ZlsIiER1AS1_T_", "operator<< <int>"},
        {"_ZN1AcvPKcEv", "A::operator char const*"},
        {"_ZZ4mainENKUliE_clEi", "main::{lambda(int)#1}::operator()"},
        {"_ZZNK1A1fEvENKUlT_E_clIiEEDaS0_", "A::f() const::{lambda(auto:1)#1}::operator()<int>"},
        {"_ZN5alloc7raw_vec19RawVec$LT$T$C$A$GT$4grow17h0123456789abcdefE",
         "alloc::raw_vec::RawVec<T,A>::grow"},
        {"_ZN46_$LT$a..Mine$u20$as$u20$core..clone..Clone$GT$5clone17h0123456789abcdefE.llvm.7",
         "<a::Mine as core::clone::Clone>::clone"},
        {"_RNvNtCs1234_4shop5cache4fill", "shop::cache::fill"},
        {"_RINvCs1234_4shop4growmEB2_", "shop::grow::<u32>"},
        {"_Znonsense", "_Znonsense"},
        {"", ""},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        char *name = nmt_bare_name(cases[i][0]);
        assert_string_equal(name, cases[i][1]);
        free(name);
    }
}

static void a_long_symbol_is_demangled(void **state)
{
    (void)state;
    enum { SCOPES = 500 };
    static char symbol[8 * SCOPES], expected[8 * SCOPES];
    char *symbol_end = stpcpy(symbol, "_ZN"), *expected_end = expected;
    for (int i = 0; i < SCOPES; i++) {
        symbol_end = stpcpy(symbol_end, "5outer");
        expected_end = stpcpy(expected_end, "outer::");
    }
    stpcpy(symbol_end, "4growEv");
    stpcpy(expected_end, "grow");
    char *name = nmt_bare_name(symbol);
    assert_string_equal(name, expected);
    free(name);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(symbols_become_bare_names),
                                       cmocka_unit_test(a_long_symbol_is_demangled)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
