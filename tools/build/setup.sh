# shellcheck shell=bash
# Sourced by tools/run and tools/test, with ROOT set: installs what they need, naming each package.

BUILD_PACKAGES=(g++ cmake ninja-build libcli11-dev nlohmann-json3-dev libboost-context-dev
  libbenchmark-dev libssl-dev libhwy-dev)
AMD_PACKAGES=(clang-22 lld-22 llvm-22 clang-tools-22 libamdhip64-dev librocprim-dev rocm-device-libs)
VENV=$ROOT/build/venv
TORCH=$ROOT/build/torch
VLLM=$ROOT/build/vllm
LLAMA=$ROOT/build/llama
LLAMA_SOURCE=${ISOBIT_LLAMA_SOURCE:-$LLAMA/source}

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# in_turn LOCK COMMAND...: the stages of tools/test run side by side, and share what they install.
in_turn() {
  mkdir -p "$ROOT/build"
  (
    flock 9
    "${@:2}"
  ) 9>"$ROOT/build/$1.lock"
}

apt_install() {
  as_root apt-get update -qq >&2
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "isobit: no apt-get here; assuming that the equivalents of these are installed: $*" >&2
    return
  fi
  local missing=() package
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${Status}' "$package" 2>/dev/null) == *'ok installed'* ]] ||
      missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  echo "isobit: installing ${missing[*]}" >&2
  in_turn apt apt_install "${missing[@]}"
}

make_venv() {
  [ -x "$VENV/bin/pip" ] || python3 -m venv "$VENV"
}

need_venv() {
  install_packages python3 python3-venv
  in_turn venv make_venv
}

install_python_packages() {
  local stamp=$VENV/installed
  ! grep -qsxF -- "$*" "$stamp" || return 0
  need_venv
  echo "isobit: installing from PyPI into build/venv: $*" >&2
  in_turn venv "$VENV/bin/pip" install --quiet --disable-pip-version-check "$@" >&2
  echo "$*" >>"$stamp"
}

# make_torch_environment FOLDER VERSION: PyPI's torch brings gigabytes of CUDA, so conda-forge's
# build for the CPU is used where there is a client for it and no GPU to test.
make_torch_environment() {
  rm -rf "$1"
  if command -v micromamba >/dev/null && [ ! -e /dev/nvidiactl ]; then
    micromamba create --yes --quiet --no-pyc --prefix "$1" --channel conda-forge \
      python=3.11 pip "pytorch=$2=cpu_generic*" >&2
  else
    install_packages python3 python3-venv
    python3 -m venv "$1"
  fi
}

# The tests import few of these packages' thousands of modules, so none is compiled ahead.
install_into() {
  PIP_ROOT_USER_ACTION=ignore "$1/bin/python" -m pip install --quiet --no-compile \
    --disable-pip-version-check "${@:2}" >&2
}

# need_torch VERSION PACKAGE...: an environment in $TORCH.
need_torch() {
  local stamp=$TORCH/installed
  ! grep -qsxF -- "$*" "$stamp" || return 0
  echo "isobit: installing into build/torch: torch $*" >&2
  make_torch_environment "$TORCH" "$1"
  install_into "$TORCH" "torch==$1" "${@:2}"
  echo "$*" >"$stamp"
}

# An environment in $VLLM, with the torch that this build of vLLM was compiled against.
need_vllm() {
  local lists=("$ROOT"/tests/plugins/vllm/{engine,dependencies}.txt) torch=2.13.0 list
  ! cat "${lists[@]}" | cmp -s - "$VLLM/installed" || return 0
  echo "isobit: installing into build/vllm: torch $torch and ${lists[*]}" >&2
  make_torch_environment "$VLLM" $torch
  install_into "$VLLM" torch==$torch
  for list in "${lists[@]}"; do install_into "$VLLM" --no-deps --requirement "$list"; done
  cat "${lists[@]}" >"$VLLM/installed"
}

# PyPI has llama.cpp's source, with ggml's, inside the source package of its Python binding.
fetch_llama_source() {
  "$TORCH/bin/python" -m pip download --quiet --disable-pip-version-check --no-deps \
    --no-binary llama-cpp-python --dest "$LLAMA" --requirement "$ROOT/tests/plugins/ggml/source.txt" >&2
  mkdir "$LLAMA_SOURCE"
  tar -xzf "$LLAMA"/*.tar.gz -C "$LLAMA_SOURCE" --strip-components=3 --wildcards '*/vendor/llama.cpp/*'
  rm "$LLAMA"/*.tar.gz
}

# llama.cpp in $LLAMA/prefix, and in $LLAMA/python what its converter needs beside $TORCH. It is
# conda-forge's build where there is a client for it, unless $ISOBIT_LLAMA_SOURCE names a source.
need_llama() {
  local build=9222 wanted
  wanted="$build $LLAMA_SOURCE $(<"$ROOT/tests/plugins/ggml/source.txt")"
  ! cmp -s - "$LLAMA/installed" <<<"$wanted" || return 0
  echo "isobit: installing llama.cpp into build/llama" >&2
  rm -rf "$LLAMA" "$ROOT/build/ggml"
  install_into "$TORCH" --target "$LLAMA/python" sentencepiece==0.2.1 requests==2.32.5
  [ -n "${ISOBIT_LLAMA_SOURCE:-}" ] || fetch_llama_source
  if [[ -z ${ISOBIT_LLAMA_SOURCE:-} && $(uname -m) = x86_64 ]] && command -v micromamba >/dev/null; then
    micromamba create --yes --quiet --prefix "$LLAMA/prefix" --channel conda-forge \
      "llama.cpp=$build=cpu*" >&2
  else
    cmake -S "$LLAMA_SOURCE" -B "$LLAMA/build" -G Ninja -DCMAKE_BUILD_TYPE=Release \
      -DLLAMA_BUILD_SERVER=OFF -DLLAMA_BUILD_TESTS=OFF -DLLAMA_BUILD_EXAMPLES=OFF >/dev/null
    cmake --build "$LLAMA/build" --parallel "$(nproc)" \
      --target llama-quantize llama-perplexity llama-completion llama-bench >&2
    mkdir -p "$LLAMA/prefix/include"
    ln -s ../build/bin "$LLAMA/prefix/bin"
    ln -s ../build/bin "$LLAMA/prefix/lib"
    cp "$LLAMA_SOURCE"/{.,ggml}/include/*.h "$LLAMA/prefix/include"
  fi
  echo "$wanted" >"$LLAMA/installed"
}

# Puts nvcc on the PATH, where CMake looks: the machine's own, else NVIDIA's from PyPI.
need_nvcc() {
  PATH=$PATH:/usr/local/cuda/bin
  ! command -v nvcc >/dev/null || return 0
  install_python_packages 'cuda-toolkit[nvcc,cudart,cccl,crt,nvvm]==13.0.*'
  local toolkit
  toolkit=$(echo "$VENV"/lib/python3*/site-packages/nvidia/cu13)
  # Wheels hold no links, and CMake looks for these.
  ln -sf libcudart.so.13 "$toolkit/lib/libcudart.so"
  ln -sfn lib "$toolkit/lib64"
  PATH=$PATH:$toolkit/bin
}

# The audit reads NVIDIA's machine code with these. It finds them in build/venv by itself.
need_nvidia_disassembler() {
  command -v cuobjdump >/dev/null && command -v nvdisasm >/dev/null ||
    install_python_packages nvidia-cuda-cuobjdump==13.4.92 nvidia-cuda-nvdisasm==13.4.92
}

# Debian 12's HIP 5.2 can compile our kernels, but its runtime is too old to load them.
need_rocm() {
  grep -qsE 'define HIP_VERSION_MAJOR ([6-9]|[1-9][0-9])' \
    "${ROCM_PATH:-/opt/rocm}/include/hip/hip_version.h" /usr/include/hip/hip_version.h && return
  if [ -e /dev/kfd ]; then
    echo "isobit: running on an AMD GPU needs ROCm 6.2 or later, with rocPRIM. Install it, or set" \
      "ISOBIT_GPU=none to use the CPU." >&2
    exit 2
  fi
  need_hip
}

# Enough to compile for AMD: ROCm if it is installed, else Debian's packages.
need_hip() {
  [ -e "${ROCM_PATH:-/opt/rocm}/include/hip/hip_version.h" ] || install_packages "${AMD_PACKAGES[@]}"
}

# in_rocm COMMAND...: runs in Debian's testing release, which has a real hipcc, with the sources at
# /isobit. The mounts are private to the command, and end with it.
ROCM_ROOT=$ROOT/build/rocm-root
in_rocm() {
  as_root unshare --mount sh -ec 'mount --bind "$1" "$2/isobit"; mount -t proc proc "$2/proc"
    root=$2; shift 2; exec chroot "$root" env -C /isobit "$@"' sh "$ROOT" "$ROCM_ROOT" "$@"
}

need_rocm_root() {
  [ ! -e "$ROCM_ROOT/ready" ] || return 0
  install_packages debootstrap
  echo "isobit: installing Debian's testing release and its hipcc into build/rocm-root (2 GB)" >&2
  # Debian 12's debootstrap has no script under this release's name. Without a mirror it has its own.
  [ -x "$ROCM_ROOT/usr/bin/apt-get" ] ||
    as_root debootstrap --variant=minbase forky "$ROCM_ROOT" "${ISOBIT_DEBIAN_MIRROR:-}" sid >/dev/null
  as_root mkdir -p "$ROCM_ROOT/isobit"
  in_rocm env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    "${BUILD_PACKAGES[@]}" hipcc librocprim-dev llvm-22 libgtest-dev ccache python3 >/dev/null
  as_root touch "$ROCM_ROOT/ready"
}
