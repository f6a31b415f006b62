#!/bin/sh
# Usage: install.sh FOLDER [AGENT...]
# Installs some of the shipped agents, or all five, into FOLDER/bin, with their own Node, Python and git.
set -eu
folder=${1:?name the folder to install into}
shift
[ $# -gt 0 ] || set -- codex claude-code opencode openhands mini-swe-agent
downloads=$(mktemp -d)
trap 'rm -rf "$downloads"' EXIT
export MAMBA_ROOT_PREFIX="$downloads" npm_config_cache="$downloads/npm" UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1
if [ -n "${SSL_CERT_FILE:-}" ]; then
  export MAMBA_SSL_VERIFY="$SSL_CERT_FILE" NODE_EXTRA_CA_CERTS="$SSL_CERT_FILE"
fi
micromamba create --yes --quiet --prefix "$folder" --channel conda-forge python=3.12 nodejs git ripgrep uv
export PATH="$folder/bin:$PATH" UV_TOOL_DIR="$folder/tools" UV_TOOL_BIN_DIR="$folder/bin" UV_PYTHON="$folder/bin/python"

for agent; do
  case $agent in
    codex) npm install --global @openai/codex@0.177.3 ;;
    claude-code) npm install --global --allow-scripts=@anthropic-ai/claude-code @anthropic-ai/claude-code@2.1.358 ;;
    opencode) npm install --global --allow-scripts=opencode-ai opencode-ai@1.19.5 ;;
    openhands) uv tool install --quiet openhands==1.16.0 ;;
    mini-swe-agent) uv tool install --quiet mini-swe-agent==2.4.6 ;;
    *) echo "install.sh: unknown agent $agent" >&2 && exit 2 ;;
  esac
done
