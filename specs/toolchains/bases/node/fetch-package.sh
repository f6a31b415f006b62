#!/bin/sh
# Usage: fetch-package.sh SCRATCH NAME@VERSION
# Unpacks a package from the user's npm registry.
set -eu
scratch=$1
# shellcheck source-path=SCRIPTDIR
. "$(dirname "$0")/online.sh"
(cd "$scratch" && npm pack --ignore-scripts --silent -- "$2")
tar -xzof "$scratch"/*.tgz --strip-components=1
