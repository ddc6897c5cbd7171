# Sourced by the other scripts. Each function installs only what is missing, on
# Debian 12, Ubuntu 24.04 or later. All but system packages goes under build/.
# shellcheck shell=bash

set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$root/build
venv=$build/venv
llvm=22

say() { printf '==> %s\n' "$*" >&2; }
die() { printf 'error: %s\n' "$*" >&2; exit 1; }

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

apt_install() {
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends "$@" >/dev/null
}

# For releases that do not carry this LLVM themselves.
add_llvm_repository() {
  local release key=/etc/apt/keyrings/apt.llvm.org.asc
  release=$(. /etc/os-release && echo "$VERSION_CODENAME")
  say "Adding the LLVM project's apt repository for $release"
  apt_install ca-certificates curl
  as_root curl -fsSL --create-dirs -o $key https://apt.llvm.org/llvm-snapshot.gpg.key
  echo "deb [signed-by=$key] https://apt.llvm.org/$release/ llvm-toolchain-$release-$llvm main" |
    as_root tee /etc/apt/sources.list.d/llvm-$llvm.list >/dev/null
  as_root apt-get update -qq
}

need_system_packages() {
  command -v apt-get >/dev/null ||
    die "no apt-get here; install the equivalents of these and build with CMake: $*"
  local package missing=()
  for package; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
      missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  say "Installing ${missing[*]}"
  # A broken repository of someone else's is no reason to stop.
  as_root apt-get update -qq || true
  apt-cache show "libmlir-$llvm-dev" >/dev/null 2>&1 || add_llvm_repository
  apt_install "${missing[@]}"
}

# need_python_packages GROUP: a dependency group of pyproject.toml.
need_python_packages() {
  local stamp=$venv/.group-$1
  [ "$root/pyproject.toml" -nt "$stamp" ] || return 0
  say "Installing the Python packages for: $1"
  [ -x "$venv/bin/pip" ] || /usr/bin/python3 -m venv "$venv"
  "$venv/bin/pip" install -q 'pip>=25.1'
  "$venv/bin/pip" install -q --no-compile --group "$root/pyproject.toml:$1"
  touch "$stamp"
}

build_project() {
  need_system_packages ca-certificates cmake ninja-build python3 python3-venv \
    libboost-context-dev libzstd-dev zlib1g-dev "clang-$llvm" "lld-$llvm" \
    "llvm-$llvm-dev" "llvm-$llvm-tools" "libmlir-$llvm-dev" "mlir-$llvm-tools"
  need_python_packages assembler
  mkdir -p "$build/bin"
  ln -srf "$venv"/lib/python3*/site-packages/nvidia/cu13/bin/ptxas "$build/bin/ptxas"

  say "Building"
  [ -f "$build/build.ninja" ] || cmake -S "$root" -B "$build" -G Ninja --log-level=WARNING
  cmake --build "$build" --parallel "$(nproc)" >&2
}
