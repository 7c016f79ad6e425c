/* cmocka for C++, and what the tests of nmt.hpp share. */
#ifndef NMT_TESTS_EXAMPLES_SUPPORT_H
#define NMT_TESTS_EXAMPLES_SUPPORT_H

#include <nmt/nmt.hpp>

#include <csetjmp>
#include <cstdarg>

/* Include this file last: cmocka's macros, such as fail(), break the standard headers. */
extern "C" {
#include <cmocka.h>
}

inline uint64_t live_bytes(nmt_category category)
{
    nmt_stats stats;
    assert_int_equal(nmt_category_stats(category, &stats), NMT_OK);
    return stats.live_bytes;
}

template <class Error, class Action> bool throws(Action action)
{
    try {
        action();
    } catch (const Error &) {
        return true;
    }
    return false;
}

#endif
