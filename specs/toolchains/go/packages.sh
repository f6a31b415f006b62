# shellcheck shell=sh
# The packages that are built and tested are in PIPELINE_PACKAGES, with a folder or a pattern on each line.

# Usage: with_packages COMMAND...
with_packages() {
  printf '%s\n' "$PIPELINE_PACKAGES" | tr '\n' '\0' | xargs -0 "$@"
}

# Usage: buildable SCRATCH WARNINGS [BUILD_FLAG...]
# Prints the folders of the packages that build with their tests, and adds a warning for each of the others.
buildable() {
  log=$1/package.log warnings=$2
  shift 2
  with_packages go list "$@" -e -f '{{.Dir}}' | while IFS= read -r folder; do
    package=.${folder#"$PWD"}
    if go test "$@" -vet=off -exec=true "$package" >"$log" 2>&1 && builds "$package" "$@" >"$log" 2>&1; then
      printf '%s\n' "$package"
    else
      echo "the package $package does not build, and is set aside: $(grep -v -m 1 -E '^(#|go: downloading)' "$log")" >>"$warnings"
    fi
  done
}

# Usage: builds PACKAGE [BUILD_FLAG...]
# A package may have nothing but tests.
builds() {
  one=$1
  shift
  [ -z "$(go list "$@" -f '{{if or .GoFiles .CgoFiles}}code{{end}}' "$one")" ] || go build "$@" -o /dev/null "$one"
}
