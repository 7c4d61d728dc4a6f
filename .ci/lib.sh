# What .ci/run and .ci/long share. They need Go, micromamba and, as root, apt-get.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
export CI=true PATH=$PATH:/usr/sbin

tools=${PUNCTUAL_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/punctual}

step() { printf '\n== %s (at %d s)\n' "$1" "$SECONDS"; }

# program NAME VERSION prints the path of a program from conda-forge, which it installs once.
program() {
  local prefix=$tools/$1-$2
  if [ ! -x "$prefix/bin/$1" ]; then
    rm -rf "$prefix"
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$1=$2" >&2 || return
  fi
  echo "$prefix/bin/$1"
}

# debian PACKAGE... installs those that are missing.
debian() {
  if [ "$(dpkg-query --show --showformat '${db:Status-Status}\n' "$@" 2>/dev/null | grep -cx installed)" != $# ]; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
  fi
}

# install_servers installs the programs that the tests run, and sets the variables that name them.
install_servers() {
  debian nftables iproute2 haproxy
  NOMAD_BIN=$(program nomad 1.6.3)
  CONSUL_BIN=$(program consul 1.7.3)
  PROMETHEUS_BIN=$(program prometheus 2.34.0)
  export NOMAD_BIN CONSUL_BIN PROMETHEUS_BIN
}

# without_servers COMMAND... makes the tests that need those programs skip.
without_servers() { env -u CI -u NOMAD_BIN -u CONSUL_BIN -u PROMETHEUS_BIN "$@"; }

# race_test MODULE ARGUMENT... runs tests under the race detector, on one thread. In Go 1.26 the timers of a synctest
# bubble share one state in the detector, which crashes if two threads fire timers that are already due. It finds
# races from the order of events, so it does not need two threads.
race_test() { without_servers go test -C "$1" -vet=off -race -cpu 1 "${@:2}"; }
