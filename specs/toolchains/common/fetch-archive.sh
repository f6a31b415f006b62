#!/bin/sh
# Usage: fetch-archive.sh SCRATCH URL
# Unpacks a .tar.gz that has one folder at its top.
set -eu
if [ -f "$1/ca.pem" ]; then
  export CURL_CA_BUNDLE="$1/ca.pem"
fi
curl --fail --silent --show-error --location --output "$1/archive" "$2"
tar -xzof "$1/archive" --strip-components=1
