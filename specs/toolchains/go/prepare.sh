#!/bin/sh
# Usage: prepare.sh DEPS SCRATCH [BUILD_FLAG...]
# Downloads and compiles what the project imports, builds the runner, and builds the project once.
set -eu
deps=$1 scratch=$2 tools=$(dirname "$0") own_cache=$GOCACHE
shift 2
# shellcheck source=specs/toolchains/go/online.sh
. "$tools/online.sh"
go_online "$scratch"

# Agents can read DEPS, so the project's own packages must not be compiled into it.
foreign='or .Standard (and .Module (not .Module.Main) (or (not .Module.Replace) .Module.Replace.Version))'
go list "$@" -deps -test -f "{{if and (not .ForTest) ($foreign)}}{{.ImportPath}}{{end}}" ./... >"$scratch/imports"
go list "$@" -deps -test -f '{{with .Module}}{{if .Version}}{{.Path}} {{.Version}}{{end}}{{end}}' ./... |
  LC_ALL=C sort -u >"$deps/versions.txt"
export GOCACHE="$deps/cache"
xargs go build "$@" testing <"$scratch/imports"
(cd "$scratch" && go build -o "$deps/bin/runner" "$tools"/*.go && go build -o "$deps/bin/" cmd/test2json)

export GOCACHE="$own_cache"
sh "$tools/build.sh" "$deps" "$@"
go test "$@" -vet=off -exec=true ./...
