#!/usr/bin/env bash
# run.sh BUILD SECONDS [KIND...] fuzzes each reader in turn; for 0 seconds, it only tries the seeds.
# The corpus and the findings stay in BUILD/fuzz.
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
build=$(realpath "$1")
seconds=$2
kinds=("${@:3}")
[[ ${#kinds[@]} -gt 0 ]] || kinds=(onnx vgf tza safetensors npy pfm radiance tiff jitter)

mkdir -p "$build/fuzz"
cd "$build/fuzz"
python -B "$here/seeds.py" seeds "$build/bin/vgf_seed" "${kinds[@]}"
for kind in "${kinds[@]}"; do
  mkdir -p "corpus/$kind"
  work=(-max_total_time="$seconds" "corpus/$kind" "seeds/$kind")
  # Given files in place of folders, libFuzzer runs each once and needs no coverage.
  [[ $seconds != 0 ]] || work=("seeds/$kind"/*)
  "$build/bin/fuzz_$kind" "${work[@]}" -artifact_prefix="$kind-" -timeout=60 \
    -entropic_scale_per_exec_time=1 -mutate_depth=3 -print_funcs=0 -print_final_stats=1
done
