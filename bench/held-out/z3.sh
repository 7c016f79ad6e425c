#!/bin/sh
# Z3: factoring over bit vectors, and a queens puzzle over integers.
# Usage: z3.sh [command prefix...]
cd "$(dirname "$0")" || exit 1
exec "$@" /usr/bin/z3 puzzles.smt2
