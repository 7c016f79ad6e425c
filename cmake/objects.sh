# What the scripts that rework object files share. CMake runs them in the folder for their results,
# with LD, OBJCOPY and READELF set.
# shellcheck shell=sh
set -eu
export LC_ALL=C

# symbols FIELDS CONDITION FILE...: those fields of each symbol that meets an awk condition, sorted.
symbols() {
    fields=$1 condition=$2
    shift 2
    table=$("$READELF" --wide --symbols "$@")
    printf '%s\n' "$table" | awk '$1 ~ /^[0-9]+:$/ {
        number = $1 + 0; bytes = $3; type = $4; binding = $5; visibility = $6
        section = $(NF - 1); name = $NF
        if ('"$condition"') print '"$fields"'
    }' | sort
}

# write_at FILE OFFSET: standard input goes there.
write_at() {
    dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

# rebind_symbols BINDING CONDITION FILE: gives those symbols a binding, by its number, and the default
# visibility. A symbol's record has 24 bytes: the fifth holds its binding and type, the sixth its
# visibility.
rebind_symbols() {
    table_offset=$("$READELF" --wide --section-headers "$3" |
        awk '{ for (i = 1; i <= NF; i++) if ($i == "SYMTAB") print $(i + 2) }')
    symbols 'number, (type == "OBJECT") + 2 * (type == "FUNC") + 6 * (type == "TLS")' "$2" "$3" |
        while read -r number type; do
            printf '%b' "\\0$(printf %o $((16 * $1 + type)))\\0" |
                write_at "$3" $((0x$table_offset + 24 * number + 4))
        done
}

# c_list MACRO: defines MACRO(X) as X(name) for each name on standard input.
c_list() {
    echo "#define $1(X) \\"
    sed 's/.*/    X(&) \\/'
    echo
}
