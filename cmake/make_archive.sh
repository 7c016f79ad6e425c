#!/bin/sh
# usage: make_archive.sh VERSION DEFAULTS OBJECT...
#
# Makes archive.o, the one member of libnmt.a: tracker.o under other names, behind the jumps in the
# OBJECTs. All else in it is local, but for the variables that its copies share.
#
# Those are nmt_keeper and all that is thread-local. glibc has room for the initial-exec variables of
# only a few dozen plugins. The loader binds all references to a unique symbol to one definition,
# even across RTLD_LOCAL, so only the first plugin takes any.
# shellcheck source=cmake/objects.sh
. "$(dirname "$0")/objects.sh"
version=$1 defaults=$2
shift 2

"$LD" -r -o renamed.o tracker.o "$defaults"
sed 's/.*/& &_own/' entries.txt >renames.txt
"$OBJCOPY" --redefine-syms=renames.txt renamed.o
"$LD" -r -o archive.o renamed.o "$@"

# Only copies with the same functions and variables may share them, so the names carry a checksum.
# The @ at their end, which names the base version, keeps a plugin's version script from hiding them.
is_shared='(type == "TLS" && bytes != 0 || name == "nmt_keeper")'
symbols name "$is_shared" archive.o >shared.txt
if uniq -d shared.txt | grep . >&2; then
    echo "each of the tracker's thread-local variables needs a name of its own" >&2
    exit 1
fi
checksum=$({
    echo "$version"
    cat entries.txt
    symbols 'name, bytes' "$is_shared" archive.o
} | cksum | cut -d' ' -f1)
sed "s/.*/& nmt_shared_${checksum}_&@/" shared.txt >renames.txt
cut -d' ' -f2 renames.txt >shared.txt
"$OBJCOPY" --redefine-syms=renames.txt archive.o
"$OBJCOPY" --keep-global-symbols=entries.txt archive.o
"$OBJCOPY" --globalize-symbols=shared.txt archive.o

# objcopy can neither make a symbol unique nor undo its hiding.
STB_GNU_UNIQUE=10
rebind_symbols $STB_GNU_UNIQUE "name ~ /^nmt_shared_${checksum}_/" archive.o
printf '\3' | write_at archive.o 7 # ELFOSABI_GNU, under which that binding has its meaning
