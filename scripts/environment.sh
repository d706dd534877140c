# Sourced by the other scripts. It enters the repository's root and a virtual environment, and
# makes that environment, with the system packages that the build needs, if they are missing.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Installs those of the given Debian packages that are missing. Other systems are left alone.
require_packages() {
  command -v apt-get > /dev/null || return 0
  local package missing=() sudo=()
  for package in "$@"; do
    dpkg -s "$package" &> /dev/null || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || sudo=(sudo)
  echo "Installing ${missing[*]}"
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" apt-get install -y -qq "${missing[@]}" > /dev/null
}

# Builds toporeg in place, and installs the given extras.
install_toporeg() {
  echo "Building toporeg; the first time takes a few minutes"
  pip install --quiet --no-compile --no-build-isolation --editable ".[$1]"
}

require_packages g++ ccache python3-dev python3-venv

venv=${TOPOREG_VENV:-${XDG_CACHE_HOME:-$HOME/.cache}/toporeg/venv}
[[ -x $venv/bin/pip ]] || python3 -m venv "$venv"
source "$venv/bin/activate"
echo "Using the environment $venv; if it lacks PyTorch, that is a download of several GB"
# Most of these packages' modules are never imported, so none is compiled ahead.
pip install --quiet --no-compile 'torch>=2.11' 'setuptools>=70.1' 'cmake>=3.25' ninja

# Lets every clone share the compiler cache.
export CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1
