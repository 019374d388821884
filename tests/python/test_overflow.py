"""A run that fp16 spoils fails, and one that the model or its input spoils does not."""

import itertools

import midframe
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx_models import overflowing, parsed
from support import DEVICES

EYE = np.eye(4, dtype="f4")


def in_halves(model, device="cpu", **options):
    return midframe.load(model, device=device, precision="fp16", **options)


# The larger output is checked on the device.
@pytest.mark.parametrize("side", [4, 132])
@pytest.mark.parametrize("device", DEVICES)
def test_the_first_step_that_overflows_is_named(device, side):
    model = in_halves(overflowing(side), device)
    x = np.ones((1, 4, side, side), "f4")
    assert_allclose(model.run(x)["y"], 10 * x, rtol=2e-3)
    x[0, 2, -1, -1] = 7
    with pytest.raises(OverflowError, match=r"first in the step 'big'.* the output 'y'"):
        model.run(x)
    assert_allclose(model.run(x / 7)["y"], 10 * x / 7, rtol=2e-3)


@pytest.mark.parametrize("device", DEVICES)
def test_a_step_in_the_blocked_layout_is_named(device):
    names = ["x", "a", "b", "c", "d", "y"]
    gains = {"a": 1, "b": 1, "c": 1000, "d": 0.001, "y": 1}
    kernel = np.full((16, 16, 3, 3), 1 / 144, "f4")
    nodes = "".join(
        f" {to}0 = Conv<pads = [1, 1, 1, 1]>({source}, {to}_weights)  {to} = Relu({to}0)"
        for source, to in itertools.pairwise(names)
    )
    text = f"(float[1, 16, 24, 24] x) => (float[1, 16, 24, 24] y) {{ {nodes} }}"
    model = in_halves(
        parsed(text, {f"{name}_weights": kernel * gain for name, gain in gains.items()}), device
    )
    x = np.full((1, 16, 24, 24), 100, "f4")
    if device == "cpu":  # Its blocked tensors are fp32.
        assert_allclose(model.run(x)["y"][0, 0, 12, 12], 100, rtol=5e-3)
        return
    with pytest.raises(OverflowError, match="first in the step 'c"):
        model.run(x)


def test_what_an_epilogue_removes_is_no_overflow_and_what_it_adds_is():
    text = """(float[4, 4] x) => (float[4, 4] y) {
        low = MatMul(x, minus)  r = Relu(low)  a = Add(r, x)  half = MatMul(a, plus)  whole = MatMul(a, more)
        both = Add(whole, half)  y = MatMul(both, plus) }"""
    model = in_halves(parsed(text, {"minus": -10000 * EYE, "plus": 400 * EYE, "more": 401 * EYE}))
    with pytest.raises(OverflowError, match=r"first in the step '(whole|half|both)'"):
        model.run(np.full((4, 4), 100, "f4"))


def test_the_models_own_nan_and_infinities_pass_and_hide_no_later_overflow():
    text = "(float[1, 4] x) => (float[1, 4] y) { big = MatMul(x, up)  b = MatMul(big, down)  y = Log(b) }"
    model = in_halves(parsed(text, {"up": 1000 * EYE, "down": EYE / 1000}))
    for _ in range(2):
        assert np.isnan(model.run([[1.0, -1, 1, 1]])["y"][0, 1])
    for _ in range(2):
        assert model.run([[1.0, 0, 1, 1]])["y"][0, 1] == -np.inf
    assert np.isnan(model.run([[1.0, np.nan, 1, 1]])["y"][0, 1])
    with pytest.raises(OverflowError, match="'big'"):
        model.run([[1.0, 100, 1, 1]])


def test_an_output_of_halves_overflows_in_any_precision():
    text = "(float[1, 4] x) => (float16[1, 4] y) { a = MatMul(x, up)  y = Cast<to = 10>(a) }"
    assert in_halves(parsed(text, {"up": 1000 * EYE})).run([[100.0, 1, 1, 1]])["y"][0, 0] == np.inf


def test_an_overflow_into_the_state_fails_and_leaves_the_state():
    text = """(float[1, 4] x, float[1, 4] i) => (float[1, 4] y, float[1, 4] o)
        { y = Identity(i)  big = MatMul(x, up)  b = MatMul(big, down)  o = Add(b, i) }"""
    model = in_halves(parsed(text, {"up": 1024 * EYE, "down": EYE / 1024}), state={"o": "i"})
    model.run(np.ones((1, 4)))
    with pytest.raises(OverflowError, match="the output 'o'"):
        model.run(np.full((1, 4), 100.0))
    assert_array_equal(model.run(np.ones((1, 4)))["y"], np.ones((1, 4)))
