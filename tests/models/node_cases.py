"""ONNX's own node tests, which its package holds as scripts that make them."""

import os
import pickle
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import numpy_helper

# Running the scripts takes 15 seconds, so their results are kept with the environment that pins them.
CACHE = Path(sys.prefix) / f"var/cache/midframe/onnx-{onnx.__version__}-node-cases.pickle"

# With ceil_mode, ONNX's reference counts a window's overhang past the padding as padding too, and shifts the
# windows by half of it. ONNX Runtime and PyTorch do neither.
MISCOMPUTED = {"averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"}


class Case(NamedTuple):
    """Inputs and outputs are arrays, apart from sequences and optional values."""

    name: str
    model: bytes
    inputs: dict[str, Any]
    outputs: list[Any]


def as_array(value: Any) -> Any:
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, np.generic) else value


def make() -> list[Case]:
    from onnx.backend.test.loader import load_node_model_tests

    with warnings.catch_warnings(action="ignore"):
        tests = load_node_model_tests()
    cases = []
    for test in sorted(tests, key=lambda test: test.name):
        ((inputs, outputs),) = test.data_sets
        named = {port.name: as_array(a) for port, a in zip(test.model.graph.input, inputs, strict=True)}
        name, model = test.name.removeprefix("test_"), test.model.SerializeToString()
        cases.append(Case(name, model, named, [as_array(a) for a in outputs]))
    return cases


def load() -> list[Case]:
    if not CACHE.exists():
        CACHE.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=CACHE.parent, delete=False) as file:
            pickle.dump([tuple(case) for case in make()], file)
        os.replace(file.name, CACHE)
    return [Case(*fields) for fields in pickle.loads(CACHE.read_bytes())]
