/* Builds a file into the program, as a string. */
#ifndef NMT_REPORT_FORMAT_EMBED_H
#define NMT_REPORT_FORMAT_EMBED_H

#include "base/compiler.h"

#ifdef __ELF__
#define NMT_EMBED_BEGIN(name) ".pushsection .rodata\n.hidden " name "\n"
#define NMT_EMBED_END         ".popsection"
#else
#define NMT_EMBED_BEGIN(name) ".section .rdata, \"dr\"\n"
#define NMT_EMBED_END         ".text"
#endif

#define NMT_EMBED(name, path)                                                                      \
    extern NMT_HIDDEN const char(name)[];                                                          \
    __asm__(NMT_EMBED_BEGIN(#name) ".globl " #name "\n" #name ": .incbin \"" path                  \
                                   "\"\n.byte 0\n" NMT_EMBED_END)

#endif
