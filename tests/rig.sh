# shellcheck shell=bash
# The set-up behind tests/run.

export PIPELINE_TEST_IMAGE=pipeline-test-maven:2 PIPELINE_TEST_C_IMAGE=pipeline-test-c:1
rig=$PWD/target/rig

. tests/toolchains/go.sh
. tests/toolchains/gradle.sh
. tests/toolchains/node.sh
. tests/toolchains/python.sh

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Each argument is PROGRAM:PACKAGE or /PATH:PACKAGE.
install_missing() {
  local missing=() pair
  for pair; do
    PATH=$PATH:/usr/sbin command -v "${pair%%:*}" >/dev/null || [[ $pair == /* && -e ${pair%%:*} ]] || missing+=("${pair#*:}")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  if ! command -v apt-get >/dev/null; then
    echo "tests/run: install these, by their Debian names: ${missing[*]}" >&2
    exit 3
  fi
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

install_tools() {
  local more=()
  python3 -c 'import ensurepip' 2>/dev/null || more+=(ensurepip:python3-venv)
  docker info >/dev/null 2>&1 || more+=(dockerd:docker.io)
  install_missing git:git patch:patch cc:gcc javac:default-jdk-headless mvn:maven bwrap:bubblewrap \
    shellcheck:shellcheck checkstyle:checkstyle docker-registry:docker-registry mmdebstrap:mmdebstrap \
    chromedriver:chromium-driver perlcritic:libperl-critic-perl make:make cmake:cmake c++:g++ \
    /usr/include/gtest:libgtest-dev /usr/include/catch2:catch2 \
    clang-19:clang-19 clang-tidy-19:clang-tidy-19 "${more[@]}"
  if ! cargo clippy --version >/dev/null 2>&1 || ! cargo fmt --version >/dev/null 2>&1; then
    rustup component add clippy rustfmt
  fi
  [ -x "$rig/python/bin/pip" ] || python3 -m venv "$rig/python"
  "$rig/python/bin/pip" install --quiet --disable-pip-version-check --requirement tests/requirements.txt
}

stop_engine() {
  local pid
  pid=$(cat "$engine/pid" 2>/dev/null) || return 0
  as_root kill "$pid"
  while [ -d "/proc/$pid" ]; do sleep 0.2; done
  as_root umount "$engine/exec/netns/default" 2>/dev/null || true
  as_root rm -rf "$engine"
}

start_engine() {
  if docker info >/dev/null 2>&1; then
    DOCKER_HOST=${DOCKER_HOST:-$(docker context inspect --format '{{.Endpoints.docker.Host}}')}
    export DOCKER_HOST
    return
  fi
  # A socket's path must be short.
  engine=$(mktemp -d /tmp/pipeline-rig.XXXXXX)
  chmod 755 "$engine"
  export DOCKER_HOST=unix://$engine/docker.sock
  trap stop_engine EXIT
  tests/engine "$engine" >"$engine/log" 2>&1 &
  for _ in $(seq 120); do
    docker info >/dev/null 2>&1 && return
    sleep 0.5
  done
  echo "tests/run: the Docker engine did not start:" >&2
  cat "$engine/log" >&2
  exit 3
}

# Usage: build_image NAME PACKAGES. It is built from Debian's packages, so that no image registry is needed.
build_image() {
  docker image inspect "$1" >/dev/null 2>&1 && return
  local archive=$rig/${1/:/-}.tar sources=()
  if [ ! -f "$archive" ]; then
    mkdir -p "$rig"
    if grep -qs bookworm /etc/apt/sources.list.d/debian.sources; then
      sources=(/etc/apt/sources.list.d/debian.sources)
    fi
    as_root mmdebstrap --quiet --variant=apt --format=tar "--include=$2,ca-certificates" bookworm - "${sources[@]}" \
      >"$archive.part"
    mv "$archive.part" "$archive"
  fi
  docker import "$archive" "$1" >/dev/null
}

# For the slow checks: Harbor, SWE-bench's own harness, and verifiers, which wants another release of Harbor.
install_peers() {
  export PIPELINE_TEST_PEERS=$rig/peers PIPELINE_TEST_VERIFIERS=$rig/verifiers
  if [ ! -e "$rig/peers/docker/cli-plugins/docker-compose" ]; then
    micromamba create --yes --quiet --prefix "$rig/peers" --channel conda-forge python=3.12 pip docker-compose
    "$rig/peers/bin/pip" install --quiet --disable-pip-version-check 'harbor==0.26.*' swebench==5.0.2
    mkdir -p "$rig/peers/docker/cli-plugins"
    ln -s "$rig/peers/bin/docker-compose" "$rig/peers/docker/cli-plugins/"
  fi
  if [ ! -e "$rig/verifiers/bin/harbor" ]; then
    "$rig/peers/bin/python" -m venv "$rig/verifiers"
    "$rig/verifiers/bin/pip" install --quiet --disable-pip-version-check 'verifiers[harbor]==0.4.0'
  fi
}

# For the slow checks: Apptainer, and the test image as its kind of file.
install_apptainer() {
  export PIPELINE_TEST_APPTAINER=$rig/apptainer
  [ ! -f "$rig/apptainer/test.sif" ] || return 0
  [ -x "$rig/apptainer/bin/apptainer" ] || micromamba create --yes --quiet --prefix "$rig/apptainer" --channel conda-forge apptainer
  PATH=$rig/apptainer/bin:$PATH apptainer --silent build --disable-cache --mksquashfs-args '-comp lz4' \
    "$rig/apptainer/test.sif" "docker-daemon:$PIPELINE_TEST_IMAGE"
}

# For the slow checks: the real agent programs in an image, and a real, small model.
install_agents_and_model() {
  export PIPELINE_TEST_AGENTS_IMAGE=pipeline-test-agents:1 PIPELINE_TEST_LLAMA=$rig/llama
  docker image inspect "$PIPELINE_TEST_AGENTS_IMAGE" >/dev/null 2>&1 ||
    examples/agents/build.sh "$PIPELINE_TEST_IMAGE" "$PIPELINE_TEST_AGENTS_IMAGE"
  if [ ! -f "$rig/llama/model.gguf" ]; then
    micromamba create --yes --quiet --prefix "$rig/llama" --channel conda-forge 'llama.cpp=*=cpu*'
    "$rig/python/bin/python" tests/small_model.py "$rig/llama/model.part"
    mv "$rig/llama/model.part" "$rig/llama/model.gguf"
  fi
}
