"""Small files that ask for much, long files that are refused unread, and what the fuzzers found."""

import json
import os
import struct

import numpy as np
import onnx
import pytest
from graphs import expect_refusal, parse
from library import UNSUPPORTED, Handle, Model, call, run
from onnx import helper

X = {"x": np.zeros(1, "f4")}
LOCAL = '<domain: "local", opset_import: ["": 18, "local": 1]>'


def computing(nodes, **weights):
    return parse(f"net (float[1] x) => (float[] y) {{ {nodes} }}", **weights)


def too_long(folder, start):
    """Too long to be read at all, so any other refusal comes from its start. The rest is a hole."""
    path = folder / "long"
    path.write_bytes(start)
    os.truncate(path, 2**34 + 1)
    return path


@pytest.mark.parametrize(("field", "words"), [(b"\x0a\0", "more nodes"), (b"\x2a\0", "more weights")])
def test_a_long_onnx_file_is_counted_unread(field, words, tmp_path):
    skipped = b"\x52\x80\x80\x01" + bytes(2**14)
    path = too_long(tmp_path, b"\x08\x0a\x3a\xff\xff\xff\x7f" + skipped + field * (2**18 + 1))
    expect_refusal(UNSUPPORTED, f"{words} than the limit of 262144", lambda: Model(path))


def test_a_long_safetensors_file_is_judged_by_its_header(tmp_path):
    header = json.dumps({"w": {"dtype": "F32", "shape": [2**31], "data_offsets": [0, 2**33]}}).encode()
    path = os.fsencode(too_long(tmp_path, struct.pack("<Q", len(header)) + header))
    builder = Handle("builder", "mf_builder_create")
    expect_refusal(
        UNSUPPORTED, "2147483648 elements", lambda: call("mf_builder_add_weights_file", builder, path)
    )


def test_a_name_in_a_tza_file():
    file = struct.pack("<HBBQIH4097s", 0x41D7, 2, 0, 12, 1, 4097, b"n" * 4097)
    expect_refusal(UNSUPPORTED, "a name has 4097 bytes", lambda: Model(file))


def test_many_axes():
    model = computing("y = Add (x, w)")
    model.graph.initializer.add(name="w", dims=[1] * 65, data_type=onnx.TensorProto.FLOAT)
    expect_refusal(UNSUPPORTED, "more axes than the limit", lambda: Model(model))


@pytest.mark.parametrize("ports", ["input", "output"])
def test_many_ports(ports):
    model = computing("y = Neg (x)")
    getattr(model.graph, ports).extend(helper.make_tensor_value_info(f"p{i}", 1, [1]) for i in range(4096))
    expect_refusal(UNSUPPORTED, f"more {ports}s than the limit of 4096", lambda: Model(model))


def test_a_long_name_counts_for_each_value_of_its_node():
    name = "n" * 800
    model = computing(
        f"t = Expand (x, n) {name} = SplitToSequence <keepdims = 0> (t) y = SequenceAt ({name}, i)",
        n=[2**18],
        i=0,
    )
    expect_refusal(UNSUPPORTED, "of what a model of this size may ask for", lambda: run(model, X))


def test_weights_in_a_function_count_for_each_call():
    calls = " ".join(f"t{i} = local.F (x)" for i in range(100))
    branch = "g () => (float[] r) { r = Identity (x) }"
    function = f"{LOCAL} F (x) => (y) {{ y = If <then_branch = {branch}, else_branch = {branch}> (x) }}"
    model = parse(f"net (float[1] x) => (float[] y) {{ {calls} y = Neg (x) }} {function}")
    weight = onnx.numpy_helper.from_array(np.zeros(2**18, "f4"), "w")
    model.functions[0].node[0].attribute[0].g.initializer.append(weight)
    expect_refusal(UNSUPPORTED, "far larger than the file", lambda: Model(model))


@pytest.mark.parametrize(
    ("nodes", "weights", "status", "words"),
    [
        ("y = Expand (x, n)", {"n": [2**31 - 1]}, UNSUPPORTED, "the limit is 2000000000"),
        (
            f"t = Expand (x, n) y = Concat <axis = 0> ({', '.join(['t'] * 2**15)})",
            {"n": [2**48]},
            UNSUPPORTED,
            "too large",
        ),
        (
            "t = Expand (x, n) s = SplitToSequence (t) y = SequenceAt (s, i)",
            {"n": [2**30], "i": 0},
            UNSUPPORTED,
            "more parts than the limit",
        ),
    ],
    ids=["elements", "sum of extents", "parts"],
)
def test_sizes_that_would_overflow(nodes, weights, status, words):
    expect_refusal(status, words, lambda: run(computing(nodes, **weights), X))


@pytest.mark.parametrize(
    ("reader", "first", "second"),
    [
        ("MatMul (a, b)", [1, 2**32], [2**32, 1]),
        ("MatMul (a, b)", [1, 2**32 + 3], [2**32 + 3, 1]),
        ("MatMul (a, b) p = Softmax (t) c = Transpose (b) u = MatMul (p, c)", [1, 1], [1, 2**32]),
        ("Conv <strides = [65536, 65536]> (a, w)", [1, 1, 2**17, 2**17], [1]),
    ],
    ids=["no depth left", "little depth left", "keys", "pixels"],
)
def test_a_broadcast_that_kernels_cannot_count(reader, first, second):
    result = "u" if "u =" in reader else "t"
    nodes = f"a = Expand (x, m) b = Expand (x, n) t = {reader} y = Neg ({result})"
    model = computing(nodes, m=first, n=second, w=np.ones((1, 1, 1, 1), "f4"))
    expect_refusal(UNSUPPORTED, "the limit is 2000000000", lambda: run(model, X))


def test_a_window_costs_only_what_lies_within_its_input():
    pool = 'y = MaxPool <auto_pad = "SAME_LOWER", kernel_shape = [16777215]> (x)'
    model = parse(f"net (float[1, 1, 32] x) => (float[] y) {{ {pool} }}")
    np.testing.assert_array_equal(run(model, {"x": np.arange(32, dtype="f4")[None, None]})[0], [[[31] * 32]])
