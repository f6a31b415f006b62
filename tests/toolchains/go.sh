# shellcheck shell=bash

# Debian 12's Go is older than the 1.20 that the toolchain needs.
install_go() {
  if ! go version 2>/dev/null | grep -qE 'go1\.[2-9][0-9]'; then
    [ -x "${rig:?}/go/bin/go" ] || micromamba create --yes --quiet --prefix "$rig/go" --channel conda-forge 'go-nocgo=1.26'
    export PATH=$rig/go/bin:$PATH
  fi
}

lint_go() {
  local staticcheck=${rig:?}/staticcheck-2026.1/bin/staticcheck unformatted
  [ -x "$staticcheck" ] ||
    micromamba create --yes --quiet --no-deps --prefix "${staticcheck%/bin/*}" --channel conda-forge staticcheck=2026.1
  unformatted=$(gofmt -d specs/toolchains/go examples/stockroom)
  if [ -n "$unformatted" ]; then
    echo "$unformatted" >&2
    return 1
  fi
  go vet specs/toolchains/go/*.go
  "$staticcheck" specs/toolchains/go/*.go
  (cd examples/stockroom && go vet ./... && "$staticcheck" ./...)
}
