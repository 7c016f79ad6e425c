/* nmt's verdict on a call must be the kernel's, for any filter. */
#include "os/linux/seccomp.h"
#include "os/linux/syscall.h"
#include "support.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PROGRAMS = 300, RANDOM_STEPS = 24, CALLS = 64, SCRATCH_WORDS = 2 };
enum outcome { DISAGREED, ALL_ALIKE, MIXED, NO_SECCOMP };

#define STEP(code, k) ((struct sock_filter)BPF_STMT(code, k))
#define PICK(state, ...)                                                                           \
    ((uint16_t[]){__VA_ARGS__}[random_below(state, NMT_COUNT_OF(((uint16_t[]){__VA_ARGS__})))])

static struct sock_filter random_step(uint64_t *state, unsigned steps_left)
{
    uint16_t source = PICK(state, BPF_K, BPF_X);
    uint32_t small = 1 + (uint32_t)random_below(state, 31);
    switch (random_below(state, 6)) {
    case 0:
        return STEP(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args) + small % 4 * 4);
    case 1:
        return STEP(PICK(state, BPF_LD | BPF_MEM, BPF_LDX | BPF_MEM, BPF_ST, BPF_STX,
                         BPF_LD | BPF_IMM, BPF_LDX | BPF_IMM, BPF_LDX | BPF_W | BPF_LEN),
                    small % SCRATCH_WORDS);
    case 2:
        return STEP(PICK(state, BPF_MISC | BPF_TAX, BPF_MISC | BPF_TXA, BPF_ALU | BPF_NEG,
                         BPF_ALU | BPF_DIV | BPF_K),
                    small);
    case 3:
        return (struct sock_filter)BPF_JUMP(
            BPF_JMP | PICK(state, BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET) | source, small,
            random_below(state, NMT_MIN(steps_left, 3)),
            random_below(state, NMT_MIN(steps_left, 3)));
    default:
        return STEP(
            BPF_ALU | source |
                PICK(state, BPF_ADD, BPF_SUB, BPF_MUL, BPF_OR, BPF_AND, BPF_XOR, BPF_LSH, BPF_RSH),
            small);
    }
}

/* It judges only getppid(), by the lowest bit of what the random steps make of its arguments. */
static struct sock_fprog random_filter(uint64_t *state)
{
    static struct sock_filter steps[RANDOM_STEPS + SCRATCH_WORDS + 7];
    struct sock_filter *next = steps;
    *next++ = STEP(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr));
    *next++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 1, 0);
    *next++ = STEP(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    *next++ = STEP(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args));
    for (unsigned word = 0; word < SCRATCH_WORDS; word++)
        *next++ = STEP(BPF_ST, word);
    for (unsigned left = RANDOM_STEPS; left > 0; left--)
        *next++ = random_step(state, left);
    *next++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, 1, 1, 0);
    *next++ = STEP(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    *next++ = STEP(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EDOM);
    return (struct sock_fprog){(unsigned short)(next - steps), steps};
}

static enum outcome compare_with_kernel(uint64_t state)
{
    struct sock_fprog filter = random_filter(&state);
    nmt_seccomp_add(&filter, false);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
        return NO_SECCOMP;
    unsigned allowed = 0;
    for (unsigned call = 0; call < CALLS; call++) {
        uint64_t a = random_below(&state, UINT64_MAX), b = random_below(&state, 40);
        bool is_allowed = syscall(SYS_getppid, a, b) >= 0;
        long result = NMT_SYSCALL(SYS_getppid, a, b);
        if (is_allowed ? result < 0 : result != -EPERM)
            return DISAGREED;
        allowed += is_allowed;
    }
    return allowed % CALLS != 0 ? MIXED : ALL_ALIKE;
}

static void test_random_filters(void **unused)
{
    (void)unused;
    unsigned outcomes[NO_SECCOMP + 1] = {0};
    for (uint64_t program = 0; program < PROGRAMS; program++) {
        int status;
        if (fork() == 0)
            _exit((int)compare_with_kernel(program << 32));
        assert_true(wait(&status) > 0 && WIFEXITED(status));
        outcomes[WEXITSTATUS(status)]++;
    }
    if (outcomes[NO_SECCOMP] == PROGRAMS)
        skip();
    assert_int_equal(outcomes[DISAGREED] + outcomes[NO_SECCOMP], 0);
    assert_true(outcomes[MIXED] > PROGRAMS / 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_random_filters)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
