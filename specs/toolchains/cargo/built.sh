# shellcheck shell=sh
# The built dependencies that prepare.sh keeps among the downloads.

# Usage: built_folder TREE
# Build output may name the folder that it was made in, and needs the system's libraries.
built_folder() {
  system=$({ printf '%s\n' "$1" && cat /etc/os-release; } 2>/dev/null | cksum)
  printf '%s\n' "$CARGO_HOME/built/${system%% *}"
}

# Usage: start_from_built TREE
# Gives them to a tree that has no output yet. Cargo still decides which of them fit, and builds the rest.
start_from_built() {
  [ ! -e "$1/target" ] || return 0
  built=$(built_folder "$1")
  [ -d "$built" ] || return 0
  # Of two commands only one makes the folder, and neither sees half a copy.
  mkdir "$1/target" 2>/dev/null || return 0
  copy=$1/target/.copy
  { cp -R --preserve=timestamps,links "$built" "$copy" && mv -n "$copy"/* "$1/target"; } 2>/dev/null || true
  rm -rf "$copy"
}

# Usage: keep_built TREE TOOLS SCRATCH
keep_built() {
  perl "$2/foreign-output.pl" "$1" >"$3/foreign" && [ -s "$3/foreign" ] || return 0
  [ ! -f "$1/target/CACHEDIR.TAG" ] || printf 'CACHEDIR.TAG\0' >>"$3/foreign"
  built=$(built_folder "$1")
  rm -rf "$built.new" "$built.old"
  mkdir -p "$built.new"
  (cd "$1/target" && tar -cf "$3/foreign.tar" --format=posix --null -T "$3/foreign")
  tar -xof "$3/foreign.tar" -C "$built.new"
  # Another run may be copying the earlier ones.
  [ ! -d "$built" ] || mv "$built" "$built.old"
  mv "$built.new" "$built"
  rm -rf "$built.old"
}
