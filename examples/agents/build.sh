#!/bin/sh
# Usage: build.sh BASE_IMAGE NEW_IMAGE [AGENT...]
# Builds an image with some of the shipped agents, or all five. Needs docker and micromamba.
set -eu
base=${1:?name the image to start from}
new=${2:?name the new image}
shift 2
context=$(mktemp -d)
trap 'rm -r "$context"' EXIT
cp "$(dirname "$0")/Dockerfile" "$(dirname "$0")/install.sh" "$context"
cp "$(command -v micromamba || echo 'micromamba (not on the PATH)')" "$context/micromamba"
cp "${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}" "$context/ca.pem"
docker build --network host --build-arg "BASE=$base" --build-arg "AGENTS=$*" --tag "$new" "$context"
