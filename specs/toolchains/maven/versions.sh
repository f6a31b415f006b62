# shellcheck shell=sh
# Sourced with `deps` set. A version is written GROUP:ARTIFACT:VERSION.

list_versions() {
  (cd "${deps:?}/.m2/repository" && find . -name '*.jar') |
    sed -E 's,^\./(.*)/([^/]+)/([^/]+)/[^/]+$,\1:\2:\3,; s,/,.,g' | LC_ALL=C sort -u
}

folder_of() {
  printf '%s/.m2/repository/%s/%s' "$deps" "$(printf %s "$1" | tr . /)" "$2"
}

# Usage: forget_other_versions FILE
# Maven chooses within a range from the list that it has downloaded, so that list keeps only the versions in FILE.
forget_other_versions() {
  list_versions | grep -vxFf "$1" | while IFS=: read -r group artifact version; do
    folder=$(folder_of "$group" "$artifact")
    rm -rf "${folder:?}/$version"
  done
  cut -d: -f1,2 "$1" | uniq | while IFS=: read -r group artifact; do
    for list in "$(folder_of "$group" "$artifact")"/maven-metadata-*.xml; do
      [ -f "$list" ] || continue
      {
        echo '<metadata><versioning><versions>'
        awk -F: -v name="$group:$artifact" '$1 ":" $2 == name { print "<version>" $3 "</version>" }' "$1"
        echo '</versions></versioning></metadata>'
      } >"$list"
    done
  done
}
