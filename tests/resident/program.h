/* What the programs of these tests share. */
#ifndef NMT_TESTS_RESIDENT_PROGRAM_H
#define NMT_TESTS_RESIDENT_PROGRAM_H

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MIB      ((size_t)1 << 20)
#define NOINLINE __attribute__((noinline))

static inline void *checked(void *memory)
{
    if (memory == NULL || memory == MAP_FAILED)
        abort();
    __asm__ volatile("" : : "r"(memory) : "memory");
    return memory;
}

static inline void *touch(void *memory, size_t bytes)
{
    return checked(memset(checked(memory), 1, bytes));
}

static inline void *map(size_t bytes)
{
    return checked(mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

/* By the instruction, which no hook can see. The last two arguments are those of mmap() for no
 * file. */
static inline long raw_call(long number, long first, long second, long third, long fourth)
{
#if defined(__x86_64__)
    register long r10 __asm__("r10") = fourth, r8 __asm__("r8") = -1, r9 __asm__("r9") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
#elif defined(__aarch64__)
    register long x0 __asm__("x0") = first, x1 __asm__("x1") = second, x2 __asm__("x2") = third;
    register long x3 __asm__("x3") = fourth, x4 __asm__("x4") = -1, x5 __asm__("x5") = 0;
    register long x8 __asm__("x8") = number;
    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5), "r"(x8)
                     : "memory");
    return x0;
#else
    return syscall(number, first, second, third, fourth, -1L, 0L);
#endif
}

static inline void *map_unseen(size_t bytes, long flags)
{
    return checked((void *)raw_call(SYS_mmap, 0, (long)bytes, PROT_READ | PROT_WRITE,
                                    flags | MAP_PRIVATE | MAP_ANONYMOUS));
}

static inline void *attach_segment(size_t bytes)
{
    int id = shmget(IPC_PRIVATE, bytes, 0600);
    void *segment = shmat(id, NULL, 0);
    shmctl(id, IPC_RMID, NULL);
    return checked(segment);
}

static inline void run_thread(void *(*function)(void *))
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, function, NULL) != 0 || pthread_join(thread, NULL) != 0)
        abort();
}

static inline void wait_for_end_of_input(void)
{
    fflush(stdout);
    for (char byte; read(STDIN_FILENO, &byte, 1) > 0;) {
    }
}

#endif
