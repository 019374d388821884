"""Writes a denoiser's U-Net as fp32 ONNX, with the operators that PyTorch would export for it."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from tza import Array, read_tza


def unet_model(weights: dict[str, Array]) -> onnx.ModelProto:
    """Its height and width are free, and must be multiples of 16."""
    nodes: list[onnx.NodeProto] = []

    def add(operation: str, inputs: list[str], output: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(operation, inputs, [output], output, **attributes))
        return output

    def layers(x: str, stem: str) -> str:
        for name in (stem + suffix for suffix in ("", "a", "b", "c")):
            if f"{name}.weight" in weights:
                x = add("Conv", [x, f"{name}.weight", f"{name}.bias"], f"{name}.sum", pads=[1] * 4)
                x = add("Relu", [x], "output" if name in ("dec_conv0", "dec_conv1c") else name)
        return x

    skips = ["input"]
    x = layers("input", "enc_conv0")
    for level in range(1, 5):
        x = add(
            "MaxPool", [layers(x, f"enc_conv{level}")], f"pool{level}", kernel_shape=[2, 2], strides=[2, 2]
        )
        skips.append(x)
    x = layers(x, "enc_conv5")
    nearest = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    for level in range(4, 0, -1):
        x = add("Resize", [x, "", "doubling"], f"up{level}", **nearest)
        x = layers(add("Concat", [x, skips[level - 1]], f"join{level}", axis=1), f"dec_conv{level}")
    layers(x, "dec_conv0")

    def ends(name: str, channels: int) -> list[onnx.ValueInfoProto]:
        return [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, channels, "height", "width"])]

    constants = weights | {"doubling": np.array([1, 1, 2, 2])}
    graph = helper.make_graph(
        nodes,
        "unet",
        ends("input", weights[nodes[0].input[1]].shape[1]),
        ends("output", weights[nodes[-2].input[1]].shape[0]),
        [numpy_helper.from_array(tensor.astype(np.float32), name) for name, tensor in constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev export unet", description=__doc__)
    parser.add_argument("weights", type=Path, metavar="WEIGHTS.tza")
    parser.add_argument("output", type=Path, metavar="OUT.onnx")
    options = parser.parse_args()
    onnx.save(unet_model(read_tza(options.weights)), options.output)


if __name__ == "__main__":
    main()
