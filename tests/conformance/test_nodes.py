"""ONNX's own node tests. Those in passing_nodes.txt must pass, and all others must be refused by name."""

from pathlib import Path

import node_cases
import numpy as np
import onnx
import pytest
from graphs import IS_FULL_RUN, oracle
from library import DEVICE, TYPES, UNSUPPORTED, Failure, Model, Runner
from onnx import helper

CASES = {case.name: case for case in node_cases.load()}
PASSING = Path(__file__).with_name("passing_nodes.txt").read_text().split()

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


def names_in(graph):
    """Of its inputs, outputs and operators, those in branches too."""
    yield from (port.name for port in [*graph.input, *graph.output])
    for node in graph.node:
        yield node.op_type
        for attribute in node.attribute:
            yield from names_in(attribute.g)


def one_for_each_list_of_kernels():
    """Lowering knows no device, and a GPU compiles a pipeline for nearly every step. The CPU's kernels tell
    the cases apart, since asking the GPU for its own would compile them. WebGPU has Vulkan's kernels and a
    slower compiler, so it gets every third."""
    chosen = {}
    for name in PASSING:
        case = CASES[name]
        chosen.setdefault(tuple(Runner(Model(case.model), case.inputs, on="cpu").kernels()), name)
    return list(chosen.values())[:: 3 if DEVICE == "webgpu" else 1]


def test_the_core_cases_all_pass():
    core = {name for name, case in CASES.items() if is_core(onnx.load_from_string(case.model))}
    assert len(core) >= 769
    assert core <= set(PASSING)


@pytest.mark.skipif(DEVICE != "cpu", reason="lowering knows no device")
def test_the_other_cases_are_refused_by_name():
    for name in sorted(CASES.keys() - PASSING):
        case = CASES[name]
        try:
            model = Model(case.model)
            Runner(model, case.inputs if all(use.is_supported for use in model.operators) else {})
        except Failure as failure:
            known = names_in(onnx.load_from_string(case.model).graph)
            assert failure.status == UNSUPPORTED, f"{name}: {failure}"
            assert any(word in str(failure) for word in known), f"{name}: {failure}"
        else:
            pytest.fail(f"{name} is no longer refused: add it to passing_nodes.txt")


@pytest.mark.parametrize(
    "name", PASSING if DEVICE == "cpu" or IS_FULL_RUN else one_for_each_list_of_kernels()
)
def test_node(name):
    case = CASES[name]
    outputs = case.outputs
    if name in node_cases.MISCOMPUTED:
        outputs = oracle(onnx.load_from_string(case.model), case.inputs)
    for actual, expected in zip(Runner(Model(case.model), case.inputs).run(), outputs, strict=True):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(actual, expected, rtol=case.rtol, atol=case.atol)
        else:
            np.testing.assert_array_equal(actual, expected)
