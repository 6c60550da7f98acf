# Installing and building, for ./dev.

build_packages=(
  g++ cmake ninja-build pkg-config libabsl-dev nlohmann-json3-dev libcli11-dev
  libtomlplusplus-dev libmuparser-dev
  libre2-dev libopenblas-dev libeigen3-dev zlib1g-dev rapidjson-dev)
test_packages=(
  libgtest-dev libgmock-dev libbenchmark-dev libopenmpi-dev openmpi-bin
  libboost-context-dev dataset-fashion-mnist python3)

die() {
  echo "dev: $*" >&2
  exit 2
}

has_gpu() { nvidia-smi -L >/dev/null 2>&1; }

# Elsewhere than on Debian and Ubuntu, CMake will name what it cannot find.
install_packages() {
  command -v apt-get >/dev/null || return 0
  local package missing=() sudo=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}"
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
}

# install_from_conda FOLDER PACKAGE...
install_from_conda() {
  [[ -d build/$1/conda-meta ]] && return 0
  command -v micromamba >/dev/null || die "this needs micromamba, to fetch ${*:2}"
  micromamba create -q -y -p "$PWD/build/$1" -c conda-forge "${@:2}"
}

configure() {
  local output
  install_packages "${build_packages[@]}"
  [[ $1 == release ]] || install_packages "${test_packages[@]}"
  output=$(cmake --preset "$1" 2>&1) || die "$output"
  grep '^Headroom:' <<<"$output" || true
}

# build PRESET [TARGET...]
build() {
  configure "$1"
  ninja -C "build/$1" -j "$(nproc)" "${@:2}"
}
