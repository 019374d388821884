"""ONNX's own node tests, which its package holds as scripts that make them."""

import hashlib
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

# Running the scripts is slow, so their results are kept with the environment that pins them.
EDITION = hashlib.sha256(onnx.__version__.encode() + Path(__file__).read_bytes()).hexdigest()[:12]
CACHE = Path(sys.prefix) / f"var/cache/midframe/node-cases-{EDITION}.pickle"

# With ceil_mode, ONNX's reference counts a window's overhang past the padding as padding too, and shifts the
# windows by half of it. ONNX Runtime and PyTorch do neither.
MISCOMPUTED = {"averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"}


class Case(NamedTuple):
    """Inputs and outputs are arrays, apart from sequences and optional values."""

    name: str
    model: bytes
    inputs: dict[str, Any]
    outputs: list[Any]
    rtol: float
    atol: float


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
        results = [as_array(a) for a in outputs]
        rtol, atol = test.rtol, test.atol
        # These results were themselves summed in fp16, and are up to 9.4e-4 from the exact ones.
        if name.startswith("attention") and results[0].dtype == np.float16:
            rtol = 2e-3
        # These ask for log(1 + 3e-8), which is 0 in fp32, in ONNX Runtime too. They get the usual tolerance.
        if name.startswith("logsoftmax_small_log_probability"):
            atol = 1e-7
        cases.append(Case(name, model, named, results, rtol, atol))
    return cases


def load() -> list[Case]:
    if not CACHE.exists():
        CACHE.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=CACHE.parent, delete=False) as file:
            pickle.dump([tuple(case) for case in make()], file)
        os.replace(file.name, CACHE)
    return [Case(*fields) for fields in pickle.loads(CACHE.read_bytes())]
