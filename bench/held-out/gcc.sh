#!/bin/sh
# GCC's C++ compiler proper, optimising containers and algorithms.
# Usage: gcc.sh [command prefix...]
cd "$(dirname "$0")" || exit 1
exec "$@" "$(g++ -print-prog-name=cc1plus)" -quiet -imultiarch "$(g++ -print-multiarch)" \
    -D_GNU_SOURCE -O2 index.cc -o /dev/null
