/* PSTATE.TCO overrides the checks. The kernel clears it for a signal handler, and restores it
 * afterwards. It is named by number, for assemblers that are not told of the extension. */
#include "arch/aarch64/cpu.h"

#include <errno.h>
#include <sys/auxv.h>

#define TCO "s3_3_c4_c2_7"

enum { HAS_MTE = 1 << 18 /* HWCAP2_MTE */, TCO_IS_SET = 1 << 25 };

atomic_bool nmt_cpu_lacks_tags;

/* Asked once, since that touches errno. */
static bool has_tags(void)
{
    static atomic_bool cpu_has_tags;
    if (!nmt_load(&cpu_has_tags)) {
        const int saved_errno = errno;
        nmt_store(getauxval(AT_HWCAP2) & HAS_MTE ? &cpu_has_tags : &nmt_cpu_lacks_tags, true);
        errno = saved_errno;
    }
    return nmt_load(&cpu_has_tags);
}

static void set_override(uint64_t value)
{
    __asm__ volatile("msr " TCO ", %0" : : "r"(value) : "memory");
}

bool nmt_tag_checks_suspend(void)
{
    if (!has_tags())
        return false;
    uint64_t before;
    __asm__ volatile("mrs %0, " TCO : "=r"(before));
    set_override(TCO_IS_SET);
    return before == 0;
}

void nmt_tag_checks_resume(void)
{
    set_override(0);
}
