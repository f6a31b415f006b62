#!/bin/sh
# Usage: list-commands.sh MAKE_ARGUMENT...
# Builds everything again, and leaves compile_commands.json. With --compile, it stands in for the compiler.
set -eu
quoted() {
  printf '"%s"' "$(printf '%s' "$1" | sed 's/[\\"]/\\&/g')"
}

if [ "${1:-}" = --compile ]; then
  shift
  arguments=$(for argument; do printf ',%s' "$(quoted "$argument")"; done)
  for argument; do
    case $argument in *.c | *.cc | *.cpp | *.cxx)
      printf '{"directory":%s,"file":%s,"arguments":[%s]}\n' "$(quoted "$PWD")" "$(quoted "$argument")" "${arguments#,}" >>"$COMMANDS"
      ;;
    esac
  done
  exec "$@"
fi

COMMANDS=$(mktemp)
export COMMANDS
sh "$(dirname "$0")/default-goal.sh" -B "CC=sh $0 --compile cc -w" "CXX=sh $0 --compile c++ -w" "$@"
# These objects have no sanitizers.
find . -name '*.o' -exec rm {} +
printf '[%s]\n' "$(paste -sd, "$COMMANDS")" >compile_commands.json
