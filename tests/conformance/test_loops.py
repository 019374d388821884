"""Loops that end by their data, and damaged ones. length_cases.py has those that end by a length."""

import numpy as np
import onnx
import pytest
from graphs import expect_match, expect_refusal, noise, oracle, parse
from library import INVALID_ARGUMENT, INVALID_MODEL, UNSUPPORTED, Model, Runner, run

HALVING = """g (float[2000] x) => (float[2000] y, float[?] peaks) {
    y, peaks = Loop (, , x) <body = b (int64 i, bool go, float[2000] s) => (bool on, t, float peak) {
        t = Mul(s, half)  peak = ReduceMax <keepdims = 0> (t)  on = Less(half, peak) }> }"""


def test_a_loop_that_ends_by_its_data_takes_a_bound():
    model, inputs = parse(HALVING, half=np.float32(0.5)), {"x": noise(2000)}
    expect_refusal(INVALID_ARGUMENT, "as the dimension 'y'", lambda: Runner(Model(model), inputs))
    runner = expect_match(model, inputs, 0, dimensions={"y": 5})
    five, six = ({"x": np.full(2000, top, "f4")} for top in (16, 17))
    assert len(oracle(model, five)[1]) == 5
    np.testing.assert_array_equal(runner.run(five)[1], oracle(model, five)[1])
    expect_refusal(INVALID_ARGUMENT, "raise the bound 'y', which is 5", lambda: runner.run(six))


def test_a_bound_on_the_iterations_does_not_limit_what_they_carry():
    selecting = "{ keep = Less(half, x)  some = Compress(x, keep)\n y, peaks = Loop (, , some)"
    source = HALVING.replace("{\n    y, peaks = Loop (, , x)", selecting).replace("[2000] s", "[?] s")
    model, inputs = parse(source.replace("[2000] y", "[?] y"), half=np.float32(0.5)), {"x": noise(2000)}
    assert len(expect_match(model, inputs, 0, dimensions={"y": 5}).run()[0]) > 5


def test_a_loop_that_tests_a_small_input_does_not_fix_it():
    model = parse(HALVING.replace("2000", "4").replace("(, ,", "(most, ,"), half=np.float32(0.5), most=9)
    runner = expect_match(model, {"x": noise(4)}, 0)
    other = {"x": np.float32([1, 30, 2, 3])}
    np.testing.assert_array_equal(runner.run(other)[1], oracle(model, other)[1])


def test_a_small_integer_in_a_condition_is_fixed():
    model = parse("""g (float[4] x, int64 n) => (float[4] y) {
        y = Loop (, , x) <body = b (int64 i, bool go, float[4] s) => (bool on, float[4] t) {
            t = Add(s, x)  on = Less(i, n) }> }""")
    assert [port.is_fixed for port in Model(model).inputs] == [0, 1]
    expect_match(model, {"x": noise(4), "n": np.int64(3)}, 0)


def test_only_a_run_that_reaches_an_invalid_iteration_fails():
    model = parse(
        """g (float[5] x) => (float y) {
        y = Loop (, , zero) <body = b (int64 i, bool go, float s) => (bool on, float t) {
            next = Gather(x, i)  t = Add(s, next)  on = Less(zero, next) }> }""",
        zero=np.float32(0),
    )
    runner = expect_match(model, {"x": np.float32([1, 2, -4, 8, 16])}, 0)
    assert runner.run({"x": np.float32([1, 2, 4, 8, -16])}) == [-1]
    expect_refusal(INVALID_ARGUMENT, "index 5 is out of range", lambda: runner.run({"x": np.ones(5, "f4")}))


def test_a_body_may_list_its_weights_among_its_inputs():
    model = parse(
        """g (float[4] x, int64 n) => (float[4] y) {
        y = Loop (n, , x) <body = b (int64 i, bool go, float[4] s, float w) => (bool on, float[4] t) {
            on = Identity(go)  t = Mul(s, w) }> }""",
        opset=9,
    )
    model.ir_version = 3
    model.graph.node[0].attribute[0].g.initializer.append(onnx.numpy_helper.from_array(np.float32(2), "w"))
    expect_match(model, {"x": noise(4), "n": np.int64(3)}, 0)


def listing(count):
    return parse(
        f"""g (float[2000] x) => (float[?] y) {{ {count}  none = SequenceEmpty()
        all = Loop (n, , none) <body = b (int64 i, bool go, seq(float[?]) s) => (bool on, seq(float[?]) t) {{
            on = Identity(go)  f = Cast <to = 1> (i)  part = Mul(x, f)  t = SequenceInsert(s, part) }}>
        y = ConcatFromSequence <axis = 0> (all) }}"""
    )


def test_a_loop_fills_a_sequence_if_its_count_is_fixed():
    inputs = {"x": noise(2000)}
    expect_match(listing("n = Constant <value_int = 3> ()"), inputs, 0)
    varying = listing("n = ArgMax <keepdims = 0> (x)")
    expect_refusal(UNSUPPORTED, "the members of a sequence depend on the data", lambda: run(varying, inputs))


@pytest.mark.parametrize(
    ("ports", "status", "words"),
    [
        ("(int64 i, bool go, float[2] s) => (go, s)", UNSUPPORTED, "with its loops unrolled"),
        ("(int64 i, bool go) => (go, x)", INVALID_MODEL, "3 inputs, but its body 2"),
        ("(int64 i, bool go, float[2] s) => (go)", INVALID_MODEL, "too few outputs"),
        ("(int64 i, bool go, float[2] s) => (s, s)", INVALID_MODEL, "a condition must have one element"),
    ],
)
def test_an_endless_or_damaged_loop_is_refused(ports, status, words):
    model = parse(f"g (float[2] x) => (float[2] y) {{ y = Loop (, , x) <body = b {ports} {{ }}> }}")
    expect_refusal(status, words, lambda: run(model, {"x": noise(2)}))


@pytest.mark.parametrize(
    "large",
    [f"Constant <value_ints = [{'1, ' * 50000} 1]> ()", f"Concat <axis = 0> ({'s, ' * 5000} s)"],
    ids=["attribute", "inputs"],
)
def test_a_large_node_counts_in_each_iteration(large):
    body = f"b (int64 i, bool go, float[2] s) => (go, s, size) {{ t = {large}  size = Size(t) }}"
    model = parse(f"g (float[2] x) => (float[2] y) {{ y, sizes = Loop (, , x) <body = {body}> }}")
    expect_refusal(
        UNSUPPORTED, "with its loops unrolled, it is too large", lambda: run(model, {"x": noise(2)})
    )
