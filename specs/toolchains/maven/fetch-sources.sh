#!/bin/sh
# Usage: fetch-sources.sh DEPS SCRATCH GROUP:ARTIFACT:VERSION[=FOLDER]...
# Lays out a project from its published pom, `sources` and `test-sources`. An artifact that ends in `:pom` has only a
# pom; modules of it that were not fetched are taken out of its list.
set -eu
deps=$1
scratch=$2
shift 2
# shellcheck source-path=SCRIPTDIR
. "$(dirname "$0")/online.sh"

download() {
  (cd "$scratch" && online mvn -B -q org.apache.maven.plugins:maven-dependency-plugin:2.8:get -Dtransitive=false "-Dartifact=$1")
}

# unpack JAR FOLDER SET: sources go to src/SET/java, and everything else to src/SET/resources.
unpack() {
  rm -rf "$scratch/jar"
  mkdir -p "$scratch/jar"
  (cd "$scratch/jar" && jar xf "$1")
  rm -rf "$scratch/jar/META-INF/MANIFEST.MF" "$scratch/jar/META-INF/maven"
  # The build generates these again, and fails if they exist.
  find "$scratch/jar" -name jmh_generated -prune -exec rm -r {} +
  (cd "$scratch/jar" && find . -type f) | while IFS= read -r file; do
    case $file in
      *.java) target=$2/src/$3/java/$file ;;
      ./META-INF/LICENSE* | ./META-INF/NOTICE*) target=$2/${file##*/} ;;
      *) target=$2/src/$3/resources/$file ;;
    esac
    mkdir -p "${target%/*}"
    mv "$scratch/jar/$file" "$target"
  done
}

for given in "$@"; do
  case $given in *=*) folder=${given#*=} ;; *) folder=. ;; esac
  IFS=: read -r group artifact version packaging <<END
${given%%=*}
END
  stem=$deps/.m2/repository/$(echo "$group" | tr . /)/$artifact/$version/$artifact-$version
  mkdir -p "$folder"
  download "$group:$artifact:$version:pom"
  cp "$stem.pom" "$folder/pom.xml"
  if [ "$packaging" != pom ]; then
    download "$group:$artifact:$version:jar:sources"
    download "$group:$artifact:$version:jar:test-sources"
    unpack "$stem-sources.jar" "$folder" main
    unpack "$stem-test-sources.jar" "$folder" test
  fi
done

sed -n 's|.*<module>\(.*\)</module>.*|\1|p' pom.xml | while IFS= read -r module; do
  if [ ! -d "$module" ]; then
    sed "s|<module>$module</module>||" pom.xml >"$scratch/pom.xml"
    cp "$scratch/pom.xml" pom.xml
  fi
done
