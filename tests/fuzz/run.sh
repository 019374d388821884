#!/usr/bin/env bash
# Fuzzes the model readers: ./dev exec tests/fuzz/run.sh [SECONDS_EACH [KIND...]]. Findings go to build/fuzz.
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
build=$here/../../build/fuzz
seconds=${1:-600}
kinds=("${@:2}")
[[ ${#kinds[@]} -gt 0 ]] || kinds=(onnx vgf tza safetensors)

CXXFLAGS='' LDFLAGS='' cmake -S "$here" -B "$build" -G Ninja -DCMAKE_CXX_COMPILER=clang++-22 \
  -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DCMAKE_PREFIX_PATH="$CONDA_PREFIX" -DCMAKE_BUILD_RPATH="$CONDA_PREFIX/lib"
cmake --build "$build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}"
cd "$build"
python -B "$here/seeds.py" corpus
mkdir -p corpus/vgf
for version in 3 4; do ./vgf_seed $version >corpus/vgf/seed-$version; done
for kind in "${kinds[@]}"; do
  # Within the stated limits, a model may ask for a few gigabytes of constants, and the time to compute them.
  "./fuzz_$kind" "corpus/$kind" -max_total_time="$seconds" -rss_limit_mb=8192 -timeout=120 -print_final_stats=1
done
