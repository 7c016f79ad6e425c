#!/bin/sh
# jq: build, serialise, parse and group objects.
# Usage: jq.sh [command prefix...]
cd "$(dirname "$0")" || exit 1
exec "$@" /usr/bin/jq -n -f records.jq
