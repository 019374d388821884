"""RNN, LSTM and GRU against ONNX Runtime. ONNX's node tests are tiny, and have few of the options."""

import numpy as np
import pytest
from graphs import expect_match, expect_refusal, noise, on_cpu_or_in_full, oracle, parse, relative_error
from library import DEVICE, INVALID_ARGUMENT, INVALID_MODEL, UNSUPPORTED, Model, Runner, run

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
BOTH = 'direction = "bidirectional"'


def weights_of(operator, hidden, depth, directions=1):
    rows = GATES[operator] * hidden
    return {
        "w": noise(directions, rows, depth) / np.float32(depth**0.5),
        "r": noise(directions, rows, hidden)[:, ::-1] / np.float32(2 * hidden**0.5),
        "b": noise(directions, 2 * rows) / 4,
    }


def layer(operator, attributes="", hidden=21, steps=5, lengths=(5, 2, 0, 4), dtype="f4"):
    """A model with every operand and output, and its inputs."""
    directions, batch = 2 if BOTH in attributes else 1, len(lengths)
    weights = weights_of(operator, hidden, 6, directions)
    states = noise(2, directions, batch, hidden).astype(dtype)
    inputs = {"x": noise(steps, batch, 6).astype(dtype), "n": np.int32(lengths), "h": states[0]}
    operands, outputs = "x, w, r, b, n, h", ["y", "yh"]
    if operator == "LSTM":
        inputs["c"], weights["p"] = states[1], noise(directions, 3 * hidden)
        operands, outputs = f"{operands}, c, p", [*outputs, "yc"]
    real = {"f4": "float", "f2": "float16"}[dtype]
    ports = ", ".join(
        f"{'int32' if name == 'n' else real}{list(a.shape)} {name}" for name, a in inputs.items()
    )
    settings = ", ".join(filter(None, [f"hidden_size = {hidden}", attributes]))
    source = f"""g ({ports}) => ({", ".join(f"{real}[] {name}" for name in outputs)}) {{
        {", ".join(outputs)} = {operator} <{settings}> ({operands}) }}"""
    return parse(source, **{name: a.astype(dtype) for name, a in weights.items()}), inputs


@pytest.mark.parametrize(
    ("operator", "attributes"),
    [("RNN", BOTH), ("LSTM", BOTH), ("GRU", BOTH), ("GRU", f"{BOTH}, linear_before_reset = 1")],
)
def test_sequences_of_several_lengths(operator, attributes):
    expect_match(*layer(operator, attributes))


@on_cpu_or_in_full
@pytest.mark.parametrize(
    ("operator", "attributes"),
    [
        ("LSTM", 'direction = "reverse", clip = 0.6'),
        ("LSTM", "input_forget = 1"),
        ("LSTM", 'activations = ["HardSigmoid", "Softsign", "Relu"]'),
        (
            "LSTM",
            f'{BOTH}, activations = ["Sigmoid", "LeakyRelu", "ScaledTanh", "HardSigmoid", "Elu", "Affine"], '
            "activation_alpha = [0.3, 1.5, 0.25, 0.8, 0.6], activation_beta = [0.5, 0.4, 0.1]",
        ),
        ("GRU", "clip = 0.6"),
        ("GRU", 'direction = "reverse", clip = 0.6, linear_before_reset = 1'),
        ("GRU", 'activations = ["HardSigmoid", "ThresholdedRelu"], activation_alpha = [0.2, 0.1]'),
        ("RNN", 'activations = ["Relu"], clip = 0.9'),
        ("RNN", f'{BOTH}, activations = ["Sigmoid", "Tanh"]'),
    ],
)
def test_options(operator, attributes):
    expect_match(*layer(operator, attributes))


@on_cpu_or_in_full
def test_the_batch_may_come_first():
    """ONNX Runtime has only the other layout."""
    model, inputs = layer("LSTM", BOTH)
    y, *states = oracle(model, inputs)
    turned, _ = layer("LSTM", f"{BOTH}, layout = 1")
    for port in turned.graph.input:
        port.type.tensor_type.ClearField("shape")
    found = run(turned, {name: a if name == "n" else a.swapaxes(0, 1) for name, a in inputs.items()})
    for actual, expected in zip(
        found, [y.transpose(2, 0, 1, 3), *(a.swapaxes(0, 1) for a in states)], strict=True
    ):
        assert relative_error(actual, expected) <= 1e-5


def test_half_precision():
    expect_match(*layer("LSTM", BOTH), 2e-3, precision="fp16")
    expect_match(*layer("GRU", "linear_before_reset = 1", dtype="f2"), 2e-3)


@on_cpu_or_in_full
def test_two_layers_as_pytorch_writes_them():
    first, second = weights_of("LSTM", 32, 10, 2), weights_of("LSTM", 32, 64, 2)
    model = parse(
        f"""g (float[n, t, 10] x) => (float[] y) {{
        a = Transpose <perm = [1, 0, 2]> (x) s = Shape <end = 1> (x) e = Concat <axis = 0> (two, s, units)
        z = ConstantOfShape (e) p, ph, pc = LSTM <hidden_size = 32, {BOTH}> (a, w, r, b, "", z, z)
        q = Transpose <perm = [0, 2, 1, 3]> (p) u = Reshape (q, joined)
        "", y = LSTM <hidden_size = 32, {BOTH}> (u, w2, r2, b2, "", z, z) }}""",
        two=[2],
        units=[32],
        joined=[0, 0, -1],
        **first,
        **{f"{name}2": a for name, a in second.items()},
    )
    expect_match(model, {"x": noise(3, 12, 10)})


@on_cpu_or_in_full
def test_a_batch_whose_size_depends_on_the_data():
    model = parse(
        """g (float[6, 5, 3] x, bool[6] keep) => (float[] y, float[] h) {
        c = Compress <axis = 0> (x, keep) a = Transpose <perm = [1, 0, 2]> (c) n = Shape <end = 1> (c)
        e = Concat <axis = 0> (one, n, units) z = ConstantOfShape (e)
        outputs, last = LSTM <hidden_size = 4> (a, w, r, b, "", z)
        y = ReduceMean <keepdims = 0> (outputs) h = ReduceSum <keepdims = 0> (last) }""",
        one=[1],
        units=[4],
        **weights_of("LSTM", 4, 3),
    )
    expect_match(model, {"x": noise(6, 5, 3), "keep": np.bool_([0, 1, 1, 0, 1, 0])})


def test_a_long_sequence_is_not_unrolled():
    short, long = (
        expect_match(*layer("GRU", "linear_before_reset = 1", hidden=4, steps=steps, lengths=[steps]))
        for steps in (5, 50_000 if DEVICE == "cpu" else 1500)
    )
    assert long.info.steps < 2 * short.info.steps


def test_reversing_each_sequence():
    model = parse("""g (float[3, 5, 2] x, int64[3] n) => (float[] y) {
        y = ReverseSequence <batch_axis = 0, time_axis = 1> (x, n) }""")
    expect_match(model, {"x": noise(3, 5, 2), "n": np.int64([5, 1, 3])}, 0)
    inputs = {"x": noise(3, 5, 2), "n": np.int64([5, 6, 3])}
    expect_refusal(INVALID_ARGUMENT, "length is not from 0 to 5", lambda: run(model, inputs))


@on_cpu_or_in_full
@pytest.mark.parametrize("length", [-1, 6])
def test_a_length_beyond_the_steps_fails_the_run(length):
    model, inputs = layer("LSTM", lengths=(5, length))
    expect_refusal(
        INVALID_ARGUMENT, "LSTM 'y': a sequence's length is not from 0 to 5", lambda: run(model, inputs)
    )


@pytest.mark.parametrize(
    ("attributes", "status", "words"),
    [
        ('activations = ["Sigmoid", "Mish"]', UNSUPPORTED, "the activation 'mish'"),
        ('activations = ["Sigmoid"]', INVALID_MODEL, "'activations' must have 2 elements"),
        ("clip = -1.0", INVALID_MODEL, "'clip' must be positive"),
        ("layout = 1", INVALID_MODEL, "'h' is"),
    ],
)
def test_what_does_not_fit_is_named(attributes, status, words):
    model, inputs = layer("GRU", attributes)
    expect_refusal(status, words, lambda: Runner(Model(model), inputs))
