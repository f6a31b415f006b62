#!/bin/sh
# Usage: clang.sh PROGRAM ARGUMENT...
# Runs a program of the newest Clang that has its number in its name, or else the plain one. `@bounds` stands for the
# checker of array bounds, which was renamed in version 21.
set -eu
suffix=
for number in $(seq 14 40); do
  if command -v "clang-$number" >/dev/null; then suffix=-$number; fi
done
program=$1$suffix
shift
for argument; do
  shift
  if [ "$argument" = -analyzer-checker=@bounds ]; then
    argument=-analyzer-checker=security.ArrayBound
    if [ "$("$program" -dumpversion | cut -d. -f1)" -lt 21 ]; then argument=-analyzer-checker=alpha.security.ArrayBoundV2; fi
  fi
  set -- "$@" "$argument"
done
exec "$program" "$@"
