#!/bin/sh
# Usage: prepare.sh DEPS SCRATCH GRADLE...
# Downloads what the build and its tests need, builds once, and leaves the resident runner in .pipeline.
set -eu
tools=$(dirname "$0")
deps=$1
scratch=$2
shift 2
# shellcheck source=specs/toolchains/bases/java/java.sh
. "$tools/java.sh"

# Usage: publish FILE NAME. Another run may be reading the prepared home, so a file appears in one step.
publish() {
  rm -rf "$deps/part"
  cp -Rp "$1" "$deps/part"
  mv "$deps/part" "$deps/home/$2"
}

# Usage: settings OPTIONS. Gradle starts no second JVM if it is asked for the options that the first one has. A project's
# own options stay.
settings() {
  cat "$tools/gradle.properties"
  own=$(tr -d '\r' 2>/dev/null <gradle.properties | grep '^[[:space:]]*org\.gradle\.jvmargs[ =:]' | tail -n 1)
  case $own in
    '') printf 'org.gradle.jvmargs=%s\n' "$1" ;;
    *\\) ;;
    *) printf '%s -XX:TieredStopAtLevel=1\n' "$own" ;;
  esac
}

install_agent home pipeline.home.Home
mkdir -p "$deps/home/init.d" "$GRADLE_USER_HOME/init.d" "$GRADLE_USER_HOME/caches"
settings "$GRADLE_OPTS" >"$scratch/settings"
publish "$scratch/settings" gradle.properties
publish "$tools/init.gradle" init.d/pipeline.gradle

# The user's settings may hold passwords, so they go into a home of which only the downloads stay.
for folder in caches/modules-2 wrapper jdks; do
  mkdir -p "$deps/home/$folder"
  ln -s "$deps/home/$folder" "$GRADLE_USER_HOME/$folder"
done
cp "$tools/init.gradle" "$GRADLE_USER_HOME/init.d/pipeline.gradle"
options=$GRADLE_OPTS$(network_options)
{
  # Those of Gradle itself would hold for this build only.
  grep -sv '^[[:space:]]*org\.gradle\.' "$scratch/gradle.properties" || true
  echo
  settings "$options"
} >"$GRADLE_USER_HOME/gradle.properties"
for script in init.gradle init.gradle.kts; do
  if [ -f "$scratch/$script" ]; then
    cp "$scratch/$script" "$GRADLE_USER_HOME"
    cp "$tools/mirrors.gradle" "$GRADLE_USER_HOME/init.d"
  fi
done
if [ -f "$scratch/pinned.txt" ]; then
  cp "$scratch/pinned.txt" "$GRADLE_USER_HOME"
  cp "$tools/pinned.gradle" "$GRADLE_USER_HOME/init.d"
  publish "$scratch/pinned.txt" pinned.txt
  publish "$tools/pinned.gradle" init.d/pinned.gradle
fi

GRADLE_OPTS=$options PIPELINE_ONLINE=1 PIPELINE_DEPS=$deps "$@" --init-script "$tools/model.gradle" test

if [ -f "$GRADLE_USER_HOME/mirrors.txt" ]; then
  publish "$GRADLE_USER_HOME/mirrors.txt" mirrors.txt
  publish "$tools/mirrors.gradle" init.d/mirrors.gradle
  # The caches hold the user's script too, so they are made again without it.
  rm -r "$GRADLE_USER_HOME"
  "$@" testClasses
fi

# Compiled build scripts save each later run some seconds.
for cache in "$GRADLE_USER_HOME"/caches/*; do
  [ -e "$deps/home/caches/${cache##*/}" ] || publish "$cache" "caches/${cache##*/}"
done
rm -rf .gradle
(cd "$deps/home/caches/modules-2" && find . -mindepth 4 -maxdepth 4 -path './files-2.1/*') |
  cut -d/ -f3- | tr / : | LC_ALL=C sort >"$deps/versions.txt"

install_runner
