#!/bin/sh
# Usage: runner.sh [OPTION...] CLASS ARGUMENT...
# Starts a class of the resident runner. The compiler's packages are opened so that it can keep a release's classes
# loaded, and for processors and plugins such as Lombok and Error Prone. Java 8 ignores those options.
set -eu
for package in api code comp file jvm main model parser platform processing tree util; do
  set -- "--add-opens=jdk.compiler/com.sun.tools.javac.$package=ALL-UNNAMED" "$@"
done
exec java -XX:+IgnoreUnrecognizedVMOptions -XX:TieredStopAtLevel=1 -Xss16m -XX:-UsePerfData -cp .pipeline/runner "$@"
