# shellcheck shell=bash

# Without its dependencies, so that it runs on the machine's JDK, as Maven does.
install_gradle() {
  local prefix=${rig:?}/gradle-9.3.1
  [ -x "$prefix/bin/gradle" ] ||
    micromamba create --yes --quiet --no-deps --prefix "$prefix" --channel conda-forge gradle=9.3.1
  export PATH=$prefix/bin:$PATH
}

lint_gradle() {
  local own=specs/toolchains/gradle tools=${rig:?}/codenarc-3.5.0
  if [ ! -f "$tools/done" ]; then
    mvn -B -q -f tests/groovy-lint/pom.xml "-Dmaven.repo.local=$tools/repository" "-DoutputDirectory=$tools" \
      dependency:copy-dependencies
    touch "$tools/done"
  fi
  javac --release 8 -Xlint:all,-options -Werror -proc:none -d "$tools/classes" "$own"/home/*.java
  checkstyle -c tests/java-lint/checkstyle.xml "$own"
  java -XX:TieredStopAtLevel=1 -cp "$tools/*" org.codenarc.CodeNarc -report=console -failOnError=true \
    "-includes=$own/*.gradle,examples/timetable/**.gradle" '-excludes=target/**' \
    -rulesetfiles=rulesets/basic.xml,rulesets/braces.xml,rulesets/imports.xml,rulesets/unused.xml \
    -maxPriority1Violations=0 -maxPriority2Violations=0 -maxPriority3Violations=0
}
