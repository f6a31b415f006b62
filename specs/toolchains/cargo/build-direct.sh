#!/bin/sh
# Usage: build-direct.sh SCRATCH [OPTION...]
# Builds the test programs, and lists them for run-direct.pl.
set -eu
tools=$(dirname "$0")
# shellcheck source=specs/toolchains/cargo/built.sh
. "$tools/built.sh"
list=$PWD/target/test-programs
# Switched code has this path built in, for a process that was started without PIPELINE_SWITCH.
export PIPELINE_SWITCH_FILE="$1/switch"
shift
start_from_built "$PWD"
mkdir -p target
rm -f "$list"
: >"$list.new"
# A runner that the project sets for its target comes before ours. The list then stays empty.
runner="target.'cfg(all())'.runner = ['perl', '''$tools/list-programs.pl''', '''$list.new''']"
cargo test --config "$runner" --workspace --tests "$@" -- --list
mv "$list.new" "$list"
