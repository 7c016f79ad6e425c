/* A user's callback and its context, which change together while other threads read them. */
#ifndef NMT_BACKEND_LISTENER_H
#define NMT_BACKEND_LISTENER_H

#include "os/compiler.h"

#include <stdint.h>

struct nmt_call {
    void (*function)(void); /* of whatever type its owner knows; NULL if there is none */
    void *context;
};

/* A writer fills the slot that is not current, so a reader never waits for one. */
struct nmt_listener {
    _Atomic uint32_t version;
    struct {
        void (*_Atomic function)(void);
        void *_Atomic context;
    } slots[2];
};

/* One thread at a time. */
static inline void nmt_listener_set(struct nmt_listener *listener, struct nmt_call call)
{
    uint32_t version = atomic_load(&listener->version) + 1;
    atomic_store(&listener->slots[version % 2].function, call.function);
    atomic_store(&listener->slots[version % 2].context, call.context);
    atomic_store(&listener->version, version);
}

static inline struct nmt_call nmt_listener_get(struct nmt_listener *listener)
{
    for (;;) {
        uint32_t version = atomic_load(&listener->version);
        struct nmt_call call = {atomic_load(&listener->slots[version % 2].function),
                                atomic_load(&listener->slots[version % 2].context)};
        if (atomic_load(&listener->version) == version)
            return call;
    }
}

#endif
