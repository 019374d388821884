"""The layers of Neural Super Sampling as int8 ONNX, in the form that ONNX Runtime runs fastest.

The six heads are one convolution, the tensors at both ends are channels last, and weights are seeded.
"""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


def nss_model(height: int, width: int) -> onnx.ModelProto:
    random = np.random.default_rng(0)
    nodes: list[onnx.NodeProto] = []
    constants: dict[str, Any] = {
        "one": np.float32(1),
        "zero": np.uint8(0),
        "doubling": np.array([1, 1, 2, 2], "f4"),
    }
    channels = {"input": 12}

    def add(operation: str, inputs: list[str], count: int = 0, **attributes: Any) -> str:
        name = f"value{len(nodes)}"
        nodes.append(helper.make_node(operation, inputs, [name], **attributes))
        channels[name] = count or channels[inputs[0]]
        return name

    def conv(x: str, count: int, stride: int = 1) -> str:
        weights = random.integers(-63, 64, (count, channels[x], 3, 3), np.int8)
        # These scales keep the activations' size from layer to layer.
        scales = (random.uniform(1.2, 1.6, count) / np.linalg.norm(weights[0].astype("f4"))).astype("f4")
        tensors = [weights, scales, np.zeros(count, np.int8), random.integers(-999, 999, count, np.int32)]
        names = [f"constant{len(constants) + i}" for i in range(len(tensors))]
        constants.update(zip(names, tensors, strict=True))
        inputs = [x, "one", "zero", *names[:3], "one", "zero", names[3]]
        pads = [1, 1, 1, 1] if stride == 1 else [1, 1, 0, 0]
        return add("QLinearConv", inputs, count, strides=[stride] * 2, pads=pads)

    def up(x: str) -> str:
        return add(
            "Resize", [x, "", "doubling"], coordinate_transformation_mode="asymmetric", nearest_mode="floor"
        )

    def join(a: str, b: str) -> str:
        return add("Concat", [a, b], channels[a] + channels[b], axis=1)

    half = conv(conv(add("Transpose", ["input"], perm=[0, 3, 1, 2]), 32, 2), 32)
    quarter = conv(conv(half, 32, 2), 32)
    x = conv(conv(conv(quarter, 64, 2), 64), 32)
    x = conv(join(conv(up(x), 16), quarter), 16)
    x = conv(conv(join(conv(up(x), 16), half), 16), 16)
    x = add("Transpose", [conv(up(x), 24)], perm=[0, 2, 3, 1])
    constants |= {"step": np.float32(0.15), "middle": np.uint8(40), "unit": np.float32(1 / 255)}
    x = add("QLinearSigmoid", [x, "step", "middle", "unit", "zero"], domain="com.microsoft")

    graph = helper.make_graph(
        nodes,
        "nss",
        [helper.make_tensor_value_info("input", TensorProto.UINT8, [1, height, width, 12])],
        [helper.make_tensor_value_info(x, TensorProto.UINT8, [1, height, width, 24])],
        [numpy_helper.from_array(np.asarray(tensor), name) for name, tensor in constants.items()],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8)
