#!/bin/sh
# Usage: build.sh [OPTION...]
# Builds the code and its tests.
set -eu
# shellcheck source=specs/toolchains/cargo/built.sh
. "$(dirname "$0")/built.sh"
start_from_built "$PWD"
exec cargo test --workspace --tests --no-run "$@"
