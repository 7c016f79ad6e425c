#!/bin/sh
# Lua: trees of tables, closures and strings, under its garbage collector.
# Usage: lua.sh [command prefix...]
cd "$(dirname "$0")" || exit 1
exec "$@" /usr/bin/lua5.4 trees.lua
