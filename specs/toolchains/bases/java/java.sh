# shellcheck shell=sh
# Sourced by the scripts that have the network. Needs $deps and $scratch.

if [ -f "${scratch:?}/ca.pem" ]; then
  export SSL_CERT_FILE="$scratch/ca.pem" CURL_CA_BUNDLE="$scratch/ca.pem"
fi

# Prints the JVM's options for the user's certificates and proxy. Java does not read the proxy variables.
network_options() {
  if [ -f "$scratch/cacerts" ]; then
    printf ' %s' "-Djavax.net.ssl.trustStore=$scratch/cacerts"
  fi
  proxy=${https_proxy:-${HTTPS_PROXY:-}}
  if [ -n "$proxy" ]; then
    address=${proxy#*://}
    address=${address##*@}
    address=${address%%/*}
    direct=$(printf '%s' "${no_proxy:-${NO_PROXY:-localhost}}" | tr ',' '|' | tr -d ' ')
    printf ' %s' "-Dhttps.proxyHost=${address%:*}" "-Dhttps.proxyPort=${address##*:}" "-Dhttp.nonProxyHosts=$direct"
  fi
}

compile() {
  javac -nowarn -Xlint:-options -proc:none -source 8 -target 8 "$@"
}

# Usage: install_agent NAME CLASS. Builds the Java agent in the folder NAME as $deps/NAME.jar.
install_agent() {
  mkdir "$scratch/$1"
  compile -d "$scratch/$1" "$(dirname "$0")/$1"/*.java
  echo "Premain-Class: $2" >"$scratch/manifest"
  # Another run may be reading the jar, so it is replaced in one step.
  jar cfm "${deps:?}/$1.part" "$scratch/manifest" -C "$scratch/$1" .
  mv "$deps/$1.part" "$deps/$1.jar"
}

# Builds the hider, and the resident runner for the model in .pipeline/model.
install_runner() {
  install_agent hider pipeline.hider.Hider
  mkdir -p .pipeline/runner
  compile -d .pipeline/runner "$(dirname "$0")"/runner/*.java
  java -cp .pipeline/runner pipeline.runner.Frameworks "$deps" "$(dirname "$0")/adapters"
}
