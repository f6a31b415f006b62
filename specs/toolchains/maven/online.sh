# shellcheck shell=sh
# Sourced by the scripts that have the network. Needs $deps and $scratch; gives `online`, which runs Maven.

if [ ! -f "${scratch:?}/settings.xml" ]; then
  echo '<settings/>' >"$scratch/settings.xml"
fi
if [ -f "$scratch/cacerts" ]; then
  MAVEN_OPTS="$MAVEN_OPTS -Djavax.net.ssl.trustStore=$scratch/cacerts"
fi
if [ -f "$scratch/ca.pem" ]; then
  export SSL_CERT_FILE="$scratch/ca.pem" CURL_CA_BUNDLE="$scratch/ca.pem"
fi

# Java does not read the proxy variables.
proxy=${https_proxy:-${HTTPS_PROXY:-}}
if [ -n "$proxy" ]; then
  address=${proxy#*://}
  address=${address##*@}
  address=${address%%/*}
  direct=$(printf '%s' "${no_proxy:-${NO_PROXY:-localhost}}" | tr ',' '|' | tr -d ' ')
  MAVEN_OPTS="$MAVEN_OPTS -Dhttps.proxyHost=${address%:*} -Dhttps.proxyPort=${address##*:} -Dhttp.nonProxyHosts=$direct"
  MAVEN_OPTS="$MAVEN_OPTS -Daether.connector.http.useSystemProperties=true"
fi
export MAVEN_OPTS

online() {
  "$@" --settings "$scratch/settings.xml" "-Dmaven.repo.local=${deps:?}/.m2/repository" -Dmaven.artifact.threads=16
}
