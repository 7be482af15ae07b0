# shellcheck shell=bash
# Sourced by the scripts: installs what they need on first use, under target/ where it can.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
tools=$root/target/tools
export PATH=$tools/python/bin:$tools/conda/bin:$root/.ci/node_modules/.bin:$PATH
export PYTHONDONTWRITEBYTECODE=1
export AGENTTRACE=${AGENTTRACE:-$root/target/release/agenttrace}

need_binary() {
  [ -x "$AGENTTRACE" ] || cargo build --locked --release --manifest-path "$root/Cargo.toml"
}

need_python() {
  [ -d "$tools/python" ] || python3 -m venv "$tools/python"
  "$tools/python/bin/pip" install --quiet --disable-pip-version-check -r "$root/.ci/requirements.txt"
}

need_node() {
  [ -d "$root/.ci/node_modules" ] || npm install --prefix "$root/.ci" --silent --no-package-lock --ignore-scripts
}

# A command, and the Debian package that has it.
need_debian() {
  type -P "$1" >/dev/null && return
  local sudo=()
  [ "$(id -u)" = 0 ] || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$2" >/dev/null
}

# A file under the environment's folder, and the conda-forge package that has it.
need_conda() {
  [ -e "$tools/conda/$1" ] && return
  local action=install
  [ -d "$tools/conda" ] || action=create
  micromamba "$action" --quiet --yes --prefix "$tools/conda" --channel conda-forge "$2"
}
