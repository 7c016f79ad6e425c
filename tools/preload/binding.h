/* Decides, once at start-up, which heap hooks the process gets to see.
 *
 * The shim defines every name that any supported allocator has. A hook with nothing to stand in
 * front of must vanish: a program may probe for mallocx, or load a plugin with an operator new of
 * its own. And an allocator's calls to itself must pass the hooks by, or they would count twice. */
#ifndef NMT_PRELOAD_BINDING_H
#define NMT_PRELOAD_BINDING_H

#include <stdbool.h>

/* Every heap hook is announced once. Returns nmt_next_symbol(name) if it is kept, else NULL.
 * One with no next symbol is never kept. */
void *nmt_binding_add(const char *name, bool is_kept);

/* For a hook that is reached before the hooks are bound, or although it was withdrawn. */
void *nmt_binding_next(const char *name);

/* nmt_binding_add() for one of libc's allocation functions, in each libc's folder. What it returns
 * reaches no hook. */
void *nmt_malloc_function_bind(const char *name);

/* Each announces the hooks in its file. */
void nmt_malloc_hooks_bind(void);
void nmt_operator_hooks_bind(void);
void nmt_extension_hooks_bind(void);

/* The first call makes the process look as if the hooks that are not kept had never been defined,
 * and binds the allocator's imports of the others to what they stand in front of. It allocates
 * nothing, and so cannot be re-entered. */
void nmt_hooks_bind(void);

/* Withdraws the kept hooks too. Only for start-up under LD_PRELOAD, after nmt_hooks_bind(). */
void nmt_hooks_withdraw(void);

#endif
