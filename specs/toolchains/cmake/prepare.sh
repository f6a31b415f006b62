#!/bin/sh
# Usage: prepare.sh DEPS SCRATCH BUILD_COMMAND...
# Builds once, and writes the settings that later builds start from: the options for the tests, and where the
# downloads of FetchContent are.
set -eu
deps=$1 scratch=$2 settings=$PIPELINE_CMAKE_SETTINGS
shift 2
if [ -f "$scratch/ca.pem" ]; then
  export SSL_CERT_FILE="$scratch/ca.pem" GIT_SSL_CAINFO="$scratch/ca.pem"
fi

# Without the list, as in an image whose Perl lacks JSON::PP, a test's files are found by its name alone.
list_sources() {
  perl "$(dirname "$0")/list-sources.pl" >"$scratch/vars.json" || rm "$scratch/vars.json"
}

# Trees with the same build files share the settings, and other runs may be using them.
if [ -f "$settings" ]; then
  cp "$settings.warnings" "$deps/warnings.txt"
  "$@"
  list_sources
  exit
fi
export PIPELINE_CMAKE_SETTINGS="$settings.draft"
: >"$PIPELINE_CMAKE_SETTINGS"
: >"$settings.warnings"

# Usage: set_variable NAME VALUE TYPE
set_variable() {
  printf 'set(%s "%s" CACHE %s "")\n' "$1" "$2" "$3" >>"$PIPELINE_CMAKE_SETTINGS"
}

# A build that runs the tests would fail with each bug that they expose.
runs_tests='POST_?BUILD\w*TEST|TESTS?_(AFTER|ON|DURING)_BUILD|AUTO_?RUN\w*TEST'
build() {
  build_with_googletest "$@" && status=0 || status=$?
  running=$(sed -nE "s/^(\w*($runs_tests)\w*):BOOL=(ON|YES|TRUE|1)\$/\1/Ip" _build/CMakeCache.txt 2>/dev/null || true)
  [ -n "$running" ] || return "$status"
  for option in $running; do
    echo "the build would run the tests, so its option $option is turned off" >>"$settings.warnings"
    set_variable "$option" OFF BOOL
    cmake "-D$option=OFF" _build
  done
  "$@"
}

build_with_googletest() {
  "$@" && return
  [ -d _build/_deps/googletest-src ] || [ -d _build/_deps/googletest-subbuild ] || return 1
  [ ! -f _build/_deps/googletest-src/CMakeLists.txt ] && [ -d /usr/src/googletest ] || return 1
  echo "GoogleTest cannot be downloaded, so the one in /usr/src/googletest is used" >>"$settings.warnings"
  set_variable FETCHCONTENT_SOURCE_DIR_GOOGLETEST /usr/src/googletest PATH
  rm -rf _build
  "$@"
}

has_no_tests() {
  ctest --test-dir _build -N | grep -q '^Total Tests: 0$'
}

options_for_tests() {
  sed -nE 's/^((\w+_)?(BUILD|UNIT)?TEST(S|ING)?):BOOL=(OFF|NO|FALSE|0)$/\1/Ip' _build/CMakeCache.txt |
    grep -viE '(^|_)(no|skip|disable|without|install|fuzz\w*|bench\w*|perf\w*|slow|long|cuda|gpu|integration|gtest|gmock)_' |
    grep -viE "$runs_tests" || true
}

build "$@"
if has_no_tests && [ -n "$(options_for_tests)" ]; then
  for option in $(options_for_tests); do
    echo "the project has no tests by default, so its option $option is turned on" >>"$settings.warnings"
    set_variable "$option" ON BOOL
  done
  rm -rf _build
  build "$@"
fi

if has_no_tests; then
  cp "$(dirname "$0")/register-tests.cmake" "$settings.tests"
  if cmake "-DCMAKE_PROJECT_INCLUDE=$settings.tests" _build && ! has_no_tests; then
    echo "the project registers no test with CTest, so its programs that are named as tests are run" >>"$settings.warnings"
    set_variable CMAKE_PROJECT_INCLUDE "\${CMAKE_CURRENT_LIST_DIR}/$(basename "$settings").tests" FILEPATH
  fi
fi

list_sources

fetched=fetched/$(basename "$settings" .cmake)
for source in _build/_deps/*-src; do
  [ -d "$source" ] || continue
  name=$(basename "$source" -src)
  rm -rf "${deps:?}/$fetched/$name" "$source/.git"
  mkdir -p "$deps/$fetched"
  cp -R "$source" "$deps/$fetched/$name"
  set_variable "FETCHCONTENT_SOURCE_DIR_$(printf %s "$name" | tr '[:lower:]' '[:upper:]')" "\${CMAKE_CURRENT_LIST_DIR}/$fetched/$name" PATH
done
cp "$settings.warnings" "$deps/warnings.txt"
mv "$PIPELINE_CMAKE_SETTINGS" "$settings"
