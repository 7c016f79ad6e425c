#!/bin/sh
# CMake, a C++ tool, running a script of lists, regular expressions and JSON.
# Usage: cmake.sh [command prefix...]
cd "$(dirname "$0")" || exit 1
exec "$@" /usr/bin/cmake -P paths.cmake
