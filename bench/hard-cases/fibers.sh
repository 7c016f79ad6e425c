#!/bin/sh
# Ruby, allocating on the stacks of 200 fibers in turn.
# Usage: fibers.sh [command prefix...]
cd "$(dirname "$0")" || exit 1
exec "$@" /usr/bin/ruby --disable-gems fibers.rb
