"""Lengths that depend on the data, against ONNX Runtime. One runner meets inputs that select all, some, one
and none of the rows."""

import numpy as np
import pytest
from graphs import IS_FULL_RUN, expect_refusal, noise, on_cpu_or_in_full, oracle, parse
from length_cases import CASES, EVEN_WHEN_EMPTY, SCALARS, model_of, random_chain
from library import DEVICE, INVALID_ARGUMENT, INVALID_MODEL, UNSUPPORTED, Model, Runner, TensorInfo
from onnx.reference import ReferenceEvaluator
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, RuntimeException

INPUTS = {"x": noise(9, 4), "scores": noise(9), "others": noise(1, 9)[0]}
THRESHOLDS = np.float32([-9, -0.3, 0.4, np.sort(INPUTS["scores"])[-2], 9])


def expect_equal(actual, expected):
    for ours, theirs in zip(actual, expected, strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        # Sums round in proportion to their largest term.
        largest = np.abs(theirs[np.isfinite(theirs)]).max(initial=1)
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=2e-6 * largest * (theirs.dtype.kind == "f"))


def expect_match_for_each(model, thresholds, **options):
    runner = Runner(Model(model), INPUTS | {"threshold": thresholds[0]}, **options)
    for threshold in thresholds:
        inputs = INPUTS | {"threshold": threshold}
        expect_equal(runner.run(inputs), oracle(model, inputs))


@on_cpu_or_in_full
@pytest.mark.parametrize("name", CASES)
def test_an_operator_carries_the_length(name):
    model = model_of(CASES[name])
    expect_match_for_each(model, THRESHOLDS if name in EVEN_WHEN_EMPTY else THRESHOLDS[:-1])


@on_cpu_or_in_full
@pytest.mark.parametrize("seed", range(400 if IS_FULL_RUN and DEVICE == "cpu" else 40))
def test_a_chain_of_operators_carries_the_lengths(seed):
    model = model_of(random_chain(seed))
    runner = Runner(Model(model), INPUTS | {"threshold": THRESHOLDS[0]})
    for threshold in THRESHOLDS:
        inputs = INPUTS | {"threshold": threshold}
        # ONNX Runtime mishandles some empty tensors, so ONNX's reference is the oracle here.
        expect_equal(runner.run(inputs), ReferenceEvaluator(model).run(None, inputs))


def detections(boxes, classes, centred):
    rng = np.random.default_rng(boxes)
    first, sides = rng.uniform(0, 100, (2, boxes, 2)), rng.uniform(5, 30, (2, boxes, 2))
    # Corners may come in either order.
    second = sides if centred else first + sides * rng.choice([-1, 1], sides.shape)
    return {"boxes": np.dstack([first, second]).astype("f4"), "scores": rng.random((2, classes, boxes), "f4")}


@pytest.mark.parametrize(("boxes", "classes", "centred"), [(1500, 3, 0), (40, 30, 1)])
def test_suppression_takes_its_thresholds_as_inputs(boxes, classes, centred):
    model = parse(
        f"""g (float[2, ?, 4] boxes, float[2, ?, ?] scores, int64[1] most, float[1] overlap, float[1] least)
            => (int64[?, 3] chosen, float[?, 4] kept) {{
        chosen = NonMaxSuppression <center_point_box = {centred}> (boxes, scores, most, overlap, least)
        pairs = Gather <axis = 1> (chosen, columns)  kept = GatherND(boxes, pairs) }}""",
        columns=[0, 2],
    )
    runner = None
    for most, overlap, least in [(2**63 - 1, 0.5, 0), (7, 0.1, 0.5), (300, 1, 0.7), (9, 0, 2), (0, 0.5, 0)]:
        limits = {"most": np.int64([most]), "overlap": np.float32([overlap]), "least": np.float32([least])}
        inputs = detections(boxes, classes, centred) | limits
        runner = runner or Runner(Model(model), inputs)
        expect_equal(runner.run(inputs), oracle(model, inputs))


def test_a_large_mask_is_listed():
    model = parse(
        "g (float[3, 700, 1001] x, float least) => (int64[3, ?] y) { m = Less(least, x) y = NonZero(m) }"
    )
    runner = Runner(Model(model), {"x": noise(3, 700, 1001), "least": np.float32(0)})
    for least in np.float32([3.5, 0, 9]):
        inputs = {"x": noise(3, 700, 1001), "least": least}
        expect_equal(runner.run(inputs), oracle(model, inputs))


@pytest.mark.parametrize(
    "listed", ["NonZero(keep)", "NonZero(ones)  ones = ConstantOfShape <value = bool[1] {1}> (n)"]
)
def test_equal_lengths_cancel_in_a_bound(listed):
    body = f"again = {listed}  count = Shape <start = 1> (again)  to = Concat <axis = 0> (count, m1)"
    model = model_of(body + " y = Reshape(a, to)")
    runner = Runner(Model(model), INPUTS | {"threshold": THRESHOLDS[0]})
    assert runner.get("mf_runner_get_output", TensorInfo, 0).extents[:2] == [9, 4]


ENDLESS = """g (float[2000] x) => (int64[?] y) {
    t = ReduceMax <keepdims = 0> (x)  n = Cast <to = 7> (t)  y = Range(s0, n, s1) }"""


def test_a_length_with_no_bound_asks_for_one_by_name():
    model = parse(ENDLESS, **SCALARS)
    inputs = {"x": noise(2000) * 5}
    expect_refusal(INVALID_ARGUMENT, "as the dimension 'y'", lambda: Runner(Model(model), inputs))
    runner = Runner(Model(model), inputs, dimensions={"y": 30})
    expect_equal(runner.run(), oracle(model, inputs))
    expect_refusal(INVALID_ARGUMENT, "bound", lambda: runner.run({"x": noise(2000) * 50}))


@pytest.mark.parametrize("body", ["y = Slice(a, c0, c2, c0)", "y = ReduceSum(a, c0)", "y = Size(a)"])
def test_an_exceeded_bound_fails_even_where_the_output_would_not_show_it(body):
    model = model_of(body)
    few, many = (INPUTS | {"threshold": threshold} for threshold in THRESHOLDS[[3, 0]])
    runner = Runner(Model(model), few, dimensions={"rows": 3})
    expect_equal(runner.run(), oracle(model, few))
    expect_refusal(INVALID_ARGUMENT, "bound", lambda: runner.run(many))


@on_cpu_or_in_full
@pytest.mark.parametrize(
    "body",
    [
        "y = Add(a, b)",
        "y = Add(a, x)",
        "y = Concat <axis = 1> (a, b)",
        "y = Gemm <transA = 1> (a, b)",
        'y = Einsum <equation = "ij,ik->jk"> (a, b)',
        "to = Shape(b) y = Reshape(a, to)",
        "t = Slice(a, c8, far, c0) y = Squeeze(t, c0)",
        "t = Transpose(rows) y = ScatterND(x, t, b)",
        "y, i = TopK <axis = 0> (a, m)",
        "less = Sub(m, c1) sizes = Concat <axis = 0> (less, c1) y, last = Split(a, sizes)",
        "v, i = TopK(b, c2) y = GatherElements <axis = 1> (a, i)",
    ],
)
def test_lengths_that_turn_out_not_to_fit_fail_the_run(body):
    model = model_of(body)
    equal = INPUTS | {"threshold": THRESHOLDS[0]}
    runner = Runner(Model(model), equal)
    unequal = equal | {"scores": np.float32([1, -20, 1, -20, 1, -20, -20, -20, -20])}
    with pytest.raises((Fail, InvalidArgument, RuntimeException)):
        oracle(model, unequal)
    expect_refusal(INVALID_ARGUMENT, "'y': ", lambda: runner.run(unequal))
    expect_equal(runner.run(equal), oracle(model, equal))


def test_a_branch_that_is_not_taken_fails_no_check():
    body = """same = Equal(n, m)
        y = If (same) <then_branch = t () => (float[?, ?] r) { r = Add(a, b) },
                       else_branch = e () => (float[?, ?] r) { r = Neg(a) }>"""
    expect_match_for_each(model_of(body), THRESHOLDS)


@on_cpu_or_in_full
@pytest.mark.parametrize("index", ["c2", "m3"])
def test_an_index_beyond_the_true_length_fails_the_run(index):
    model = model_of(f"y = Gather(a, {index})")
    three, two = (INPUTS | {"threshold": np.sort(INPUTS["scores"])[-1 - kept]} for kept in (3, 2))
    runner = Runner(Model(model), three)
    expect_equal(runner.run(), oracle(model, three))
    expect_refusal(INVALID_ARGUMENT, "'y': an index is out of range", lambda: runner.run(two))


def test_a_bound_for_a_fixed_length_is_refused():
    inputs = INPUTS | {"threshold": THRESHOLDS[0]}
    model = Model(model_of("y = Neg(a)"))
    expect_refusal(INVALID_ARGUMENT, "'keep'", lambda: Runner(model, inputs, dimensions={"keep": 3}))


@pytest.mark.parametrize(
    "body",
    [
        "t = Transpose(a) u = Unsqueeze(t, c0) y = MaxPool <kernel_shape = [2]> (u)",
        "u = Transpose(a) y = LayerNormalization(u, half)",
        'u = Neg(a) y = Einsum <equation = "...j->j"> (u)',
        "u = Neg(a) scales = Constant <value_floats = [1.1, 1.0]> () y = Resize(u, , scales)",
    ],
)
def test_an_operator_that_would_mix_in_the_padding_is_refused(body):
    inputs = INPUTS | {"threshold": THRESHOLDS[0]}
    expect_refusal(
        UNSUPPORTED, "of 'u', but that depends on the data", lambda: Runner(Model(model_of(body)), inputs)
    )


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("to = Concat <axis = 0> (m3, c4) y = Expand(a, to)", "the extent -3 is negative"),
        ("many = Mul(c8, c8) to = Expand(c1, many) y = Expand(a, to)", "'to' has 64 elements"),
    ],
)
def test_a_senseless_shape_is_refused(body, words):
    inputs = INPUTS | {"threshold": THRESHOLDS[0]}
    expect_refusal(INVALID_MODEL, words, lambda: Runner(Model(model_of(body)), inputs))
