#!/bin/sh
# usage: make_tracker.sh STRING_FUNCTIONS DEFAULTS OBJECT...
#
# Merges the tracker's objects into tracker.o, and lists what the libraries need to know of it:
#   entries.txt, entry_list.h  the functions that it exports, with those of the archive DEFAULTS
#   own_names.txt              linker options that give each of them a second name
#   string_list.h              its imports that match STRING_FUNCTIONS; see string_calls.c
# shellcheck source=cmake/objects.sh
. "$(dirname "$0")/objects.sh"
string_functions=$1 defaults=$2
shift 2

"$LD" -r -o tracker.o "$@"

symbols name 'type == "FUNC" && binding == "GLOBAL" && visibility == "DEFAULT" && name ~ /^nmt_/' \
    tracker.o "$defaults" >entries.txt
c_list NMT_ENTRY_LIST <entries.txt >entry_list.h
sed 's/.*/--defsym=&_own=&/' entries.txt >own_names.txt

symbols name "section == \"UND\" && name ~ /^($string_functions)\$/" tracker.o >strings.txt
c_list NMT_STRING_LIST <strings.txt >string_list.h
# shellcheck disable=SC2046 # one option for each name
"$OBJCOPY" $(sed 's/.*/--redefine-sym=&=nmt_libc_&/' strings.txt) tracker.o
