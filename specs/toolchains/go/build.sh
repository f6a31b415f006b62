#!/bin/sh
# Usage: build.sh DEPS [BUILD_FLAG...]
# Gives the tree a warm build cache and, if it is traced or switched, what that code calls. Then builds it without its tests.
set -eu
deps=$1
shift
# shellcheck source=specs/toolchains/go/packages.sh
. "$(dirname "$0")/packages.sh"

# Go must be able to write to its cache, so the one in DEPS is linked file by file.
if [ -d "$GOCACHE" ]; then
  # Go would keep what it compiled for earlier edits for days.
  find "$GOCACHE" -type f -name '*-[ad]' -mmin +10 -delete
else
  mkdir -p "$GOCACHE"
  cp -Rs "$deps"/cache/?? "$GOCACHE"
fi
# Go would take the links for old, and drop them.
date +%s >"$GOCACHE/trim.txt"

# In a new home, each command would start a process for telemetry.
mkdir -p "$HOME/.config/go/telemetry"
echo off >"$HOME/.config/go/telemetry/mode"

# A function cannot import, so each package gets a file of its own.
for support in .pipeline/probe.go.txt .pipeline/switch.go.txt; do
  [ -f "$support" ] || continue
  go list "$@" -e -deps -f '{{if not .Standard}}{{.Name}} {{.Dir}}{{end}}' ./... | while read -r name folder; do
    if grep -qsE 'pipeline(Probe|Switch)\(' "$folder"/*.go; then
      { echo "package $name" && cat "$support"; } >"$folder/pipeline_support.go"
    fi
  done
done
# Go refuses to build a package that has nothing but tests, if it is named.
PIPELINE_PACKAGES=$(case $PIPELINE_PACKAGES in
  *...) printf '%s\n' "$PIPELINE_PACKAGES" ;;
  *) with_packages go list "$@" -e -f '{{if or .GoFiles .CgoFiles}}{{.Dir}}{{end}}' ;;
esac)
with_packages go build "$@" -o /dev/null
