# Shared by the scripts in this folder. Each can also be run alone, from anywhere.
set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# The binary under test.
NEXUS=${NEXUS:-$ROOT/target/release/nexus}
# Where downloaded tools are kept between runs.
TOOLS=${NEXUS_CI_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/nexus-ci}
mkdir -p "$TOOLS"

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

# apt and micromamba each allow one install at a time, and scripts run side by side.
alone() { ( flock 9 && "$@" ) 9>"$TOOLS/install.lock"; }

# need_apt PACKAGE...: installs those Debian packages that are missing.
need_apt() {
  local missing=()
  for package; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  [ ${#missing[@]} = 0 ] && return
    alone as_root apt-get update -qq
    alone as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
}

# need_npm NAME SPEC...: installs npm packages under $TOOLS/NAME, unless exactly those are there.
need_npm() {
  local folder=$TOOLS/$1
  shift
  [ "$(cat "$folder/installed" 2>/dev/null)" = "$*" ] && return
  npm install --silent --no-audit --no-fund --prefix "$folder" "$@"
  echo "$*" >"$folder/installed"
}

# need_conda NAME SPEC...: the same for conda-forge.
need_conda() {
  local folder=$TOOLS/$1
  shift
  [ "$(cat "$folder/installed" 2>/dev/null)" = "$*" ] && return
    alone micromamba create -q -y -p "$folder" -c conda-forge "$@" >/dev/null
  echo "$*" >"$folder/installed"
}

# need_pip NAME SPEC...: the same for PyPI.
need_pip() {
  local folder=$TOOLS/$1
  shift
  [ "$(cat "$folder/installed" 2>/dev/null)" = "$*" ] && return
  rm -rf "$folder"
  python3 -m pip install --quiet --disable-pip-version-check --root-user-action=ignore --target "$folder" "$@"
  echo "$*" >"$folder/installed"
}
