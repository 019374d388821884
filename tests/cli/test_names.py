"""Names from a model or an image stay text: on the terminal, in JSON and in the names of files."""

import json
import os
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from onnx.helper import make_node
from onnx_models import identity, save_model
from support import noisy_ramp, one_line_error, run, unstack, write_exr

NOISY = noisy_ramp()[1]
CPU = ["--device", "cpu"]
NAMES = [
    "\x1b[2J\x1b]0;title\x07",
    'a"b\\\n\r\t\x7f',
    "\x9b2J\u202eright\u2028",
    "%s%nb{}$(x)`x`<b>",
    "../../up",
    "/root",
    "..",
    "-",
    "é" * 300,
]
each_name = pytest.mark.parametrize("name", NAMES, ids=range(len(NAMES)))


def expect_plain(shown):
    """Decoding has already shown that it is UTF-8."""
    assert shown
    assert not [c for c in shown.replace("\n", "") if unicodedata.category(c) in ("Cc", "Cf", "Zl")]


def shown_by(*call):
    result = run(*call, *CPU)
    expect_plain(result.stdout + result.stderr)
    return result.stdout


def reported_by(*call):
    shown = shown_by(*call, "--json")
    assert shown.isascii()
    return json.loads(shown)


def model_named(name, operation="Relu"):
    node = make_node(operation, [name + "in"], [name], name=name)
    np.save("x.npy", [-1.0, 2])
    return save_model([node], {name + "in": ("f4", [name])}, {name: ("f4", [name])})


def files_below(folder):
    return {path for path in Path(folder).rglob("*") if path.is_file()}


@each_name
def test_names_in_a_model(name):
    graph = [model_named(name), "--input", "x.npy"]
    bench = ["bench", "--model", *graph, "--runs", 1, "--warm-up", 0]
    before = files_below(".")
    for call in (["run", *graph, "--output-dir", "a/b/c"], ["inspect", *graph], bench):
        shown_by(*call)
        found = reported_by(*call)
        assert found.get("results", [found])[0]["outputs"][0]["name"] == name
    (written,) = files_below(".") - before
    assert (written.parent, list(np.load(written))) == (Path("a/b/c"), [0, 2])
    assert written.name.isascii()
    assert reported_by("inspect", graph[0])["inputs"][0]["shape"] == [name]
    expect_plain(one_line_error("run", graph[0], "--output-dir", "a", status=2))


def test_the_names_of_steps():
    name = "".join(NAMES[:3])
    call = [
        "bench",
        "--model",
        model_named(name),
        "--input",
        "x.npy",
        "--runs",
        1,
        "--warm-up",
        0,
        "--profile",
    ]
    assert r"\x1b[2J" in shown_by(*call)


@each_name
def test_names_in_the_librarys_errors(name):
    model = model_named(name, "Add")  # It lacks an operand.
    expect_plain(one_line_error("run", model, "--input", "x.npy", "--output-dir", "out", *CPU))


@pytest.mark.parametrize("odd", [b"\xff\xfe", b"\0a", b"\xe6\x97"])
def test_names_that_are_no_text_lose_no_output(odd):
    nodes = [make_node("Relu", ["x"], ["y@@1"]), make_node("Neg", ["x"], ["y@@2"])]
    path = Path(save_model(nodes, {"x": ("f4", [2])}, dict.fromkeys(["y@@1", "y@@2"], ("f4", [2]))))
    path.write_bytes(path.read_bytes().replace(b"@@", odd))
    np.save("x.npy", [-1.0, 2])
    call = ["run", path, "--input", "x.npy", "--output-dir", "out"]
    if b"\0" in odd:
        assert "zero byte" in one_line_error(*call, *CPU)
        return
    shown_by(*call)
    assert [list(np.load(each["file"])) for each in reported_by(*call)["outputs"]] == [[0, 2], [1, -2]]


@each_name
def test_names_in_an_image(name):
    name = name[:100]
    write_exr("in.exr", unstack(NOISY, name + "."))
    call = ["denoise", "in.exr", "-o", "out.exr", "--quality", "fast"]
    assert len(shown_by(*call).splitlines()) == 1
    assert reported_by(*call)["frames"][0]["layer"] == name
    expect_plain(one_line_error(*call, "--layer", "other"))
    assert sorted(os.listdir()) == ["in.exr", "out.exr"]


def test_a_control_code_is_spelled_out_and_a_table_stays_aligned():
    write_exr("in.exr", unstack(NOISY, '\x1b[2J"\n.'))
    assert r'"\x1b[2J"\x0a"' in shown_by("denoise", "in.exr", "-o", "out.exr", "--quality", "fast")
    rows = [row for row in shown_by("inspect", identity([1], source="größe")).splitlines() if "fp32" in row]
    assert len(rows) == 2
    assert rows[0].index("fp32") == rows[1].index("fp32")
