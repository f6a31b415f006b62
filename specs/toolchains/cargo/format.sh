#!/bin/sh
# Usage: format.sh FILE
# Prints the file as `cargo fmt` would write it, by the edition of the nearest manifest that names one.
set -eu
folder=$1
edition=
while [ -z "$edition" ] && [ "$folder" != . ]; do
  folder=$(dirname "$folder")
  [ ! -f "$folder/Cargo.toml" ] || edition=$(sed -n 's/^edition *= *.\([0-9]\{4\}\).*/\1/p' "$folder/Cargo.toml" | head -n 1)
done
rustfmt --edition "${edition:-2015}" <"$1" || exit 1
