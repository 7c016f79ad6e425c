#!/usr/bin/env bash
# Settings as people type them. The program prints the level as a number, the depth and
# the cap in MiB.
set -u
program=("$@") failures=0

expect() {
    local got
    got=$(env -u NMT_LEVEL -u NMT_DEPTH -u NMT_MEMORY -u NMT_SAMPLE "$1" "${program[@]}" 2>&1)
    [[ ${got//$'\r\n'/$'\n'} == "$2" ]] && return
    printf '%q gave %q\n' "$1" "$got"
    failures=$((failures + 1))
}

expect NMT_LEVEL= '1 128 32'
expect NMT_LEVEL=off '0 128 32'
expect NMT_LEVEL=$' Detail\r\n' '2 128 32'
expect NMT_LEVEL=SAMPLED '3 128 32'
expect 'NMT_DEPTH= 4 ' '1 4 32'
expect NMT_DEPTH=512 '1 512 32'
expect NMT_LEVEL=$'\e[2Jall' $'nmt: NMT_LEVEL="?[2Jall" is not off, summary, sampled or detail; using summary\n1 128 32'
for depth in 0 513 -1 4x 4294967300; do
    expect "NMT_DEPTH=$depth" "nmt: NMT_DEPTH=\"$depth\" is not a number from 1 to 512; using 128"$'\n1 128 32'
done
for size in 64m ' 64 MiB ' 65536K 0.0625GB 67108864; do
    expect "NMT_MEMORY=$size" '1 128 64'
done
for size in 64 1,5G -1M lots; do
    expect "NMT_MEMORY=$size" "nmt: NMT_MEMORY=\"$size\" is not a size from 1M up, such as 64M or 1.5 GiB; using the default"$'\n1 128 32'
done
expect 'NMT_SAMPLE=64 KiB' '1 128 32, a sample in 65536'
for size in 0 2G often; do
    expect "NMT_SAMPLE=$size" "nmt: NMT_SAMPLE=\"$size\" is not a size from 1 to 1G, such as 64k or 2 MiB; using the default"$'\n1 128 32'
done
exit $((failures > 0))
