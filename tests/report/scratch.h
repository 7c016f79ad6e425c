/* Fixtures that run a test in an empty folder of its own. */
#ifndef NMT_TESTS_REPORT_SCRATCH_H
#define NMT_TESTS_REPORT_SCRATCH_H

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static inline int enter_scratch(void **folder)
{
    *folder = mkdtemp(strdup("/tmp/nmt-test-XXXXXX"));
    return chdir(*folder);
}

static inline int remove_entry(const char *path, const struct stat *status, int kind,
                               struct FTW *at)
{
    (void)status, (void)kind, (void)at;
    return remove(path);
}

static inline int leave_scratch(void **folder)
{
    int result = chdir("/") | nftw(*folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(*folder);
    return result;
}

#define SCRATCH_TEST(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)

#endif
