#!/bin/sh
# Usage: build.sh MAKE_ARGUMENT...
# Builds the default target. Many Makefiles do not say what a source includes, so the objects of an earlier build are
# used only if nothing that could be included has changed.
set -eu
included() {
  find . -type f \( -name '*.h' -o -name '*.hh' -o -name '*.hpp' -o -name '*.inc' -o -name '*akefile' -o -name '*.mk' \)
  if grep -rqE --include='*.c' --include='*.cc' --include='*.cpp' '#\s*include\s*"[^"]*\.c(c|pp)?"' .; then
    find . -type f \( -name '*.c' -o -name '*.cc' -o -name '*.cpp' \)
  fi
}
now=$(included | sort | tr '\n' '\0' | xargs -0 cksum | cksum)
if [ "$now" != "$(cat .built-from 2>/dev/null)" ]; then
  find . -name '*.o' -exec rm {} +
  echo "$now" >.built-from
fi
make "$@"
