#!/bin/sh
# Clang's optimizer, which allocates from over 200,000 distinct stacks.
# Usage: optimizer.sh [command prefix...]
cd "$(dirname "$0")" || exit 1
exec "$@" /usr/bin/clang++ -std=c++17 -fintegrated-cc1 -O2 -g -c -o /dev/null grep.cc
