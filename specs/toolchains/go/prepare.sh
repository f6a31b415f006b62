#!/bin/sh
# Usage: prepare.sh DEPS SCRATCH [BUILD_FLAG...]
# Downloads and compiles what the project imports, builds the runner, and builds the project once. If some packages do
# not build, the var `packages` is narrowed to the others.
set -eu
deps=$1 scratch=$2 tools=$(dirname "$0") own_cache=$GOCACHE
shift 2
# shellcheck source=specs/toolchains/go/online.sh
. "$tools/online.sh"
# shellcheck source=specs/toolchains/go/packages.sh
. "$tools/packages.sh"
go_online "$scratch"
rm -f "$deps/warnings.txt"

# Agents can read DEPS, so the project's own packages must not be compiled into it.
foreign='or .Standard (and .Module (not .Module.Main) (or (not .Module.Replace) .Module.Replace.Version))'
with_packages go list "$@" -e -deps -test -f "{{if and (not .ForTest) (not .Incomplete) ($foreign)}}{{.ImportPath}}{{end}}" >"$scratch/imports"
with_packages go list "$@" -e -deps -test -f '{{with .Module}}{{if .Version}}{{.Path}} {{.Version}}{{end}}{{end}}' |
  LC_ALL=C sort -u >"$deps/versions.txt"
export GOCACHE="$deps/cache"
# What fails here fails again below, for the package that imports it.
xargs go build "$@" testing <"$scratch/imports" || true
(cd "$scratch" && go build -o "$deps/bin/runner" "$tools"/*.go && go build -o "$deps/bin/" cmd/test2json)

export GOCACHE="$own_cache"
sh "$tools/build.sh" "$deps" "$@" && with_packages go test "$@" -vet=off -exec=true && exit

PIPELINE_PACKAGES=$(buildable "$scratch" "$deps/warnings.txt" "$@")
[ -n "$PIPELINE_PACKAGES" ]
with_packages go list "$@" -f '{{if or .TestGoFiles .XTestGoFiles}}has tests{{end}}' | grep -q .
sh "$tools/build.sh" "$deps" "$@"
printf '{"packages": [%s]}\n' "$(printf '%s\n' "$PIPELINE_PACKAGES" | sed 's/[\\"]/\\&/g; s/.*/"&"/' | paste -s -d ,)" >"$scratch/vars.json"
