#!/bin/sh
# usage: make_hooks.sh OBJECT...
#
# Merges the objects of libnmt-hooks.so into hooks.o, whose references to the tracker's insides are
# weak, and lists those in inner_list.h. link_hooks.c binds them.
# shellcheck source=cmake/objects.sh
. "$(dirname "$0")/objects.sh"

inner_references() {
    symbols name "section == \"UND\" && name ~ /^nmt_/ && $1" hooks.o | comm -23 - entries.txt
}

"$LD" -r -o hooks.o "$@"
{
    inner_references 'type != "TLS"' | c_list NMT_INNER_LIST
    inner_references 'type == "TLS"' | c_list NMT_INNER_THREAD_LOCAL_LIST
} >inner_list.h

# An older objcopy does not weaken what is undefined.
STB_WEAK=2
rebind_symbols $STB_WEAK "name ~ /^($(inner_references 1 | paste -sd '|'))\$/" hooks.o
