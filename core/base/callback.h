/* A user's callback and its context, which change together while other threads read them. */
#ifndef NMT_BASE_CALLBACK_H
#define NMT_BASE_CALLBACK_H

#include "base/handover.h"

#include <stdint.h>

struct nmt_call {
    void (*function)(void); /* of whatever type its owner knows; NULL if there is none */
    void *context;
};

/* A writer fills the slot that is not current, so a reader never waits for one. */
struct nmt_callback {
    _Atomic uint32_t version;
    struct {
        void (*_Atomic function)(void);
        void *_Atomic context;
    } slots[2];
};

/* One thread at a time. */
static inline void nmt_callback_set(struct nmt_callback *listener, struct nmt_call call)
{
    uint32_t version = atomic_load(&listener->version) + 1;
    nmt_handover_give(listener);
    atomic_store(&listener->slots[version % 2].function, call.function);
    atomic_store(&listener->slots[version % 2].context, call.context);
    atomic_store(&listener->version, version);
}

static inline struct nmt_call nmt_callback_get(struct nmt_callback *listener)
{
    for (;;) {
        uint32_t version = atomic_load(&listener->version);
        struct nmt_call call = {atomic_load(&listener->slots[version % 2].function),
                                atomic_load(&listener->slots[version % 2].context)};
        if (atomic_load(&listener->version) == version) {
            nmt_handover_take(listener);
            return call;
        }
    }
}

#endif
