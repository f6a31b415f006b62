# shellcheck shell=sh
# Chooses the members of a workspace that are left out.

# Prints the name and the folder of each.
members() {
  cargo tree --workspace --depth 0 --prefix none | sed -nE 's|^([^ ]+) v[^/]*\((/.*)\)$|\1 \2|p'
}

# Usage: members_outside FOLDER
# Those that are neither in the folder, nor the package that holds it.
members_outside() {
  holder=$(cd "$1" && cargo locate-project --message-format plain)
  members | while read -r name folder; do
    case $folder/ in
      "$PWD/$1"/* | "${holder%Cargo.toml}") ;;
      *) echo "$name" ;;
    esac
  done
}

# Usage: broken_members SCRATCH OUTSIDE [OPTION...]
# Prints those that do not build alone, and leaves a warning for each. Fails if none is left.
broken_members() {
  log=$1/member.log outside=$2 is_any_left=false
  shift 2
  # A member need not have the features that are asked for.
  [ "${1-}" != --features ] || shift 2
  for name in $(members | cut -d ' ' -f 1 | grep -vxF "$outside"); do
    if cargo test --package "$name" --tests --no-run "$@" >"$log" 2>&1; then
      is_any_left=true
    else
      echo "$name"
      echo "the member $name does not build, and is set aside: $(grep -m 1 '^error' "$log")" >>"$CARGO_HOME/warnings.txt"
    fi
  done
  $is_any_left
}

# Usage: as_vars [OPTION...]
as_vars() {
  printf '{"features": [], "options": [%s]}\n' "$(printf '%s\n' "$@" | sed 's/[\\"]/\\&/g; s/.*/"&"/' | paste -s -d ,)"
}
