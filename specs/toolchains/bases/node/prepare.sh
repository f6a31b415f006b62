#!/bin/sh
# Usage: prepare.sh SCRATCH RUNNER --manager=MANAGER [INSTALL_OPTION...]
# Installs the project's dependencies into PIPELINE_DEPS, and finds out whether its tests need a build.
set -eu
deps=$PIPELINE_DEPS tools=$PIPELINE_TOOLS scratch=$1 runner=$2
shift 2
# shellcheck source-path=SCRIPTDIR
. "$(dirname "$0")/online.sh"

install() {
  rm -rf "$deps/copy" "$deps/visible" "$deps/manager" "$deps/package.json"
  : >"$deps/install-warnings.txt"
  # Package managers rewrite a project's files, so they get a copy.
  cp -RP . "$deps/copy"
  (
    cd "$deps/copy"
    export PIPELINE_TREE="$PWD"
    node "$tools/install.cjs" "$scratch" "$@"
    node "$tools/link-packages.cjs" "$runner"
  )
  rm -rf "$deps/copy"
  # A link to a folder of the project now leads nowhere.
  find "$deps" -xtype l -delete
  if [ ! -d "$deps/manager" ] && ! (cd "$deps" && npm rebuild); then
    echo "the install script of a dependency fails, so the tests that need it will too" >>"$deps/install-warnings.txt"
  fi
  : >"$deps/installed"
}

[ -f "$deps/installed" ] || install "$@"
touch "$deps/install-warnings.txt"
cp "$deps/install-warnings.txt" "$deps/warnings.txt"
# Vite refuses a file outside the project, unless it is under a node_modules. Another run may be reading this one.
mkdir -p "$deps/own/node_modules"
cp -f "$tools/vitest-untyped.mjs" "$deps/own/new.mjs"
mv -f "$deps/own/new.mjs" "$deps/own/node_modules/vitest-untyped.mjs"
node "$tools/run.cjs" "$runner" --version
# The links beside the tree were made before there were any downloads.
[ -e ../node_modules ] || ln -s "$deps/visible/node_modules" ../node_modules
node "$tools/find-build.cjs" >"$scratch/vars.json"
