"""Small ONNX models for the tests, and `midframe run` from Python."""

from pathlib import Path

import numpy as np
import onnx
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
