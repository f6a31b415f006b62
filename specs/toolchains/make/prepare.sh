#!/bin/sh
# Usage: prepare.sh SCRATCH MAKE_ARGUMENT...
# Builds once. If the default target also runs the tests, a failing test would look like code that does not build, so
# this finds the lines that later builds must leave out.
set -eu
tools=$(dirname "$0") scratch=$1
shift
find . -type f | sort >"$scratch/before"
sh "$tools/build.sh" "$@"
find . -type f | sort | comm -13 "$scratch/before" - >"$scratch/made"

# With all up to date, what is left runs every time. So leaving it out cannot make a test look done.
make -n "$@" 2>/dev/null | sed 's/^ *//' | grep -xE '\./[[:alnum:] ./=:,+_-]+' | while IFS= read -r line; do
  if grep -qxF -e "${line%% *}" "$scratch/made"; then printf '%s\n' "$line"; fi
done >"$scratch/lines"
[ -s "$scratch/lines" ] || exit 0
shell=$(make -pn "$@" 2>/dev/null | sed -nE 's|^SHELL :*= *([[:alnum:]/._-]+)$|\1|p' | tail -n 1)
[ -n "$shell" ] || exit 0

# A line may instead write a file that the build needs.
tr '\n' '\0' <"$scratch/made" | xargs -0 rm -f
if PIPELINE_TEST_LINES=$(cat "$scratch/lines") PIPELINE_MAKE_SHELL=$shell sh "$tools/build.sh" "$@"; then
  printf '{"shell":"%s","test_lines":[%s]}\n' "$shell" "$(sed 's/.*/"&"/' "$scratch/lines" | paste -sd, -)" >"$scratch/vars.json"
else
  sh "$tools/build.sh" "$@"
fi
