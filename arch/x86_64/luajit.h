/* LuaJIT registers tables for its traces, but only to name a handler: they give no rule. */
#ifndef NMT_ARCH_X86_64_LUAJIT_H
#define NMT_ARCH_X86_64_LUAJIT_H

#include "arch/x86_64/cfi.h"

/* The rule for the frame whose return address is at slot, if that is a trace's. The stack is known
 * to be readable from there up to last_word. */
struct nmt_rule nmt_luajit_rule(uintptr_t slot, uintptr_t last_word);

#endif
