# shellcheck shell=sh
# Usage: cargo_fetch SCRATCH
# Downloads the dependencies of the package in the working folder, through the user's mirror if they have one.
cargo_fetch() {
  if [ -f "$1/ca.pem" ]; then
    export CARGO_HTTP_CAINFO="$1/ca.pem"
  fi

  # Offline builds must name the same mirror to find the downloads. The user's other settings, and tokens, stay out.
  if [ -f "$1/config.toml" ]; then
    awk '/^ *\[/ { wanted = /^ *\[(source|registries)[].]/ } wanted && !/token/' "$1/config.toml" >"$CARGO_HOME/config.toml"
  fi
  CARGO_NET_OFFLINE=false cargo fetch
}
