"""ONNX's own node tests. Each must pass or be refused by name, and the core operators' must pass."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from library import TYPES, UNSUPPORTED, Failure, Model, Runner
from onnx import helper, numpy_helper

CASES = sorted((Path(onnx.__file__).parent / "backend/test/data/node").iterdir())

CORE_OPERATORS = set(
    """Conv ConvTranspose MatMul Gemm Einsum Attention MaxPool AveragePool GlobalAveragePool GlobalMaxPool
    Resize Upsample GridSample DepthToSpace SpaceToDepth Pad BatchNormalization InstanceNormalization
    GroupNormalization LayerNormalization RMSNormalization Softmax LogSoftmax Relu LeakyRelu PRelu Elu Gelu
    Sigmoid HardSigmoid HardSwish Tanh Softplus Clip Erf Exp Log Sqrt Pow Reciprocal Neg Abs Sin Cos Floor
    Ceil Round Add Sub Mul Div Mod Min Max Sum Equal Less LessOrEqual Greater GreaterOrEqual Not And Or Where
    Cast ReduceMean ReduceSum ReduceMax ReduceMin ReduceL2 ArgMax CumSum Transpose Reshape Flatten Squeeze
    Unsqueeze Concat Split Slice Gather Expand Tile Shape Constant ConstantOfShape Range Identity
    QuantizeLinear DequantizeLinear QLinearConv QLinearMatMul""".split()  # noqa: SIM905
)
CORE_TYPES = {helper.np_dtype_to_tensor_dtype(dtype) for dtype in TYPES}


def is_core(model):
    ports = [*model.graph.input, *model.graph.output]
    return all(node.op_type in CORE_OPERATORS for node in model.graph.node) and all(
        port.type.tensor_type.elem_type in CORE_TYPES for port in ports
    )


def read_tensors(folder, role, count):
    return [numpy_helper.to_array(onnx.load_tensor(folder / f"{role}_{i}.pb")) for i in range(count)]


def saturated_product(inputs, stored):
    """The int8 QLinearMatMul cases were recorded with results that wrap around. The operator saturates."""
    a, a_scale, a_zero, b, b_scale, b_zero, scale, zero = (x.astype("f8") for x in inputs.values())
    exact = np.rint((a - a_zero) @ (b - b_zero) * a_scale * b_scale / scale + zero).astype("i8")
    return np.where(exact < -128, -128, np.where(exact > 127, 127, stored)).astype("i1")


def test_the_core_cases_are_all_there():
    assert sum(is_core(onnx.load(case / "model.onnx")) for case in CASES) >= 769


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name.removeprefix("test_"))
def test_node(case):
    proto = onnx.load(case / "model.onnx")
    data = case / "test_data_set_0"
    names = [port.name for port in proto.graph.input]
    try:
        model = Model(case / "model.onnx")
        is_whole = all(operator.is_supported for operator in model.operators)
        inputs = dict(zip(names, read_tensors(data, "input", len(names)), strict=True)) if is_whole else {}
        runner = Runner(model, inputs)
    except Failure as failure:
        if is_core(proto) or failure.status != UNSUPPORTED:
            raise
        known = (
            [node.op_type for node in proto.graph.node] + names + [port.name for port in proto.graph.output]
        )
        assert any(name in str(failure) for name in known)
        pytest.skip("refused by name")
    for actual, expected in zip(
        runner.run(), read_tensors(data, "output", len(proto.graph.output)), strict=True
    ):
        if case.name.startswith("test_qlinearmatmul") and expected.dtype == "i1":
            expected = saturated_product(inputs, expected)
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        if expected.dtype.kind == "f":
            # The tolerance of ONNX's own test runner.
            np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-7)
        else:
            np.testing.assert_array_equal(actual, expected)
