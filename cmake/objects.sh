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

# c_list MACRO: defines MACRO(X) as X(name) for each name on standard input.
c_list() {
    echo "#define $1(X) \\"
    sed 's/.*/    X(&) \\/'
    echo
}
