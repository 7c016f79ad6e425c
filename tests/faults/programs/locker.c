/* Locks all its memory, as real-time programs and those that hold secrets do. */
#include "program.h"

static unsigned char *padding;
static size_t padding_bytes;

static void say_mapped_bytes(void)
{
    long pages;
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file != NULL && fscanf(file, "%ld", &pages) == 1);
    say(pages * (long)PAGE);
}

static void pad(void)
{
    padding_bytes = amount;
    padding = mmap(NULL, padding_bytes, RW, ANON, -1, 0);
    CHECK(padding != MAP_FAILED);
}

/* Only a lock makes padding resident, since nothing touches it. */
static void check_padding_is_locked(void)
{
    for (size_t offset = 0; offset < padding_bytes; offset += PAGE) {
        unsigned char state;
        CHECK(mincore(padding + offset, 1, &state) == 0 && (state & 1));
    }
}

static void lock_all(void)
{
    CHECK(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
}

static void lock_future(void)
{
    CHECK(mlockall(MCL_FUTURE) == 0);
}

static void allocate(void)
{
    leak(amount);
}

int main(int argc, char **argv)
{
    static const struct step steps[] = {
        {"size", say_mapped_bytes},         {"pad", pad},
        {"check", check_padding_is_locked}, {"lock", lock_all},
        {"lock-future", lock_future},       {"allocate", allocate},
        {"churn", churn_everywhere},
    };
    return perform(steps, COUNT_OF(steps), argc, argv);
}
