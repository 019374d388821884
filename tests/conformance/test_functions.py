"""Elementwise functions over the whole range of fp32, against NumPy in double precision."""

import numpy as np
import pytest
from graphs import expect_match, noise, parse
from library import run

SIZES = np.concatenate(
    [np.geomspace(1e-30, 3e38, 3000), np.linspace(0, 3, 3001), np.linspace(3, 90, 500), [np.inf, np.nan]]
    + [1 + sign * np.geomspace(6e-8, 0.1, 200) for sign in (1, -1)]
)
X = np.float32([*SIZES, *-SIZES])
FUNCTIONS = {
    "Acos": np.arccos, "Acosh": np.arccosh, "Asin": np.arcsin, "Asinh": np.arcsinh, "Atan": np.arctan,
    "Atanh": np.arctanh, "Cosh": np.cosh, "Expm1": np.expm1, "Log1p": np.log1p, "Sinh": np.sinh,
}  # fmt: skip


@pytest.mark.parametrize("name", FUNCTIONS)
def test_function(name):
    (found,) = run(parse(f"g (float[n] x) => (float[n] y) {{ y = {name} (x) }}", 29), {"x": X})
    with np.errstate(all="ignore"):
        expected = np.float32(FUNCTIONS[name](np.float64(X)))
    # Vulkan and WebGPU allow the exponential 3 + 2 |x| units in the last place.
    units = 8 + (2 * np.minimum(abs(X), 90) if name in ("Cosh", "Expm1", "Sinh") else 0)
    is_number = np.isfinite(expected)
    np.testing.assert_array_equal(found[~is_number], expected[~is_number])
    with np.errstate(all="ignore"):
        is_wrong = is_number & ~(abs(found - expected) <= units * 2.0**-23 * abs(expected))
    assert not is_wrong.any(), (X[is_wrong][:5], found[is_wrong][:5], expected[is_wrong][:5])


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "int64"])
def test_shifts_by_every_count(dtype):
    model = parse(
        f"""g ({dtype}[n, 1] x, {dtype}[m] by) => ({dtype}[] left, {dtype}[] right) {{
        left = BitShift <direction = "LEFT"> (x, by) right = BitShift <direction = "RIGHT"> (x, by) }}""",
        28,
    )
    limits = np.iinfo(dtype)
    x = np.random.default_rng(1).integers(limits.min, limits.max, (9, 1), dtype)
    by = np.array([*range(70), limits.min, limits.max], dtype)
    left, right = run(model, {"x": x, "by": by})
    np.testing.assert_array_equal(left, x << by)
    np.testing.assert_array_equal(right, x >> by)


@pytest.mark.parametrize("opset", [11, 13])
def test_hardmax(opset):
    model = parse("g (float[2, 4, 7] x) => (float[] y) { y = Hardmax <axis = 1> (x) }", opset)
    expect_match(model, {"x": noise(2, 4, 7).round()}, 0)


def test_a_hyperbolic_cosine_stays_wide_in_fp16():
    model = parse(
        "g (float[2, 3] x) => (float[] y) { c = Cosh (x) s = ReduceSum (c) l = Div (c, s) y = Sqrt (l) }"
    )
    expect_match(model, {"x": np.float32([[14, 15, 16], [-14, 15.5, 13]])}, 2e-3, precision="fp16")
