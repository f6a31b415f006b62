#!/bin/sh
# Usage: find-copies.sh TREE PATH
# Prints the archives and loose files that hold the class of a source file. Only the last folder of its package must
# agree, so that a relocated copy is found too.
set -eu
command -v find >/dev/null
command -v grep >/dev/null
name=$(basename "$(dirname "$2")")/$(basename "$2" .java)
# An archive lists its names uncompressed. Unreadable folders, and grep's finding nothing, would set the exit code.
find / \( -path /proc -o -path /sys -o -path /dev \) -prune \
  -o -type f \( -path "*/$name.class" -o -path "*/$name.java" ! -path "$1/*" \) -print \
  -o -type f \( -name '*.jar' -o -name '*.war' -o -name '*.zip' \) \
  -exec env LC_ALL=C grep -lF -e "$name.class" -e "$name.java" {} + 2>/dev/null || true
