#!/bin/sh
# Usage: fetch-crate.sh SCRATCH NAME VERSION
# Unpacks a published crate into the working folder.
set -eu
# shellcheck source=specs/toolchains/cargo/online.sh
. "$(dirname "$0")/online.sh"
export CARGO_HOME="$1/cargo"
mkdir -p "$CARGO_HOME" "$1/wanting/src"
: >"$1/wanting/src/lib.rs"
printf '[package]\nname = "wanting"\nversion = "0.0.0"\n[dependencies]\n%s = "=%s"\n[workspace]\n' "$2" "$3" >"$1/wanting/Cargo.toml"
(cd "$1/wanting" && cargo_fetch "$1")
tar -xzof "$CARGO_HOME"/registry/cache/*/"$2-$3.crate" --strip-components=1
