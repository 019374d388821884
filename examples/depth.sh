#!/usr/bin/env bash
# Turns a picture into a depth map with Depth Anything V2 Small: near is white and far is black.
set -euo pipefail

if (($# < 2)); then
  echo "usage: $0 PICTURE DEPTH.png [flags of midframe run...]" >&2
  exit 2
fi
dev=$(dirname "${BASH_SOURCE[0]}")/../dev

model=$("$dev" export depth-anything-v2)
# The network was trained on sRGB with ImageNet's mean and deviation, and its depth has no fixed scale.
"$dev" run run "$model" --input "$1" --encoding srgb --mean 0.485,0.456,0.406 --deviation 0.229,0.224,0.225 \
  --picture "$2" --normalise "${@:3}"
if [[ $model == *-miniature.onnx ]]; then
  echo "$2 is NOT real depth: the weights did not download, so a miniature with random weights made it" >&2
fi
