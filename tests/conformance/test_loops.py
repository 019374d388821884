"""Loops that end by their data, and damaged ones. length_cases.py has those that end by a length."""

import numpy as np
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
