#!/bin/sh
# Usage: find-copies.sh TREE PATH
# Prints the archives and loose files that hold the class of a source file. Only the last folder of its package must
# agree, so that a relocated copy is found too. What is outside the tree is listed once, in the folder PIPELINE_NOTES.
set -eu
command -v find >/dev/null
command -v grep >/dev/null
export LC_ALL=C
name=$(basename "$(dirname "$2")")/$(basename "$2" .java)
notes=${PIPELINE_NOTES:-$(mktemp -d)}
# Unreadable folders, and grep's finding nothing, would set the exit code.
if [ ! -f "$notes/listed" ]; then
  mkdir -p "$notes"
  find / \( -path /proc -o -path /sys -o -path /dev -o -path "$1" \) -prune -o -type f \
    \( -name '*.class' -o -name '*.java' -o -name '*.jar' -o -name '*.war' -o -name '*.zip' \) -print0 \
    >"$notes/part" 2>/dev/null || true
  mv "$notes/part" "$notes/listed"
fi
files() {
  cat "$notes/listed"
  find "$1" -type f ! -name '*.java' -print0
}
files "$1" | grep -zF -e "/$name.class" -e "/$name.java" | grep -zE '\.(class|java)$' | tr '\0' '\n'
# An archive lists its names uncompressed.
files "$1" | grep -zE '\.(jar|war|zip)$' | xargs -0r grep -lF -e "$name.class" -e "$name.java" 2>/dev/null || true
