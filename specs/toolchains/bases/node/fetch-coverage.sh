#!/bin/sh
# Usage: fetch-coverage.sh SCRATCH
# Downloads c8, which turns Node's own coverage into LCOV.
set -eu
scratch=$1
# shellcheck source-path=SCRIPTDIR
. "$(dirname "$0")/online.sh"
mkdir -p "$PIPELINE_DEPS/coverage"
npm install --ignore-scripts --prefix "$PIPELINE_DEPS/coverage" c8@10.1.3
