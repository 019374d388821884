"""Small ONNX models, shared data, and ONNX Runtime as the oracle."""

import os
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from library import DEVICE, Failure, Model, Runner
from onnx import numpy_helper

ROOT = Path(__file__).resolve().parents[2]
IS_FULL_RUN = bool(os.environ.get("MIDFRAME_TEST_FULL"))
# A software GPU compiles each model's pipelines for long, and these cases differ only in their lowering.
on_cpu_or_in_full = pytest.mark.skipif(
    DEVICE != "cpu" and not IS_FULL_RUN, reason="only in ./dev test --full"
)


def shared(name):
    path = Path(os.environ.get("MIDFRAME_TEST_DATA", ROOT.parent / "shared/data")) / name
    if not path.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{path} is absent")
    return path


def parse(source, opset=18, **weights):
    """A model from ONNX's textual syntax, without the header."""
    imports = f'"": {opset}, "com.microsoft": 1, "local": 1'
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]> {source}")
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(a), name) for name, a in weights.items()
    )
    return model


def noise(*shape, dtype="f4"):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def oracle(model, inputs, optimised=False):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = 1
    # Without this, its 8-bit sums saturate on processors that lack VNNI. It needs the optimiser.
    options.add_session_config_entry("session.x64quantprecision", "1")
    if not optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    source = model if isinstance(model, Path) else model.SerializeToString()
    arrays = {name: np.asarray(value) for name, value in inputs.items()}
    return onnxruntime.InferenceSession(source, options).run(None, arrays)


def relative_error(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    expected = expected.astype("f8")
    return np.linalg.norm(actual - expected) / max(np.linalg.norm(expected), 1e-30)


def expect_match(model, inputs, tolerance=1e-5, **options):
    runner = Runner(Model(model), inputs, **options)
    for actual, expected in zip(runner.run(), oracle(model, inputs), strict=True):
        assert relative_error(actual, expected) <= tolerance
    return runner


def expect_refusal(status, words, work):
    with pytest.raises(Failure) as caught:
        work()
    assert words in str(caught.value)
    assert caught.value.status == status
