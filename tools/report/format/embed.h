/* Builds a file into the program, as a string. */
#ifndef NMT_REPORT_FORMAT_EMBED_H
#define NMT_REPORT_FORMAT_EMBED_H

#include "base/compiler.h"

#define NMT_EMBED(name, path)                                                                      \
    extern NMT_HIDDEN const char(name)[];                                                          \
    __asm__(".pushsection .rodata\n.globl " #name "\n.hidden " #name "\n" #name                    \
            ": .incbin \"" path "\"\n.byte 0\n.popsection")

#endif
