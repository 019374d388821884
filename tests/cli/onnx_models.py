"""Small ONNX models for the tests, and `midframe run` from Python."""

from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime
from onnx import helper, numpy_helper
from support import report


def save_model(nodes, inputs, outputs, constants=None, path="model.onnx"):
    """Inputs and outputs map a name to a type and a shape."""

    def described(tensors):
        return [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(kind)), shape)
            for name, (kind, shape) in tensors.items()
        ]

    weights = [numpy_helper.from_array(array, name) for name, array in (constants or {}).items()]
    graph = helper.make_graph(nodes, "test", described(inputs), described(outputs), weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10), path)
    return path


def identity(shape, kind="f4", source="x", targets=("y",)):
    nodes = [helper.make_node("Identity", [source], [target]) for target in targets]
    return save_model(nodes, {source: (kind, shape)}, dict.fromkeys(targets, (kind, shape)))


def run_model(model, *flags, device="cpu"):
    """Returns the outputs by name."""
    outputs = report("run", model, "--output-dir", "out", "--device", device, *flags)["outputs"]
    return {output["name"]: np.load(output["file"]) for output in outputs}


def input_flags(arrays):
    flags = []
    for number, (name, array) in enumerate(arrays.items()):
        np.save(Path(f"input{number}.npy"), array)
        flags += ["--input", f"{name}=input{number}.npy"]
    return flags


def relative_error(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    return np.linalg.norm(actual.astype("f8") - expected) / np.linalg.norm(expected.astype("f8"))


def parsed(text, constants=None):
    model = onnx.parser.parse_model('<ir_version: 10, opset_import: ["" : 21]> main ' + text)
    model.graph.initializer.extend(numpy_helper.from_array(a, name) for name, a in (constants or {}).items())
    return model.SerializeToString()


def recurrent_matting():
    """Declared as Robust Video Matting is: its states reuse the picture's names for other extents, may start
    with one element, and have sizes that follow from a ratio."""
    state = "float[batch, channels, height, width]"
    shapes = {
        "w1": (8, 3, 3, 3),
        "u1": (8, 16, 3, 3),
        "w2": (4, 8, 3, 3),
        "u2": (4, 8, 1, 1),
        "w3": (1, 4, 1, 1),
    }
    random = np.random.default_rng(0)
    weights = {name: random.normal(0, 0.3, shape).astype("f4") for name, shape in shapes.items()}
    text = f"""(float[batch, 3, height, width] src, {state} r1i, {state} r2i, float[1] downsample_ratio)
        => (float[batch, 1, h, w] pha, float[batch, 8, h1, w1] r1o, float[batch, 4, h2, w2] r2o) {{
        scales = Concat<axis = 0>(ones, downsample_ratio, downsample_ratio)
        small = Resize<mode = "linear">(src, "", scales)
        a = Conv<pads = [1, 1, 1, 1]>(small, w1)   sa = Shape(a)   h1 = Expand(r1i, sa)
        ah = Concat<axis = 1>(a, h1)   g1 = Conv<pads = [1, 1, 1, 1]>(ah, u1)   r1o = Tanh(g1)
        b = Conv<pads = [1, 1, 1, 1], strides = [2, 2]>(r1o, w2)   sb = Shape(b)   h2 = Expand(r2i, sb)
        bh = Concat<axis = 1>(b, h2)   g2 = Conv(bh, u2)   r2o = Tanh(g2)
        c = Conv(r2o, w3)   pha = Sigmoid(c) }}"""
    return parsed(text, weights | {"ones": np.ones(2, "f4")})


def matting_by_hand(frames, ratio=0.5, **start):
    """Every output of each frame, from ONNX Runtime."""
    session = onnxruntime.InferenceSession(recurrent_matting())
    state = dict.fromkeys(("r1i", "r2i"), np.zeros((1, 1, 1, 1), "f4")) | start
    results = []
    for frame in frames:
        pha, r1, r2 = session.run(None, {"src": frame, "downsample_ratio": np.float32([ratio]), **state})
        state = {"r1i": r1, "r2i": r2}
        results.append({"pha": pha, "r1o": r1, "r2o": r2})
    return results


def selection():
    """The rows of `x` whose `score` is not 0, as [1, n, 4], and their places, as [1, n]."""
    return parsed(
        """(float[1, 6, 4] x, float[6] score) => (float[1, n, 4] kept, int64[1, n] places)
        <int64[1] first = {0}>
        { places = NonZero(score)  flat = Squeeze(places, first)  kept = Gather<axis = 1>(x, flat) }"""
    )


def overflowing(side=4):
    """Three convolutions that multiply by 10, 1000 and 0.001. An input above 6.6 overflows fp16 in `big`."""
    eye = np.eye(4, dtype="f4")[..., None, None]
    text = f"""(float[1, 4, {side}, {side}] x) => (float[1, 4, {side}, {side}] y)
        {{ a = Conv(x, u)   r = Relu(a)   big = Conv(r, v)   s = Relu(big)   y = Conv(s, w) }}"""
    return parsed(text, {"u": 10 * eye, "v": 1000 * eye, "w": eye / 1000})
