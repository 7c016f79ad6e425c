/* Catches the calls that symbol interposition misses, by changing the symbols that they find. */
#ifndef NMT_PRELOAD_DIVERSION_H
#define NMT_PRELOAD_DIVERSION_H

/* Diverts the modules that the program began with, and from then on those that it loads. Only for
 * start-up under LD_PRELOAD, after nmt_hooks_bind(). */
void nmt_diversion_start(void);

/* What a hook of the heap is to call for next: itself, unless it may lead to another allocator. */
void *nmt_diversion_around(void *next);

#endif
