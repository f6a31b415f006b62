#!/bin/sh
# Usage: prepare.sh SCRATCH [OPTION...]
# Downloads the dependencies, builds once, and keeps what was built of the dependencies. It adds an `--exclude` to the
# var `options` for each member that is outside PIPELINE_WITHIN, or that does not build.
set -eu
# shellcheck source=specs/toolchains/cargo/online.sh
. "$(dirname "$0")/online.sh"
# shellcheck source=specs/toolchains/cargo/built.sh
. "$(dirname "$0")/built.sh"
# shellcheck source=specs/toolchains/cargo/members.sh
. "$(dirname "$0")/members.sh"
rm -f "$CARGO_HOME/warnings.txt"

# Cargo keeps the versions that a lock file has, and works out the rest of it.
if [ -f "$1/pinned.txt" ] && [ ! -f Cargo.lock ]; then
  awk 'BEGIN { print "version = 3" }
    { printf "[[package]]\nname = \"%s\"\nversion = \"%s\"\nsource = \"%s\"\n", $1, $2, $3 }
    $4 { printf "checksum = \"%s\"\n", $4 }' "$1/pinned.txt" >Cargo.lock
fi
cargo_fetch "$1"
awk -F'"' 'function flush() { if (is_foreign) print line; line = is_foreign = "" }
  /^\[/ { flush() }
  /^(name|version|source|checksum) = "/ { line = line (line ? " " : "") $2 }
  /^source = / { is_foreign = 1 }
  END { flush() }' Cargo.lock >"$CARGO_HOME/versions.txt"
scratch=$1 within=${PIPELINE_WITHIN-} build=$(dirname "$0")/build.sh
shift

# Usage: build_without MEMBERS [OPTION...]
build_without() {
  left_out=$1
  shift
  for member in $left_out; do
    set -- "$@" --exclude "$member"
  done
  [ -z "$left_out" ] || as_vars "$@" >"$scratch/vars.json"
  sh "$build" "$@"
}

outside=$([ -z "$within" ] || members_outside "$within")
if ! build_without "$outside" "$@"; then
  [ "$(members | wc -l)" -gt 1 ]
  broken=$(broken_members "$scratch" "$outside" "$@")
  [ -n "$broken" ]
  build_without "$outside $broken" "$@"
fi

# On the host each workspace has a path of its own, so none could use them.
case $PWD in /pipeline/*) keep_built "$PWD" "$(dirname "$0")" "$scratch" ;; esac
