#!/bin/sh
# Usage: prepare.sh SCRATCH COMMAND
# Runs the subject's own command for downloads, and builds once.
set -eu
if [ -z "$(printf %s "$PIPELINE_TEST" | tr -d '[:space:]')" ]; then
  echo "pipeline: the var \`test\` is empty" >&2
  exit 2
fi
if [ -f "$1/ca.pem" ]; then
  export SSL_CERT_FILE="$1/ca.pem" PIP_CERT="$1/ca.pem" NODE_EXTRA_CA_CERTS="$1/ca.pem" CARGO_HTTP_CAINFO="$1/ca.pem"
fi
if [ -f "$1/pip.conf" ]; then
  export PIP_CONFIG_FILE="$1/pip.conf"
fi
mkdir -p "$DEPS"
sh -ec "$2"
exec perl "$PIPELINE_TOOLS/run.pl" build
