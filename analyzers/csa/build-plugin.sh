#!/bin/sh
# Builds checker.so from the sources in this folder. Exit code 127 says that the machine is at fault, and not they.
set -eu
clang=$(dirname "$0")/clang.sh
if [ ! -d "$(sh "$clang" llvm-config --includedir)/clang/StaticAnalyzer" ]; then
  echo "Clang's headers are not installed" >&2
  exit 127
fi
flags=$(sh "$clang" llvm-config --cxxflags)
# shellcheck disable=SC2086 # The flags are several words.
sh "$clang" clang++ $flags -fPIC -shared ./*.cpp -o checker.so
