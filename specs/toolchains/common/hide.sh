#!/bin/sh
# Usage: hide.sh TEST_PROGRAM...
# Runs it while the files in PIPELINE_HIDE are empty.
set -eu
files=$(printf '%s\n' "$PIPELINE_HIDE" | while IFS= read -r file; do [ ! -f "$file" ] || printf '%s\n' "$file"; done)
saved=$(printf '%s\n' "$files" | tar -cPf - -T - | base64)
printf '%s\n' "$files" | while IFS= read -r file; do
  # With their old times, no build tool takes them for changed.
  time=$(stat -c %y "$file") && : >"$file" && touch -d "$time" "$file"
done
: >"$PIPELINE_HIDDEN"
status=0
"$@" || status=$?
printf '%s\n' "$saved" | base64 -d | tar -xoPf -
exit "$status"
