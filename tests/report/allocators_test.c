/* An allocator is recognised wherever its message lies in a file's constants. */
#include "report/files.h"
#include "report/symbols/allocators.h"
#include "report/symbols/elf_files.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

static void test_each_message_at_each_place(void **state)
{
    (void)state;
    enum { BYTES = 80 };
    static const char *const messages[NMT_FAMILIES] = {
        "<jemalloc>: Malformed conf string", " MiB) Bytes in central cache freelist",
        "mimalloc: warning: ", "TBB_MALLOC_USE_HUGE_PAGES"};
    pthread_key_t key; /* as an allocator does */
    assert_int_equal(pthread_key_create(&key, NULL), 0);

    /* A private copy of this program, with few constants. */
    struct stat status;
    const int file = nmt_open_regular("/proc/self/exe", &status);
    char *image = mmap(NULL, (size_t)status.st_size, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0);
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory(image, (size_t)status.st_size);
    Elf_Data *constants = elf_rawdata(nmt_elf_section(elf, ".rodata"), NULL);
    constants->d_size = BYTES;
    char *text = constants->d_buf;

    for (int family = 0; family < NMT_FAMILIES; family++) {
        const size_t length = strlen(messages[family]);
        for (size_t at = 0; at <= BYTES; at++) {
            memset(text, 0, BYTES);
            memcpy(text + at, messages[family], length);
            assert_int_equal(nmt_elf_families(elf), at + length <= BYTES ? 1u << family : 0);
            text[at + length - 1] = '?';
            assert_int_equal(nmt_elf_families(elf), 0);
        }
    }
    elf_end(elf);
    munmap(image, (size_t)status.st_size);
    close(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_each_message_at_each_place)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
