#!/bin/sh
# Usage: prepare.sh DEPS SCRATCH RUNNER [NPM_OPTION...]
# Installs the project's dependencies into DEPS/node_modules, and links those that it may see from DEPS/visible.
set -eu
deps=$1 scratch=$2 runner=$3
shift 3
# shellcheck source-path=SCRIPTDIR
. "$(dirname "$0")/online.sh"

install() {
  verb=install
  if [ -f package-lock.json ] || [ -f npm-shrinkwrap.json ]; then
    verb=ci
  elif [ -f "$scratch/pinned.txt" ]; then
    node "$PIPELINE_TOOLS/versions.cjs" lock "$scratch/pinned.txt" >package-lock.json
    set -- "$@" --package-lock=true
  fi
  # The project's own scripts would build it, and its dependencies' scripts run once they are in their place.
  npm "$verb" --ignore-scripts --include=dev "$@"
  if [ ! -e "node_modules/.bin/$runner" ]; then
    echo "$runner is not among the project's dependencies" >&2
    exit 1
  fi
  node "$PIPELINE_TOOLS/versions.cjs" list node_modules/.package-lock.json >"$deps/versions.txt"
  rm -rf "$deps/node_modules" "$deps/visible"
  mv node_modules "$deps/node_modules"
  node "$PIPELINE_TOOLS/link-packages.cjs" "$deps" "$runner"
  # A link to a folder of the project now leads nowhere.
  find "$deps/node_modules" "$deps/visible" -xtype l -delete
  (cd "$deps" && npm rebuild)
  : >"$deps/installed"
}

[ -f "$deps/installed" ] || install "$@"
"$deps/node_modules/.bin/$runner" --version
