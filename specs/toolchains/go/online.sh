# shellcheck shell=sh
# Usage: go_online SCRATCH
# Lets `go` download, through the user's mirror if they have one. Their other settings stay out.
go_online() {
  if [ -f "$1/ca.pem" ]; then
    export SSL_CERT_FILE="$1/ca.pem"
  fi
  export GOENV="$1/online.env" GOCACHE="$1/cache" GOPATH="$1/path"
  grep -sE '^GO((NO)?PROXY|(NO)?SUMDB|PRIVATE|INSECURE)=' "$1/go.env" >"$GOENV" || true
}
