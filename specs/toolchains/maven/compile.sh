#!/bin/sh
# Usage: compile.sh SCRATCH MAVEN...
# Compiles the production code, and lists the jars that it was compiled against in SCRATCH/classpath.txt.
set -eu
scratch=$1
shift
if ! "$@" -X compile >"$scratch/compile.log" 2>&1; then
  grep ERROR "$scratch/compile.log" | head -n 30
  exit 1
fi
sed -nE 's/.*\(f\) (compilePath|classpathElements) = \[(.*)\].*/\2/p' "$scratch/compile.log" | tr ',' '\n' |
  sed -n 's/^ *\(.*\.jar\)$/\1/p' | sort -u >"$scratch/classpath.txt"
