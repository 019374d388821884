#!/usr/bin/env bash
# Cross-compiles the CPU's kernel tests for AArch64 and runs them under qemu. Arguments go to GoogleTest.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$root/build/neon
# shellcheck source=tools/environment.sh
source "$root/tools/environment.sh"
# shellcheck source=tools/cross/sysroot.sh
source "$root/tools/cross/sysroot.sh"

build_googletest() {
  fetch_from_debian googletest
  install_with_cmake googletest -DBUILD_GMOCK=OFF -DCMAKE_CXX_FLAGS_RELEASE=-O0
}

if ! command -v qemu-aarch64 >/dev/null; then
  echo "the tests for AArch64 need qemu-aarch64; on Debian, install qemu-user" >&2
  exit 2
fi
enter_environment
provide_sysroot linux-aarch64
once build_googletest
cmake -S "$root/tests/neon" -B "$build" -G Ninja --log-level=WARNING --toolchain "$sysroot/toolchain.cmake" \
  -DCMAKE_BUILD_TYPE=Release
cmake --build "$build"
QEMU_LD_PREFIX=$tools/aarch64-conda-linux-gnu/sysroot qemu-aarch64 "$build/kernel_tests" "$@"
