"""Times a denoiser network under PyTorch and cuDNN at its best: fp16, channels last, as a CUDA graph.

usage: torch_peer.py WEIGHTS.tza WIDTH HEIGHT [--compile]
Only the network is timed, with no exposure or image stages, which favours the peer.
"""

import json
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import torch
from torch.nn import functional

sys.path.append(str(Path(__file__).resolve().parent.parent / "tools/export"))
from tza import read_tza

Tensor = Any


def load_weights(path: Path) -> dict[str, Tensor]:
    tensors = {name: torch.tensor(array).half().cuda() for name, array in read_tza(path).items()}
    return {
        k: v.contiguous(memory_format=torch.channels_last) if v.dim() == 4 else v for k, v in tensors.items()
    }


def unet(weights: dict[str, Tensor], image: Tensor) -> Tensor:
    def layers(x: Tensor, stem: str) -> Tensor:
        for name in (stem + suffix for suffix in ("", "a", "b", "c")):
            if name + ".weight" in weights:
                x = functional.relu(
                    functional.conv2d(x, weights[name + ".weight"], weights[name + ".bias"], padding=1)
                )
        return x

    skips = [image]
    x = layers(image, "enc_conv0")
    for level in range(1, 5):
        x = functional.max_pool2d(layers(x, f"enc_conv{level}"), 2)
        skips.append(x)
    x = layers(x, "enc_conv5")
    for level in range(4, 0, -1):
        x = layers(
            torch.cat([functional.interpolate(x, scale_factor=2), skips[level - 1]], 1), f"dec_conv{level}"
        )
    return layers(x, "dec_conv0")


def main() -> None:
    weights = load_weights(Path(sys.argv[1]))
    width, height = (-(-int(side) // 16) * 16 for side in sys.argv[2:4])
    image = (
        torch.rand(1, 9, height, width, device="cuda").half().contiguous(memory_format=torch.channels_last)
    )
    torch.backends.cudnn.benchmark = True
    network = torch.compile(unet) if "--compile" in sys.argv else unet
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad():
        expected = network(weights, image).clone()
        with torch.cuda.graph(graph):
            output = network(weights, image)

    def replay() -> float:
        start = time.perf_counter()
        graph.replay()
        torch.cuda.synchronize()
        return time.perf_counter() - start

    warm_up = 0.0
    while warm_up < 1:
        warm_up += replay()
    output.fill_(float("nan"))
    median = statistics.median(replay() for _ in range(200))
    if not torch.allclose(output, expected, atol=1e-2):
        sys.exit("the timed graph gave another result")
    print(json.dumps({"version": torch.__version__, "median_ms": median * 1e3}))


if __name__ == "__main__":
    main()
