#!/bin/sh
# Usage: build.sh MAKE_ARGUMENT...
# Builds the default target. Many Makefiles do not say what a source includes, so the objects of an earlier build are
# used only if nothing that could be included has changed.
set -eu
included() {
  find . -type f \( -name '*.h' -o -name '*.hh' -o -name '*.hpp' -o -name '*.inc' -o -name '*akefile' -o -name '*.mk' \)
  grep -rhoE --include='*.[ch]' --include='*.[ch]pp' --include='*.cc' --include='*.hh' --include='*.inc' \
    '#\s*include\s*["<][^">]*\.c(c|pp|xx)?[">]' . | sed 's/.$//; s/.*["</]//' | sort -u |
    while IFS= read -r name; do find . -type f -name "$name"; done
}
now=$(included | sort | tr '\n' '\0' | xargs -0 cksum | cksum)
if [ "$now" != "$(cat .built-from 2>/dev/null)" ]; then
  find . -name '*.o' -exec rm {} +
  echo "$now" >.built-from
fi
exec sh "$(dirname "$0")/default-goal.sh" "$@"
