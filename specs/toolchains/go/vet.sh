#!/bin/sh
# Usage: vet.sh DEPS FILES [BUILD_FLAG...]
# Vets the packages of FILES, which has one path on each line.
set -eu
deps=$1 files=$2
shift 2
[ -d "$GOCACHE" ] || sh "$(dirname "$0")/build.sh" "$deps" "$@"
IFS='
'
set -f
for file in $files; do
  # Go prints nothing for a package that it has cached as another's dependency, so each is made new.
  printf '\n// %s %s\n' "$$" "$(date +%s%N)" >>"$file"
  set -- "$@" "./$(dirname "$file")"
done
exec go vet "$@"
