"""What ONNX Runtime's quantiser writes, in each of its forms, against ONNX Runtime."""

import re
import sys
from unittest import mock

import numpy as np
import onnx
import pytest
from graphs import IS_FULL_RUN, expect_match, noise, on_cpu_or_in_full, oracle, parse, relative_error, shared
from library import DEVICE, Model, Runner

# The quantiser imports SymPy for a step that is not used here.
sys.modules.setdefault("sympy", mock.MagicMock())
from onnxruntime import quantization  # noqa: E402
from onnxruntime.quantization import QuantFormat, QuantType  # noqa: E402

INPUTS = {"x": noise(2, 3, 12, 16)}


def float_network(opset):
    source = """net (float[2, 3, 12, 16] x) => (float[2, 10] scores, float[2, 48, 8] tokens) {
        a = Conv <pads = [1, 1, 1, 1]> (x, wa, ba)
        b = Relu (a)
        c = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (b)
        d = Conv <pads = [1, 1, 1, 1], group = 8> (c, wd)
        e = Clip (d, zero, six)
        f = Add (e, c)
        gate = Sigmoid (f)
        g = Mul (f, gate)
        h = LeakyRelu <alpha = 0.1> (g)
        i = Concat <axis = 1> (h, c)
        j = AveragePool <kernel_shape = [2, 2]> (i)
        k = GlobalAveragePool (j)
        l = Flatten (k)
        scores = Gemm <transB = 1> (l, wl, bl)
        m = Reshape (i, rows)
        n = Transpose <perm = [0, 2, 1]> (m)
        o = MatMul (n, wo)
        p = Transpose <perm = [0, 2, 1]> (o)
        q = MatMul (o, p)
        r = Softmax <axis = -1> (q)
        tokens = MatMul (r, o)
    }"""
    return parse(
        source, opset, wa=noise(8, 3, 3, 3) / 5, ba=noise(8), wd=noise(8, 1, 3, 3) / 3, wl=noise(10, 16),
        bl=noise(10), wo=noise(16, 8) / 16, zero=np.float32(0), six=np.float32(6), rows=[2, 16, 48],
    )  # fmt: skip


class Calibration(quantization.CalibrationDataReader):
    def __init__(self):
        self.left = [INPUTS]

    def get_next(self):
        return self.left.pop() if self.left else None


def expect_same_steps(path, optimised=False):
    """A sum that lies on a tie may round either way, so a few elements may be off; most must be equal."""
    runner = Runner(Model(path), INPUTS)
    for actual, expected in zip(runner.run(), oracle(path, INPUTS, optimised), strict=True):
        assert relative_error(actual, expected) < 5e-3
        assert np.isclose(actual, expected, rtol=1e-4, atol=1e-4).mean() > 0.9
    return sum(re.search("int8|_dot|quantized", kernel) is not None for kernel in runner.kernels())


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("activations", [QuantType.QUInt8, QuantType.QInt8], ids=str)
@pytest.mark.parametrize("form", [QuantFormat.QDQ, QuantFormat.QOperator], ids=str)
def test_static_quantisation_takes_the_integer_kernels(form, activations, per_channel, tmp_path):
    if (
        DEVICE != "cpu"
        and not IS_FULL_RUN
        and (form, activations, per_channel) != (QuantFormat.QDQ, QuantType.QUInt8, True)
    ):
        pytest.skip("only in ./dev test --full")
    path = tmp_path / "model.onnx"
    quantization.quantize_static(
        float_network(13), path, Calibration(), form, per_channel=per_channel, activation_type=activations
    )
    mixes_signs = (form, activations) == (QuantFormat.QOperator, QuantType.QUInt8)
    assert expect_same_steps(path, optimised=mixes_signs) == 4


@pytest.mark.parametrize(
    "options",
    [
        {"extra_options": {"ActivationSymmetric": True, "QuantizeBias": False, "AddQDQPairToWeight": True}},
        {"extra_options": {"UseQDQContribOps": True, "DedicatedQDQPair": True}},
        {"activation_type": QuantType.QUInt8, "weight_type": QuantType.QUInt8},
        {"activation_type": QuantType.QUInt16},
        {"activation_type": QuantType.QInt16, "weight_type": QuantType.QInt16},
        {"weight_type": QuantType.QInt4, "per_channel": True},
    ],
    ids=["float-weights", "contrib", "unsigned", "uint16", "int16", "int4"],
)
@on_cpu_or_in_full
def test_other_kinds_of_pairs(options, tmp_path):
    path = tmp_path / "model.onnx"
    quantization.quantize_static(float_network(21), path, Calibration(), **options)
    # A float bias is rounded to the sums' scale, which moves some results by a step: about 1% of their size.
    expect_match(path, INPUTS, 5e-3 if options.get("extra_options", {}).get("QuantizeBias", True) else 2e-2)


@on_cpu_or_in_full
def test_dynamic_quantisation(tmp_path):
    path = tmp_path / "model.onnx"
    quantization.quantize_dynamic(
        float_network(13), path, weight_type=QuantType.QUInt8, extra_options={"MatMulConstBOnly": False}
    )
    assert {"ConvInteger", "MatMulInteger"} <= {node.op_type for node in onnx.load(path).graph.node}
    assert expect_same_steps(path) == 4


@on_cpu_or_in_full
def test_a_trained_network_gives_the_same_numbers():
    folder = shared("onnx/shufflenet_v2_int8")
    inputs = {"input": onnx.numpy_helper.to_array(onnx.load_tensor(folder / "upstream_input_0.pb"))}
    (actual,) = Runner(Model(folder / "model.onnx"), inputs).run()
    (expected,) = oracle(folder / "model.onnx", inputs, optimised=True)
    assert relative_error(actual, expected) <= 1e-4


def test_integer_products_are_exact_beyond_what_fp32_holds():
    model = parse("net (uint8[3, 1001] a, uint8[1001, 5] b) => (int32[3, 5] y) { y = MatMulInteger (a, b) }")
    random = np.random.default_rng(1)
    a, b = (random.integers(200, 256, shape, "u1") for shape in [(3, 1001), (1001, 5)])
    for precision in ("fp32", "fp16"):
        (product,) = Runner(Model(model), {"a": a, "b": b}, precision).run()
        np.testing.assert_array_equal(product, a.astype("i8") @ b)
