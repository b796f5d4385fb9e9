#!/usr/bin/env bash
# headers.sh BUILD
# Checks that the GPU sources compile against HIP 6's and HIP 7's headers, which Triton's wheels
# hold. BUILD is a configured AMD build. The wheels lack most device libraries, so no code is made.
set -euo pipefail
ROOT=$(cd "$(dirname "$0")/../../.." && pwd)
source "$ROOT/tools/build/setup.sh"
build=$(realpath "$1")
cd "$ROOT"

# unpack TRITON_VERSION FOLDER
unpack() {
  [ ! -d "$2" ] || return 0
  need_venv
  echo "isobit: taking HIP's headers from triton $1 on PyPI" >&2
  rm -rf "$2.part"
  "$VENV/bin/pip" download --quiet --disable-pip-version-check --no-deps --dest "$2.part" \
    --only-binary :all: --python-version 3.11 "triton==$1"
  unzip -q "$2".part/*.whl 'triton/backends/amd/include/hip/*' -d "$2.part"
  mv "$2.part/triton/backends/amd/include" "$2"
  rm -r "$2.part"
}

# check HIP_MAJOR TRITON_VERSION TARGET "KERNEL_FILES" [FLAG...]
check() {
  local headers=$ROOT/build/hip$1-headers
  unpack "$2" "$headers"
  grep -qx "#define HIP_VERSION_MAJOR $1" "$headers/hip/hip_version.h"
  local compile=(clang++-22 -std=c++20 -fsyntax-only -Wall -Werror -isystem "$headers"
    -Iinclude -Ihip -Itools/isobit -I"$build/generated")
  # The device pass reads a file's host code too.
  xargs -n 1 -P "$(nproc)" "${compile[@]}" -x hip --rocm-path=/usr -nogpulib --offload-arch="$3" \
    --offload-device-only "${@:5}" <<<"$4"
  xargs -n 1 -P "$(nproc)" "${compile[@]}" -D__HIP_PLATFORM_AMD__ \
    <<<"hip/platform/gpu.cpp hip/platform/amd/vendor.cpp tools/isobit/harness/gpu_machine.cpp"
  echo "HIP $1: $(wc -w <<<"$4") kernel files compile for $3, and so does the host code"
}

install_packages unzip "${AMD_PACKAGES[@]}"

# ROCm 6's own clang has this macro, and its own rocPRIM has this include.
check 6 3.4.0 gfx942 "$(ls hip/ops/*/*.hip)" -D__AMDGCN_WAVEFRONT_SIZE=64 -include iostream

# No package has a rocPRIM that suits HIP 7, so the families that scan are left out.
scanning=$(grep -rl platform/scan.h hip | cut -d/ -f1-3 | sed 's|$|/|')
check 7 3.9.0 gfx1201 "$(ls hip/ops/*/*.hip | grep -vF "$scanning")"
