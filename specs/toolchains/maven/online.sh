# shellcheck shell=sh
# Sourced by the scripts that have the network. Needs $deps and $scratch; gives `online`, which runs Maven.

# shellcheck source=specs/toolchains/bases/java/java.sh
. "$(dirname "$0")/java.sh"

if [ ! -f "${scratch:?}/settings.xml" ]; then
  echo '<settings/>' >"$scratch/settings.xml"
fi
MAVEN_OPTS=$MAVEN_OPTS$(network_options)
if [ -n "${https_proxy:-${HTTPS_PROXY:-}}" ]; then
  MAVEN_OPTS="$MAVEN_OPTS -Daether.connector.http.useSystemProperties=true"
fi
export MAVEN_OPTS

online() {
  "$@" --settings "$scratch/settings.xml" "-Dmaven.repo.local=${deps:?}/.m2/repository" -Dmaven.artifact.threads=16
}
