#!/bin/sh
# Usage: coverage.sh SCRATCH TEST_COMMAND...
# Writes the lines that the tests run to SCRATCH/coverage, whatever settings the project has for c8.
scratch=$1
shift
echo '{}' >"$scratch/c8.json"
"$PIPELINE_DEPS/coverage/node_modules/.bin/c8" --config="$scratch/c8.json" --all --reporter=lcovonly \
  --reports-dir="$scratch/c8" --temp-directory="$scratch/v8" "$@"
cp "$scratch/c8/lcov.info" "$scratch/coverage"
