#!/bin/sh
# Usage: fetch-jars.sh FOLDER SCRATCH GROUP:ARTIFACT:VERSION...
# Downloads some artifacts, with all that they need to run, into FOLDER/lib.
set -eu
deps=$1
scratch=$2
shift 2
# shellcheck source-path=SCRIPTDIR
. "$(dirname "$0")/online.sh"

{
  echo '<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>a</artifactId><version>1</version><dependencies>'
  printf '%s\n' "$@" |
    sed -E 's|(.*):(.*):(.*)|<dependency><groupId>\1</groupId><artifactId>\2</artifactId><version>\3</version></dependency>|'
  echo '</dependencies></project>'
} >pom.xml
online mvn -B -q org.apache.maven.plugins:maven-dependency-plugin:2.8:copy-dependencies -DincludeScope=runtime "-DoutputDirectory=$deps/lib"
