/* All filters are one string, which never changes once it is in force: "NMT_SECCOMP=", and for each
 * filter its length and then its instructions, as 64-bit words in hexadecimal. */
#include "os/linux/seccomp.h"

#include "base/compiler.h"
#include "os/os.h"

#include <string.h>

#define PREFIX NMT_SECCOMP_VARIABLE "="

enum { WORD_DIGITS = 16, PREFIX_BYTES = sizeof PREFIX - 1 };

/* A filter with no instructions, which allows nothing: for when there is no room for the real one.
 */
static const char forbid_all[] = PREFIX "0000000000000000";

static const char *_Atomic filters;
static _Atomic int filters_for_all;
static NMT_THREAD_LOCAL bool is_unfiltered;

static uint64_t read_word(const char *digits)
{
    uint64_t word = 0;
    for (int i = 0; i < WORD_DIGITS; i++)
        word = word << 4 | (uint64_t)(digits[i] <= '9' ? digits[i] - '0' : digits[i] - 'a' + 10);
    return word;
}

static char *write_word(char *digits, uint64_t word)
{
    for (int i = WORD_DIGITS - 1; i >= 0; i--, word >>= 4)
        digits[i] = "0123456789abcdef"[word % 16];
    return digits + WORD_DIGITS;
}

/* Classic BPF, as far as the kernel accepts it for seccomp. */
struct machine {
    uint32_t a, x, scratch[BPF_MEMWORDS];
};

static uint32_t load(const struct machine *machine, struct sock_filter step,
                     const struct seccomp_data *call)
{
    uint32_t word = step.k;
    if (BPF_MODE(step.code) == BPF_ABS && step.k <= sizeof *call - sizeof word)
        __builtin_memcpy(&word, (const char *)call + step.k, sizeof word);
    else if (BPF_MODE(step.code) == BPF_MEM)
        word = machine->scratch[step.k % BPF_MEMWORDS];
    else if (BPF_MODE(step.code) == BPF_LEN)
        word = sizeof *call;
    return word;
}

static uint32_t calculate(unsigned operation, uint32_t a, uint32_t operand)
{
    switch (operation) {
    case BPF_ADD:
        return a + operand;
    case BPF_SUB:
        return a - operand;
    case BPF_MUL:
        return a * operand;
    case BPF_DIV:
        return a / operand;
    case BPF_OR:
        return a | operand;
    case BPF_AND:
        return a & operand;
    case BPF_XOR:
        return a ^ operand;
    case BPF_LSH:
        return a << operand % 32;
    case BPF_RSH:
        return a >> operand % 32;
    default:
        return -a;
    }
}

static uint32_t jump_distance(struct sock_filter step, uint32_t a, uint32_t operand)
{
    switch (BPF_OP(step.code)) {
    case BPF_JEQ:
        return a == operand ? step.jt : step.jf;
    case BPF_JGT:
        return a > operand ? step.jt : step.jf;
    case BPF_JGE:
        return a >= operand ? step.jt : step.jf;
    case BPF_JSET:
        return (a & operand) != 0 ? step.jt : step.jf;
    default:
        return step.k;
    }
}

static uint32_t verdict_of(const char *program, uint64_t length, const struct seccomp_data *call)
{
    struct machine machine = {0};
    for (uint64_t next = 0; next < length;) {
        uint64_t word = read_word(program + WORD_DIGITS * next++);
        struct sock_filter step;
        __builtin_memcpy(&step, &word, sizeof step);
        uint32_t operand = BPF_SRC(step.code) == BPF_X ? machine.x : step.k;
        switch (BPF_CLASS(step.code)) {
        case BPF_LD:
            machine.a = load(&machine, step, call);
            break;
        case BPF_LDX:
            machine.x = load(&machine, step, call);
            break;
        case BPF_ST:
        case BPF_STX:
            machine.scratch[step.k % BPF_MEMWORDS] = step.code == BPF_ST ? machine.a : machine.x;
            break;
        case BPF_ALU:
            if (BPF_OP(step.code) == BPF_DIV && operand == 0)
                return SECCOMP_RET_KILL;
            machine.a = calculate(BPF_OP(step.code), machine.a, operand);
            break;
        case BPF_JMP:
            next += jump_distance(step, machine.a, operand);
            break;
        case BPF_RET:
            return BPF_RVAL(step.code) == BPF_A ? machine.a : step.k;
        default:
            machine.a = machine.x = BPF_MISCOP(step.code) == BPF_TAX ? machine.a : machine.x;
        }
    }
    return SECCOMP_RET_KILL;
}

bool nmt_seccomp_allows(const struct seccomp_data *call)
{
    const char *all = atomic_load(&filters);
    for (const char *at = all != NULL ? all + PREFIX_BYTES : ""; *at != '\0';) {
        uint64_t length = read_word(at);
        at += WORD_DIGITS;
        if ((verdict_of(at, length, call) & SECCOMP_RET_ACTION_FULL) != SECCOMP_RET_ALLOW)
            return false;
        at += length * WORD_DIGITS;
    }
    return true;
}

const char *nmt_seccomp_filters(void)
{
    return atomic_load(&filters);
}

static bool is_well_formed(const char *words)
{
    size_t left = strlen(words);
    while (left >= WORD_DIGITS && read_word(words) < left / WORD_DIGITS) {
        size_t digits = (read_word(words) + 1) * WORD_DIGITS;
        words += digits;
        left -= digits;
    }
    return left == 0;
}

void nmt_seccomp_inherit(void)
{
    const char *words = nmt_os_getenv(NMT_SECCOMP_VARIABLE), *none = NULL;
    is_unfiltered = words == NULL && atomic_load(&filters) == NULL;
    if (words == NULL || !is_well_formed(words) ||
        !atomic_compare_exchange_strong(&filters, &none, words - PREFIX_BYTES))
        return;
    char *copy = nmt_os_map(PREFIX_BYTES + strlen(words) + 1); /* hosts overwrite their variables */
    if (copy != NULL)
        stpcpy(stpcpy(copy, PREFIX), words);
    atomic_store(&filters, copy != NULL ? copy : forbid_all);
}

/* Programs pass bad addresses on purpose, to learn whether the kernel has seccomp. */
static bool is_readable(const void *start, size_t bytes)
{
    enum { PAGE_BYTES = 4096 };
    for (size_t at = 0; at < bytes; at += PAGE_BYTES)
        if (nmt_os_is_unreadable((uintptr_t)start + at))
            return false;
    return !nmt_os_is_unreadable((uintptr_t)start + bytes - sizeof(uint64_t));
}

static const char *extended(const char *before, const struct sock_fprog *filter)
{
    if (before == forbid_all || !is_readable(filter, sizeof *filter) ||
        !is_readable(filter->filter, filter->len * sizeof *filter->filter))
        return before;
    const char *older = before != NULL ? before : PREFIX;
    size_t bytes = strlen(older) + (filter->len + 1u) * WORD_DIGITS + 1;
    char *after = nmt_os_map(bytes);
    if (after == NULL)
        return forbid_all;
    char *added = stpcpy(after, older), *end = write_word(added, filter->len);
    for (size_t i = 0; i < filter->len; i++) {
        uint64_t word;
        memcpy(&word, &filter->filter[i], sizeof word);
        end = write_word(end, word);
    }
    if (strstr(older, added) == NULL)
        return after;
    nmt_os_unmap(after, bytes); /* each thread of a pool may install the same one */
    return before;
}

struct nmt_seccomp_change nmt_seccomp_add(const struct sock_fprog *filter, bool is_for_all)
{
    struct nmt_seccomp_change change = {atomic_load(&filters), NULL, is_for_all};
    do
        change.after = extended(change.before, filter);
    while (!atomic_compare_exchange_strong(&filters, &change.before, change.after));
    if (is_for_all)
        atomic_fetch_add(&filters_for_all, 1);
    else if (change.after != NULL)
        is_unfiltered = false;
    return change;
}

/* If another thread has added one meanwhile, this one stays too, which is on the safe side. */
void nmt_seccomp_undo(struct nmt_seccomp_change change)
{
    atomic_compare_exchange_strong(&filters, &change.after, change.before);
    atomic_fetch_sub(&filters_for_all, change.is_for_all);
}

bool nmt_seccomp_spares_thread(void)
{
    return atomic_load(&filters) == NULL || (atomic_load(&filters_for_all) == 0 && is_unfiltered);
}

void nmt_seccomp_start_thread(bool is_spared)
{
    is_unfiltered = is_spared;
}
