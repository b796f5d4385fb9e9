# shellcheck shell=bash
# Sourced by tools/run and tools/test: installs what they need, and names each package.

BUILD_PACKAGES=(g++ cmake ninja-build libcli11-dev nlohmann-json3-dev libboost-context-dev
                libbenchmark-dev libssl-dev)

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "isobit: no apt-get here; assuming that the equivalents of these are installed: $*" >&2
    return
  fi
  local missing=() package
  for package in "$@"; do
    dpkg-query -W -f '${Status}\n' "$package" 2>/dev/null | grep -q 'ok installed' ||
      missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  echo "isobit: installing ${missing[*]}" >&2
  as_root apt-get update -qq >&2
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# CMake finds the CUDA toolkit through nvcc, which its installer leaves off the PATH.
[ ! -d /usr/local/cuda/bin ] || PATH=$PATH:/usr/local/cuda/bin
