#!/bin/sh
# Clang front end on heavy standard headers (runs in one process).
# Usage: clang.sh [command prefix...]
cd "$(dirname "$0")" || exit 1
exec "$@" /usr/bin/clang++ -std=c++17 -fintegrated-cc1 -fsyntax-only headers.cc
