#!/bin/sh
# Usage: prepare.sh DEPS SCRATCH WITHIN MAVEN...
# Downloads what the build and its tests need, builds once, and leaves the resident runner in .pipeline.
set -eu
tools=$(dirname "$0")
deps=$1
scratch=$2
within=$3
shift 3
# shellcheck source-path=SCRIPTDIR
. "$tools/online.sh"
# shellcheck source-path=SCRIPTDIR
. "$tools/versions.sh"

# Without unzip, mvnw downloads another archive, which does not have the checksum that the project pins.
command -v unzip >/dev/null || PATH=$PATH:$tools/stand-ins

# A wrapper downloads Maven now, perhaps with a JVM that does not read MAVEN_OPTS.
if ! JAVA_TOOL_OPTIONS=${JAVA_TOOL_OPTIONS:-}$(network_options) "$@" --version >"$scratch/version"; then
  cat "$scratch/version"
  exit 1
fi

# Without the extension there is no model of the build, and the resident runner's check will say so.
mkdir -p "$scratch/extension/META-INF/sisu"
home=$(sed -n 's/^Maven home: //p' "$scratch/version")
if compile -cp "$home/lib/*" -d "$scratch/extension" "$tools"/extension/*.java; then
  printf 'pipeline.extension.%s\n' ModelWriter Modules >"$scratch/extension/META-INF/sisu/javax.inject.Named"
fi

# Surefire downloads its provider only when a test class matches. No method does, so no test runs with the network.
# The extension writes vars.json if the modules that did build are enough to go on with.
build() {
  rm -f "$scratch/vars.json" "$deps/warnings.txt"
  online "$@" "-Dmaven.ext.class.path=$scratch/extension" "-Dpipeline.model=$PWD/.pipeline/model" "-Dpipeline.deps=$deps" \
    "-Dpipeline.within=$within" "-Dpipeline.vars=$scratch/vars.json" --fail-at-end \
    '-Dtest=*Test*#noTestHasThisName' -Dmaven.test.failure.ignore=true test || [ -f "$scratch/vars.json" ]
}

if [ ! -f "$scratch/pinned.txt" ]; then
  build "$@"
elif ! build "$@" || ! list_versions | cmp -s - "$scratch/pinned.txt"; then
  forget_other_versions "$scratch/pinned.txt"
  build "$@"
fi
list_versions >"$deps/versions.txt"

# These files would make an offline build refuse what came through a mirror.
find "$deps/.m2/repository" -name _remote.repositories -exec rm {} +
echo '<settings><offline>true</offline></settings>' >"$deps/.m2/settings.xml"

install_runner
