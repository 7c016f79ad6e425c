#!/bin/sh
# CPython on the system malloc: JSON round trips, sorting, parsing and compiling.
# Usage: python.sh [command prefix...]
cd "$(dirname "$0")" || exit 1
export PYTHONMALLOC=malloc PYTHONHASHSEED=0 PYTHONDONTWRITEBYTECODE=1
exec "$@" /usr/bin/python3 -S records.py
