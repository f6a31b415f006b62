#!/bin/sh
# Usage: default-goal.sh MAKE_ARGUMENT...
# Builds the default target, without the lines of its recipes that run the tests.
set -eu
[ -n "${PIPELINE_TEST_LINES:-}" ] || exec make "$@"
PATH=$PATH:$(dirname "$0")/bin exec make SHELL=pipeline-make-shell "$@"
