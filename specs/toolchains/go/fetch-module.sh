#!/bin/sh
# Usage: fetch-module.sh SCRATCH MODULE@VERSION
# Copies a module from the module proxy into the working folder.
set -eu
# shellcheck source=specs/toolchains/go/online.sh
. "$(dirname "$0")/online.sh"
go_online "$1"
export GOMODCACHE="$1/modules"
go mod download "$2"
cp -R "$(go list -m -f '{{.Dir}}' "$2")/." .
