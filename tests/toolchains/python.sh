# shellcheck shell=bash
# shellcheck disable=SC2154 # tests/rig.sh sets $rig.

# The toolchain needs only Python and pip. pytest is for the type checker.
install_python() {
  if ! python3 -c 'import ensurepip' 2>/dev/null; then
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends python3-venv python3-pip
  fi
  [ -x "$rig/pytest/bin/pip" ] || python3 -m venv "$rig/pytest"
  "$rig/pytest/bin/pip" install --quiet --disable-pip-version-check mypy==2.5.0 pytest==9.2.0 ruff==0.17.8
}

lint_python() {
  local bin=$rig/pytest/bin scripts=specs/toolchains/pytest
  local check=("$bin/ruff" check --no-cache --select 'E,F,B,I,UP,ANN' --line-length 120 --quiet)
  local types=("$bin/mypy" --strict --cache-dir "$rig/pytest/mypy")
  "$bin/ruff" format --no-cache --line-length 120 --check --quiet "$scripts" specs/toolchains/generic examples/{pantry,postage}
  "${check[@]}" --target-version py38 "$scripts" specs/toolchains/generic
  "${check[@]}" --config 'src = ["examples/pantry/src"]' examples/pantry
  "${check[@]}" examples/postage
  # The launcher has pytest's own name, so it is checked apart.
  "${types[@]}" "$scripts"/*.py "$scripts"/runtime/*.py examples/pantry/{src,tests} examples/postage/postage/repo/postage.py
  "${types[@]}" "$scripts/launcher/pytest.py" specs/toolchains/generic/probe.py
}
