#!/bin/sh
# Usage: default-goal.sh MAKE_ARGUMENT...
# Builds the default target. If that also runs the tests, a failing test would look like code that does not build. So
# the recipes' lines that start one of the project's programs are then left out. With --line, it is Make's shell.
set -eu
if [ "${1:-}" = --line ]; then
  case $2 in ./*) exit 0 ;; esac
  exec sh -c "$2"
fi

programs=$(make -n "$@" 2>/dev/null | grep '^\./' || true)
last_of_tests() {
  { make -n "$@" check || make -n "$@" test; } 2>/dev/null | grep -v '^make\(\[[0-9]*\]\)\?: ' | tail -n 1
}
if [ -n "$programs" ] && printf '%s\n' "$programs" | grep -qxF -e "$(last_of_tests "$@")"; then
  exec make SHELL=sh ".SHELLFLAGS=$0 --line" "$@"
fi
exec make "$@"
