"""Writes a small model for each matrix kernel, with ONNX Runtime's results, and lists them as JSON."""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

FOLDER = Path(sys.argv[1])
RANDOM = np.random.default_rng(1)


def noise(*shape):
    """Exact in fp16, so that only the arithmetic differs."""
    return RANDOM.normal(size=shape).astype("f2").astype("f4")


def stored(name, array):
    array.tofile(FOLDER / f"matrix-{name}.bin")
    return {"url": f"/fixtures/matrix-{name}.bin", "type": array.dtype.name, "shape": array.shape}


def case(name, source, runs, constants):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 23]> {name} {source}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(v, k) for k, v in constants.items())
    onnx.save(model, FOLDER / f"matrix-{name}.onnx")
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return name, [
        {
            "model": f"/fixtures/matrix-{name}.onnx",
            "names": list(inputs),
            "inputs": [stored(f"{name}-{i}-{key}", array) for key, array in inputs.items()],
            "outputs": [stored(f"{name}-{i}-y", session.run(None, inputs)[0])],
        }
        for i, inputs in enumerate(runs)
    ]


CASES = [
    case(
        "conv",
        "(float[1, 24, h, w] x) => (float[1, 20, ?, ?] y) { y = Conv <strides = [2, 2]> (x, k, b) }",
        [{"x": noise(1, 24, 15, 17)}],
        {"k": noise(20, 24, 3, 3) / 16, "b": noise(20)},
    ),
    # Only at the second size has the last layer enough pixels for matrices, and so a new kernel.
    case(
        "sizes",
        "(float[1, 3, h, w] x) => (float[1, 12, ?, ?] y)"
        "{ t = Conv <strides = [2, 2]> (x, k) y = Conv <strides = [4, 4]> (t, l) }",
        [{"x": noise(1, 3, 15, 17)}, {"x": noise(1, 3, 47, 43)}],
        {"k": noise(20, 3, 3, 3) / 4, "l": noise(12, 20, 1, 1) / 4},
    ),
    case(
        "matmul",
        "(float[70, 52] a, float[52, 36] b) => (float[70, 36] y) { y = MatMul (a, b) }",
        [{"a": noise(70, 52), "b": noise(52, 36)}],
        {},
    ),
    case(
        "attention",
        "(float[1, 2, 37, 24] q, float[1, 2, 70, 24] k, float[1, 2, 70, 16] v) => (float[1, 2, 37, 16] y)"
        "{ y = Attention (q, k, v) }",
        [{"q": noise(1, 2, 37, 24), "k": noise(1, 2, 70, 24), "v": noise(1, 2, 70, 16)}],
        {},
    ),
    case(
        "int8",
        "(int8[1, 24, 9, 11] x) => (int32[1, 20, 9, 11] y)"
        "{ y = ConvInteger <pads = [1, 1, 1, 1]> (x, k, z) }",
        [{"x": RANDOM.integers(-128, 128, (1, 24, 9, 11), "i1")}],
        {"k": RANDOM.integers(-128, 128, (20, 24, 3, 3), "i1"), "z": np.array(5, "i1")},
    ),
]
print(json.dumps(dict(CASES)))
