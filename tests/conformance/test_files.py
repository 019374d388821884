"""External data, safetensors, the limits, and damaged files."""

import ctypes as c
import json
import os
import struct

import library
import numpy as np
import onnx
import pytest
from graphs import expect_refusal, noise, parse
from library import INVALID_MODEL, IO, UNSUPPORTED, Failure, Handle, Model, call, run
from onnx import TensorProto, helper

WEIGHTS = noise(3, 5)
ZEROS = {"x": np.zeros((3, 5), "f4")}


def sum_model(**weights):
    return parse("net (float[3, 5] x) => (float[3, 5] y) { y = Add (x, w) }", **weights)


def with_external_data(folder, location, **entries):
    model = sum_model()
    tensor = model.graph.initializer.add(name="w", dims=[3, 5], data_type=TensorProto.FLOAT, data_location=1)
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    folder.mkdir(exist_ok=True)
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


def test_external_data_as_onnx_saves_it(tmp_path):
    path = tmp_path / "my modèle" / "model.onnx"
    (path.parent / "parts").mkdir(parents=True)
    model = sum_model(first=noise(7), w=WEIGHTS)
    onnx.save(model, path, save_as_external_data=True, location="parts/wé ights", size_threshold=0)
    np.testing.assert_array_equal(run(path, ZEROS)[0], WEIGHTS)
    expect_refusal(UNSUPPORTED, "from memory", lambda: Model(path.read_bytes()))


def test_external_data_stays_in_the_folder(tmp_path):
    (tmp_path / "outside").write_bytes(WEIGHTS.tobytes())
    folder = tmp_path / "out"
    folder.mkdir()
    (folder / "link").symlink_to("../outside")
    (folder / "up").symlink_to("..")
    for location in ["../outside", "a/../../outside", tmp_path / "outside", "link", "up/outside"]:
        path = with_external_data(folder, location)
        expect_refusal(INVALID_MODEL, "outside the model's folder", lambda path=path: Model(path))


def test_a_download_cache_links_the_model_and_its_data_into_one_store(tmp_path):
    stored = with_external_data(tmp_path / "blobs", "model.onnx_data")
    (tmp_path / "blobs/1234").write_bytes(WEIGHTS.tobytes())
    (tmp_path / "snapshot").mkdir()
    (tmp_path / "snapshot/model.onnx").symlink_to(stored)
    (tmp_path / "snapshot/model.onnx_data").symlink_to("../blobs/1234")
    np.testing.assert_array_equal(run(tmp_path / "snapshot/model.onnx", ZEROS)[0], WEIGHTS)


@pytest.mark.parametrize(
    ("location", "entries", "status", "words"),
    [
        ("absent", {}, IO, "'absent': No such file"),
        ("data", {"offset": 4}, INVALID_MODEL, "truncated"),
        ("data", {"offset": 2**64 - 1}, INVALID_MODEL, "truncated"),
        ("data", {"offset": -4}, INVALID_MODEL, "not a count"),
        ("data", {"length": 56}, INVALID_MODEL, "needs 60"),
        ("pointer", {}, INVALID_MODEL, "Git LFS pointer"),
        ("pipe", {}, INVALID_MODEL, "not a plain file"),
    ],
)
def test_faults_of_external_data(location, entries, status, words, tmp_path):
    (tmp_path / "data").write_bytes(WEIGHTS.tobytes())
    (tmp_path / "pointer").write_text("version https://git-lfs.github.com/spec/v1\noid sha256:" + "0" * 64)
    os.mkfifo(tmp_path / "pipe")
    expect_refusal(status, words, lambda: Model(with_external_data(tmp_path, location, **entries)))


@pytest.mark.parametrize("name", ["FLOAT", "FLOAT16", "BFLOAT16", "DOUBLE", "INT8", "INT16", "INT64", "INT4"])
def test_weights_as_lists_of_numbers(name):
    model = parse("net () => (float[3] y) { y = Cast <to = 1> (w) }", 21)
    model.graph.initializer.append(helper.make_tensor("w", getattr(TensorProto, name), [3], [-8, 0, 7]))
    np.testing.assert_array_equal(run(model, {})[0], [-8, 0, 7])


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "truncated"),
        (b"version https://git-lfs.github.com/spec/v1\r\n", "Git LFS pointer"),
        (b"PK\3\4 and so on", "PyTorch checkpoint"),
        (b"\x1c\0\0\0TFL3", "TensorFlow Lite"),
        (b"<!DOCTYPE html>", "a web page"),
        (b"\2\0\0\0\0\0\0\0{}", "weights but no network"),
    ],
)
def test_other_files_are_named(content, words):
    expect_refusal(INVALID_MODEL, words, lambda: Model(content))


def test_a_huge_file_is_refused_unread(tmp_path):
    for start, size, status, words in [
        (b"\x08", 2**34 + 1, UNSUPPORTED, "limit"),
        (b"?", 2**34, INVALID_MODEL, "not a"),
    ]:
        (tmp_path / "huge").write_bytes(start)
        os.truncate(tmp_path / "huge", size)
        expect_refusal(status, words, lambda: Model(tmp_path / "huge"))
        (tmp_path / "huge").unlink()


def test_every_truncation_is_refused_and_noise_is_survived():
    file = sum_model(w=WEIGHTS).SerializeToString()
    graph_end = file.index(b"\x42\x04\x0a\x00\x10\x12")
    for size in range(graph_end + 6):
        expect_refusal(INVALID_MODEL, "truncated", lambda size=size: Model(file[:size]))
    for place in range(len(file)):
        for byte in (0, 0x7F, 0xFF):
            try:
                Model(file[:place] + bytes([byte]) + file[place + 1 :])
            except Failure as failure:
                assert failure.status in (INVALID_MODEL, UNSUPPORTED), failure


def function(name, body):
    return f'<domain: "local", opset_import: ["": 18, "local": 1]> {name} (x) => (y) {{ {body} }}'


def test_limits():
    def weight_of(dims):
        model = sum_model()
        model.graph.initializer.add(name="w", dims=dims, data_type=TensorProto.FLOAT)
        return model

    def refused(words, model, status=UNSUPPORTED):
        expect_refusal(status, words, lambda: run(model, ZEROS))

    refused("rank is 9; the limit is 8", weight_of([1] * 9))
    refused("the limit is 2147483647", weight_of([2**16, 2**16]))
    refused("overflows", weight_of([2**40, 2**40]), INVALID_MODEL)
    refused("negative extent", weight_of([-1]), INVALID_MODEL)
    refused("it has 0 bytes", weight_of([2**30]), INVALID_MODEL)
    refused("the limit is 4096", sum_model(**{"w" * 5000: WEIGHTS}))

    caller = "net (float[3, 5] x) => (float[] y) { y = local.F0 (x) }"
    refused("nest deeper than the limit of 32", parse(caller + function("F0", "y = local.F0 (x)")))
    doubling = [function(f"F{i}", f"t = local.F{i + 1} (x) y = local.F{i + 1} (t)") for i in range(30)]
    refused("far larger than the file", parse(caller + "".join(doubling) + function("F30", "y = Neg (x)")))
    many = sum_model(w=WEIGHTS).graph.SerializeToString() + b"\x0a\x05\x22\x03Neg" * 2**18
    refused("limit of 262144", onnx.ModelProto(ir_version=10, graph=onnx.GraphProto.FromString(many),
                                               opset_import=[helper.make_opsetid("", 18)]))  # fmt: skip

    counting = "net (float[3, 5] x) => (int64[] y) { y = Range (one, end, one) }"
    refused("elements of constants and tables", parse(counting, one=1, end=2**40))
    refused(
        "cycle", parse("net (float[3, 5] x) => (float[] y) { t = Add (x, y) y = Neg (t) }"), INVALID_MODEL
    )


Node = library.struct(
    operation=c.c_char_p, inputs=c.POINTER(c.c_char_p), input_count=c.c_size_t,
    outputs=c.POINTER(c.c_char_p), output_count=c.c_size_t, attributes=c.c_size_t * 2,
)  # fmt: skip


def safetensors(data, **entry):
    header = {
        "__metadata__": {"format": "pt"},
        "w": {"shape": [3, 5], "data_offsets": [0, len(data)]} | entry,
    }
    text = json.dumps(header).encode() + b"  "
    return struct.pack("<Q", len(text)) + text + data


def built_sum(file):
    builder = Handle("builder", "mf_builder_create")
    call("mf_builder_add_weights_memory", builder, file, len(file))
    call("mf_builder_add_input", builder, b"x", c.c_int(0), (c.c_int64 * 2)(-1, 5), 2)
    inputs, outputs = (c.c_char_p * 2)(b"x", b"w"), (c.c_char_p * 1)(b"y")
    node = Node(operation=b"Add", inputs=inputs, input_count=2, outputs=outputs, output_count=1)
    call("mf_builder_add_node", builder, node)
    call("mf_builder_add_output", builder, b"y")
    return run(builder, ZEROS)[0]


def test_safetensors_of_each_float_type():
    exact = np.round(WEIGHTS * 16) / 16
    encodings = {
        "F64": exact.astype("f8"),
        "F32": exact,
        "F16": exact.astype("f2"),
        "BF16": (exact.view("u4") >> 16).astype("u2"),
    }
    for dtype, encoded in encodings.items():
        np.testing.assert_array_equal(built_sum(safetensors(encoded.tobytes(), dtype=dtype)), exact)


def test_other_fields_of_safetensors_are_passed_over():
    other = {"dtype": "I8", "shape": [1, [2]], "data_offsets": None}
    file = safetensors(WEIGHTS.tobytes(), dtype="F32", note=other, notes=[other, -1.5, "I8"])
    np.testing.assert_array_equal(built_sum(file), WEIGHTS)


@pytest.mark.parametrize(
    ("entry", "status", "words"),
    [
        ({"dtype": "F8_E4M3"}, UNSUPPORTED, "tensor 'w': the type F8_E4M3"),
        ({"dtype": 3}, INVALID_MODEL, "no 'dtype'"),
        ({"shape": [3, 6]}, INVALID_MODEL, "needs 72"),
        ({"shape": [-3, -5]}, INVALID_MODEL, "not negative"),
        ({"data_offsets": [4, 64]}, INVALID_MODEL, "truncated"),
        ({"data_offsets": [60, 0]}, INVALID_MODEL, "no range"),
        ({"shape": [[3, 5]]}, INVALID_MODEL, "whole numbers"),
        ({"shape": {"shape": [3, 5]}}, INVALID_MODEL, "no list 'shape'"),
        ({"shape": [1] * 7 + [3, 5]}, UNSUPPORTED, "'shape' is longer than the limit of 8"),
        ({"note": json.loads("[" * 31 + "]" * 31)}, UNSUPPORTED, "nests deeper than the limit of 32"),
    ],
)
def test_faults_of_safetensors(entry, status, words):
    expect_refusal(
        status, words, lambda: built_sum(safetensors(WEIGHTS.tobytes(), **{"dtype": "F32"} | entry))
    )
