#!/bin/sh
# Usage: coverage.sh JARS SCRATCH PATHS TEST...
# Runs the tests under JaCoCo, and reports on the modules of the source files in PATHS, which has one on a line.
set -eu
jars=$1 scratch=$2 paths=$3
shift 3

(cd "$scratch" && jar xf "$jars"/org.jacoco.agent-*.jar jacocoagent.jar)
# A project may set Surefire's argLine itself, so every JVM gets the agent.
classes=$(printf '%s\n' "$paths" | sed -E 's|.*/||; s|\.java$||; s|.*|*&*|' | paste -sd: -)
JAVA_TOOL_OPTIONS="${JAVA_TOOL_OPTIONS:-} \"-javaagent:$scratch/jacocoagent.jar=destfile=$scratch/jacoco.exec,includes=$classes\"" "$@"

printf '%s\n' "$paths" | sed -E 's#(^|/)src/(main/)?java/.*#\1target/classes#' | sort -u | sed 's/^/--classfiles\n/' |
  tr '\n' '\0' | xargs -0 java -cp "$jars/*" org.jacoco.cli.internal.Main report "$scratch/jacoco.exec" --xml "$scratch/coverage"
