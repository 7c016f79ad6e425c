#!/bin/sh
# SQLite in memory: string building, indexing, grouping, JSON.
# Usage: sqlite.sh [command prefix...]
cd "$(dirname "$0")" || exit 1
exec "$@" /usr/bin/sqlite3 -batch -init /dev/null :memory: ".read records.sql"
