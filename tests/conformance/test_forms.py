"""Forms that exporters write and ONNX's node tests lack, against ONNX Runtime."""

from functools import partial
from itertools import product

import numpy as np
import pytest
from graphs import expect_match, expect_refusal, noise, on_cpu_or_in_full, parse
from library import INVALID_ARGUMENT, INVALID_MODEL, UNSUPPORTED, Model, Runner, run

X = noise(2, 4, 7, 10)
SCALES = np.float32([1, 1, 1.7, 0.6])

# The node tests give weights at run time, and only in the latest opset. Here they are constants.
FORMS = {
    "grouped conv": (
        9,
        "y = Conv <group = 2, strides = [2, 1], dilations = [1, 2]> (x, w, b)",
        {"w": noise(6, 2, 3, 2), "b": noise(6)},
    ),
    "same conv": (
        11,
        'y = Conv <auto_pad = "SAME_LOWER", strides = [2, 3]> (x, w)',
        {"w": noise(5, 4, 4, 4)},
    ),
    "correlation with a template": (
        13,
        "f = Reshape (x, s) p = Slice (f, first, end) w = Reshape (p, t) "
        "y = Conv <group = 4, strides = [2, 1], dilations = [1, 2], pads = [1, 0, 2, 1]> (x, w, b)",
        {"s": [-1], "first": [5], "end": [29], "t": [4, 1, 3, 2], "b": noise(4)},
    ),
    "empty auto_pad": (11, 'y = Conv <auto_pad = "", pads = [1, 0, 1, 0]> (x, w)', {"w": noise(5, 4, 3, 3)}),
    "no axes to unsqueeze": (13, "y = Unsqueeze (x, a)", {"a": np.int64([])}),
    "conv 1d": (
        13,
        "r = Reshape (x, s) y = Conv <pads = [2, 1]> (r, w)",
        {"s": [2, 4, 70], "w": noise(3, 4, 5)},
    ),
    "conv 3d": (
        13,
        "r = Reshape (x, s) y = Conv <pads = [1, 0, 1, 1, 1, 0], strides = [2, 1, 2]> (r, w)",
        {"s": [1, 2, 4, 7, 10], "w": noise(3, 2, 3, 2, 3)},
    ),
    "transposed 2x2": (
        11,
        "y = ConvTranspose <strides = [2, 2]> (x, w, b)",
        {"w": noise(4, 3, 2, 2), "b": noise(3)},
    ),
    "transposed 4x4": (
        11,
        "y = ConvTranspose <strides = [2, 2], pads = [1, 1, 1, 1], group = 4> (x, w)",
        {"w": noise(4, 1, 4, 4)},
    ),
    "transposed odd": (
        11,
        "y = ConvTranspose <strides = [3, 2], pads = [2, 1, 0, 1], "
        "output_padding = [1, 1], dilations = [2, 1], group = 2> (x, w)",
        {"w": noise(4, 3, 3, 3)},
    ),
    "transposed same": (
        11,
        'y = ConvTranspose <strides = [2, 2], auto_pad = "SAME_UPPER"> (x, w)',
        {"w": noise(4, 3, 3, 3)},
    ),
    "upsample 9": (9, 'y = Upsample <mode = "linear"> (x, s)', {"s": np.float32([1, 1, 2, 2.5])}),
    "resize 10": (10, 'y = Resize <mode = "nearest"> (x, s)', {"s": SCALES}),
    "resize 11": (11, 'y = Resize <mode = "cubic"> (x, e, e, s)', {"e": np.float32([]), "s": [2, 4, 11, 4]}),
    "corners 13": (
        13,
        'y = Resize <mode = "linear", coordinate_transformation_mode = "align_corners"> (x, "", s)',
        {"s": SCALES},
    ),
    "corners 19": (
        19,
        'y = Resize <mode = "cubic", coordinate_transformation_mode = "align_corners"> (x, "", s)',
        {"s": SCALES},
    ),
    "antialias": (
        18,
        'y = Resize <mode = "cubic", antialias = 1, cubic_coeff_a = -0.5, exclude_outside = 1> '
        '(x, "", "", s)',
        {"s": [2, 4, 3, 4]},
    ),
    "attributes 9": (
        9,
        'p = Pad <pads = [0, 0, 1, 2, 0, 0, 2, 1], mode = "reflect"> (x) '
        "s = Slice <starts = [1], ends = [-1], axes = [3]> (p) c = Clip <min = -0.5> (s) "
        "a, b = Split <axis = 1, split = [1, 3]> (c) q = Squeeze <axes = [1]> (a) "
        "u = Unsqueeze <axes = [1]> (q) r = ReduceSum <axes = [1]> (b) y = Add (u, r)",
        {},
    ),
    "softmax 11": (11, "y = Softmax <axis = 2> (x)", {}),
    "batch norm": (9, "y = BatchNormalization (x, s, b, b, s)", {"s": abs(noise(4)), "b": noise(4)}),
    "prelu": (9, "y = PRelu (x, s)", {"s": noise(4, 1, 1)}),
    "ceil pool": (10, "y = AveragePool <kernel_shape = [3, 3], strides = [2, 2], ceil_mode = 1> (x)", {}),
    "shape arithmetic": (
        13,
        "s = Shape (x) h = Gather (s, two) f = Cast <to = 1> (h) g = Mul (f, f) "
        "r = Sqrt (g) i = Cast <to = 7> (r) u = Unsqueeze (i, first) "
        "t = Concat <axis = 0> (rest, u) y = Reshape (x, t)",
        {"two": 2, "first": [0], "rest": [-1]},
    ),
    "doubles": (13, "d = Cast <to = 11> (x) m = Mul (d, k) y = Cast <to = 1> (m)", {"k": np.float64(0.3)}),
    "branches": (
        13,
        "s = Size (x) c = Less (s, few) y = If (c) <"
        "then_branch = a () => (float t) { t = Reshape (x, bad) }, "
        "else_branch = b () => (float t) { n = Neg (x) t = Relu (n) }>",
        {"few": 9, "bad": [-1, 2]},
    ),
    "sequence": (
        18,
        "q = SplitToSequence <axis = 1> (x, n) a = SequenceAt (q, one) b = SequenceAt (q, last) "
        "r = SequenceConstruct (b, a) y = ConcatFromSequence <axis = 0, new_axis = 1> (r)",
        {"n": [1, 1, 1, 1], "one": 1, "last": -1},
    ),
    "unbind": (18, "q = SplitToSequence <axis = 2, keepdims = 0> (x) y = SequenceAt (q, one)", {"one": 1}),
    "mask of shapes": (
        13,
        "n = NonZero (m) f = Squeeze (n, first) y = Gather <axis = 1> (x, f)",
        {"m": [True, False, True, True], "first": [0]},
    ),
    "eye": (13, "f = Flatten <axis = 3> (x) e = EyeLike <k = 1> (f) y = Add (f, e)", {}),
    "fused gelu": (
        13,
        "a = com.microsoft.Gelu (x) b = com.microsoft.BiasGelu (a, k) "
        "c = com.microsoft.FastGelu (b, k) y = com.microsoft.QuickGelu (c)",
        {"k": noise(10)},
    ),
}


@pytest.mark.parametrize("name", FORMS)
def test_form(name):
    opset, body, weights = FORMS[name]
    model = parse(f"net (float[n, 4, h, w] x) => (float[] y) {{ {body} }}", opset, **weights)
    expect_match(model, {"x": X})


def test_a_file_in_half_precision():
    source = """net (float16[2, 4, 7, 10] x) => (float16[] y) {
        c = Conv (x, w) n = InstanceNormalization (c, s, s) f = Cast <to = 1> (n) p = Softmax (f)
        h = Cast <to = 10> (p) r = Resize <mode = "linear"> (h, "", scales) y = MatMul (r, m) }"""
    weights = {"w": noise(3, 4, 3, 3), "s": noise(3), "m": noise(4, 5)}
    model = parse(source, scales=SCALES, **{name: array.astype("f2") for name, array in weights.items()})
    for precision in ("auto", "fp32"):
        expect_match(model, {"x": X.astype("f2")}, 5e-3, precision=precision)


def test_functions_are_written_out():
    model = parse("""net (float[n, 4, h, w] x) => (float[] y) {
        a = local.Twice <slope = 0.3> (x)
        y = local.Leak (a, x)
    }
    <domain: "local", opset_import: ["": 18, "local": 1]>
    Twice <slope> (x) => (y) { t = local.Leak <slope: float = @slope> (x, x) y = local.Leak (t, x) }
    <domain: "local", opset_import: ["": 18]>
    Leak <slope: float = 0.7> (p, q) => (y) { t = LeakyRelu <alpha: float = @slope> (p) y = Add (t, q) }""")
    expect_match(model, {"x": X})


def test_nodes_may_come_in_any_order_and_unused_ones_do_not_count():
    model = parse("net (float[3] x) => (float[3] y) { y = Neg (a) unused = Det (x) a = Relu (x) }")
    np.testing.assert_array_equal(run(model, {"x": np.float32([-1, 0, 2])})[0], [0, 0, -2])


def test_operands_are_read_with_each_run():
    model = parse("net (float[2, 4, 7, 10] x, float[3, 4, 2, 2] w) => (float[] y) { y = Conv (x, w) }")
    inputs = {"x": X, "w": noise(3, 4, 2, 2)}
    runner = expect_match(model, inputs)
    np.testing.assert_allclose(runner.run(inputs | {"w": -inputs["w"]})[0], -runner.run()[0], atol=1e-6)


def test_an_input_that_decides_a_shape_is_fixed():
    model = Model(
        parse(
            """net (float[2, 4, 7, 10] x, int64[2] s, float[5] like) => (float[] y) {
                n = Shape (like) t = Concat <axis = 0> (s, n) y = Reshape (x, t) }"""
        )
    )
    assert [port.is_fixed for port in model.inputs] == [0, 1, 0]
    inputs = {"x": X, "s": np.int64([-1, 2]), "like": noise(5)}
    runner = Runner(model, inputs)
    assert runner.run()[0].shape == (56, 2, 5)
    expect_refusal(INVALID_ARGUMENT, "'s' is fixed", lambda: runner.run(inputs | {"s": np.int64([2, -1])}))


def test_axes_that_depend_on_the_picture_are_refused():
    source = "net (float[1, 3, h, w] x) => (float[] y) { i = ArgMax (x) y = Unsqueeze (x, i) }"
    expect_refusal(UNSUPPORTED, "Unsqueeze (input 1 must be constant, but is computed from 'x')",
                   lambda: run(parse(source), {}))  # fmt: skip


def test_all_that_is_lacking_is_named_at_once():
    model = Model(
        parse(
            """net (float[4, 4] x, double[4] d) => (float[] y) {
                a = Det (x) b = local.Mystery (a) c = Cast <to = 16> (b) e = Relu <leak = 1> (c)
                f = Neg (e) y = Add (f, d) }"""
        )
    )
    assert [use.name for use in model.operators if use.is_supported] == [b"Neg"]
    expect_refusal(
        UNSUPPORTED,
        "unsupported operators: Add (the input 'd' is float64), Cast ('to' = bfloat16), Det, "
        "Relu (the attribute 'leak'), local.Mystery",
        lambda: Runner(model, {}),
    )


@pytest.mark.parametrize(
    ("body", "shape"),
    [
        ("y = Gather (t, i)", (2,)),
        ("y = GatherElements (t, i)", (2,)),
        ("y = GatherND (t, i)", (2, 1)),
        ("y = ScatterElements (t, i, u)", (1100,)),
        ("y = ScatterND (t, i, u)", (1100, 1)),
    ],
)
def test_an_index_out_of_range_fails_the_run(body, shape):
    source = f"net (int64{list(shape)} i) => (float[?] y) {{ {body} }}"
    model = parse(source, t=np.float32([1, 2, 3]), u=np.full(1100, 7, "f4"))
    runner = expect_match(model, {"i": np.resize(np.int64([-3, 2]), shape)}, 0)
    for index in [3, -4, 2**32 + 1, -(2**63)]:
        inputs = {"i": np.resize(np.int64([0, index]), shape)}
        expect_refusal(INVALID_ARGUMENT, "'y': an index is out of range", partial(runner.run, inputs))


@pytest.mark.parametrize(("operator", "index"), [("GatherElements", [3]), ("GatherND", [[-4]])])
def test_a_constant_index_out_of_range_is_refused(operator, index):
    model = parse(f"net (float[3] x) => (float[?] y) {{ y = {operator} (x, i) }}", i=index)
    expect_refusal(INVALID_MODEL, "index", lambda: Runner(Model(model), {"x": noise(3)}))


@on_cpu_or_in_full
@pytest.mark.parametrize("rounding", ["round_prefer_floor", "round_prefer_ceil"])
@pytest.mark.parametrize("coordinates", ["asymmetric", "half_pixel"])
def test_nearest_resizing_keeps_ties_that_fp32_misses(rounding, coordinates):
    settings = f'nearest_mode = "{rounding}", coordinate_transformation_mode = "{coordinates}"'
    source = f"g (float[?] x, int64[1] size) => (float[?] y) {{ y = Resize <{settings}> (x, , , size) }}"
    for length, size in product([7, 14, 18, 26], range(2, 40)):
        expect_match(parse(source), {"x": np.arange(length, dtype="f4"), "size": np.int64([size])}, 0)


def test_pooling_rounds_up_without_padding_too():
    source = 'y = MaxPool <kernel_shape = [2, 2], strides = [2, 2], ceil_mode = 1, auto_pad = "VALID"> (x)'
    expect_match(parse(f"g (float[2, 4, 7, 10] x) => (float[n, c, h, w] y) {{ {source} }}", 19), {"x": X})


def test_an_infinity_stays_one_at_the_edge_of_a_pooling():
    x = np.float32([[[[np.inf, 1, 1, 1]]]])
    source = "y = AveragePool <kernel_shape = [1, 3], pads = [0, 1, 0, 1]> (x)"
    model = parse(f"g (float[1, 1, 1, 4] x) => (float[1, 1, 1, 4] y) {{ {source} }}")
    for flip in (1, -1):
        (y,) = run(model, {"x": x[..., ::flip].copy()})
        np.testing.assert_allclose(y[..., ::flip], [[[[np.inf, np.inf, 1, 1]]]], rtol=1e-6)


def test_a_mask_replaces_a_bias_that_is_as_low():
    lowest = np.finfo("f4").min
    model = parse(
        """g (float[2, 4, 8] q, float[2, 8, 4] k, float[2, 4, 8] v, float[4, 4] b, bool[4, 4] m)
        => (float[2, 4, 8] y) {
        s = MatMul (q, k) t = Add (s, b) u = Where (m, t, lowest) p = Softmax (u) y = MatMul (p, v) }""",
        lowest=lowest,
    )
    bias = np.where(np.tri(4), 0, lowest).astype("f4")
    mask = np.tri(4, k=-1, dtype=bool)
    expect_match(model, {"q": noise(2, 4, 8), "k": noise(2, 8, 4), "v": noise(2, 4, 8), "b": bias, "m": mask})


def test_sums_stay_wide_in_fp16_when_they_are_moved():
    source = "a = ReduceSum (x) b = Concat <axis = 0> (a, a) c = Gather (b, i) y = Sqrt (c)"
    model = parse(f"g (float[1000] x, int64[2] i) => (float[2] y) {{ {source} }}")
    expect_match(model, {"x": np.full(1000, 100, "f4"), "i": np.int64([1, 0])}, 1e-3, precision="fp16")


def test_a_warps_coordinates_stay_wide_in_fp16():
    model = parse(
        """g (float[1, 1, 1, 2000] x, float[1, 4, 1, 16] f) => (float[1, 1, 1, 16] y) {
        flow = Conv (f, w) moved = Add (flow, base) a, b = Split <axis = 1, num_outputs = 2> (moved)
        scaled = Mul (a, scale) across = Sub (scaled, one) both = Concat <axis = 1> (across, b)
        grid = Transpose <perm = [0, 2, 3, 1]> (both) y = GridSample <align_corners = 1> (x, grid) }""",
        w=noise(2, 4, 1, 1) * np.float32([0.1, 0])[:, None, None, None],
        base=np.float32([np.arange(1900.3, 1916), np.zeros(16)])[None, :, None],
        scale=np.float32(2 / 1999),
        one=np.float32(1),
    )
    expect_match(model, {"x": noise(1, 1, 1, 2000), "f": noise(1, 4, 1, 16)}, 1e-2, precision="fp16")


@pytest.mark.parametrize("order", [0, 1])
def test_indices_of_maxima_in_several_channels(order):
    pool = f"y, i = MaxPool <kernel_shape = [3, 2], pads = [1, 0, 1, 1], storage_order = {order}> (x)"
    expect_match(parse(f"g (float[2, 4, 7, 10] x) => (float[] y, int64[] i) {{ {pool} }}"), {"x": X})


@pytest.mark.parametrize("pool", ["MaxPool", "AveragePool"])
def test_a_line_that_is_pooled_in_pieces(pool):
    source = f"y = {pool} <kernel_shape = [3], strides = [2], pads = [1, 1]> (x)"
    expect_match(parse(f"g (float[1, 3, 40001] x) => (float[] y) {{ {source} }}"), {"x": noise(1, 3, 40001)})


def test_a_quantisation_without_a_scale_is_refused():
    model = parse("net (float[4] x) => (uint8[4] y) { y = QuantizeLinear (x) }")
    expect_refusal(INVALID_MODEL, "input 1 is missing", lambda: run(model, {"x": noise(4)}))
