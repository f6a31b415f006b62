# shellcheck shell=sh
# Sourced with `scratch` set. Gives npm the user's settings and certificates.
[ ! -f "${scratch:?}/npmrc" ] || export npm_config_userconfig="$scratch/npmrc"
[ ! -f "$scratch/ca.pem" ] || export NODE_EXTRA_CA_CERTS="$scratch/ca.pem" npm_config_cafile="$scratch/ca.pem"
export npm_config_audit=false npm_config_fund=false
