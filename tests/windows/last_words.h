#ifndef NMT_TESTS_WINDOWS_LAST_WORDS_H
#define NMT_TESTS_WINDOWS_LAST_WORDS_H

#include <stdatomic.h>

enum verdict { WAS_EXACT = 40, WAS_EXACT_AFTER_A_KILL, WAS_WRONG };

/* The threads that are in a call of nmt's. */
extern atomic_int threads_inside;

#endif
