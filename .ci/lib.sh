# Shared by the scripts in this folder. Each can also be run alone, from anywhere.
set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
TARGET=$(uname -m)-unknown-linux-gnu
# The binary under test, which .ci/build makes.
NEXUS=${NEXUS:-$ROOT/target/$TARGET/release/nexus}
# Where downloaded tools are kept between runs.
TOOLS=${NEXUS_CI_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/nexus-ci}
mkdir -p "$TOOLS"

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

# alone LOCK COMMAND...: scripts run side by side, and may want the same tool or the same installer.
alone() {
  local lock=$TOOLS/$1.lock
  shift
  (
    flock 9
    "$@"
  ) 9>"$lock"
}

has_apt() { [ "$(dpkg-query -W -f '${db:Status-Status}\n' "$@" 2>&1 | sort -u)" = installed ]; }

install_apt() {
  if has_apt "$@"; then return; fi
  if [ -z "$(find "$TOOLS" -maxdepth 1 -name apt-updated -mmin -30)" ]; then
    as_root apt-get update -qq
    touch "$TOOLS/apt-updated"
  fi
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends --no-upgrade "$@" >/dev/null
}

# need_apt PACKAGE...: installs those Debian packages that are missing.
need_apt() { has_apt "$@" || alone apt install_apt "$@"; }

# install_once INSTALLER NAME SPEC...: fills $TOOLS/NAME, unless exactly those packages are there.
install_once() {
  local installer=$1 folder=$TOOLS/$2
  shift 2
  if [ "$(cat "$folder/installed" 2>/dev/null)" = "$*" ]; then return; fi
  rm -rf "$folder"
  "$installer" "$folder" "$@"
  echo "$*" >"$folder/installed"
}

with_npm() { npm install --loglevel=error --no-audit --no-fund --prefix "$@" >/dev/null; }
with_pip() { python3 -m pip install --quiet --disable-pip-version-check --root-user-action=ignore --target "$@"; }
with_conda() { alone micromamba micromamba create -q -y -c conda-forge -p "$@" >/dev/null; }

# Each takes NAME SPEC..., for npm, PyPI and conda-forge.
need_npm() { alone "$1" install_once with_npm "$@"; }
need_pip() { alone "$1" install_once with_pip "$@"; }
need_conda() { alone "$1" install_once with_conda "$@"; }

# The tools that several scripts share.
need_maturin() { need_pip maturin maturin==1.17.3; }
need_windows_std() { need_conda windows "rust-std-x86_64-pc-windows-msvc=$(rustc --version | cut -d' ' -f2)"; }
need_uv() { need_pip uv uv==0.14.0; }
need_node_24() { need_conda node-24 nodejs=24; }

# A script calls this once it has its tools. .ci/run has every such script come this far while Rust compiles.
tools_are_ready() { if [ -n "${NEXUS_CI_TOOLS_ONLY:-}" ]; then exit 0; fi; }
