#!/bin/sh
# Usage: prepare.sh SCRATCH
# Downloads the dependencies, and builds once.
set -eu
# shellcheck source=specs/toolchains/cargo/online.sh
. "$(dirname "$0")/online.sh"
cargo_fetch "$1"
cargo test --workspace --tests --no-run
