"""`midframe run` on .npy files, and `inspect` and `bench` on graphs."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.helper import make_node
from onnx_models import identity, input_flags, relative_error, run_model, save_model
from support import DEVICES, fill_the_disk, one_line_error, report, run

VALUES = np.arange(24).reshape(2, 3, 4)


def refusal(model, *flags, status=1):
    return one_line_error("run", model, "--output-dir", "out", "--device", "cpu", *flags, status=status)


def product():
    weights = np.random.default_rng(0).normal(size=(32, 8)).astype("f4")
    nodes = [make_node("MatMul", ["x", "w"], ["p"]), make_node("Add", ["p", "b"], ["y"])]
    inputs = {"x": ("f4", ["batch", "rows", 32]), "b": ("f4", [8])}
    return save_model(nodes, inputs, {"y": ("f4", ["batch", "rows", 8])}, {"w": weights}), weights


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize(
    "kind", ["<f4", ">f4", "<f8", ">f8", ">f2", "i1", ">i2", "<i4", ">i8", "u1", ">u2", "<u8"]
)
def test_every_kind_of_npy_gives_the_same_numbers(version, kind):
    values = VALUES if "u" in kind else VALUES - 9
    for order in "CF":
        with open("x.npy", "wb") as file:
            np.lib.format.write_array(file, values.astype(kind, order=order), version)
        result = run_model(identity([2, 3, 4]), "--input", "x.npy")["y"]
        assert result.dtype == "f4"
        np.testing.assert_array_equal(result, values)


@pytest.mark.parametrize("kind", ["f4", "f2", "i1", "u1", "i4", "i8", "?"])
@pytest.mark.parametrize("shape", [(), (5,), (0, 3), (2, 1, 2)])
def test_outputs_keep_their_type_and_shape(kind, shape):
    values = (np.arange(np.prod(shape)).reshape(shape) + 1) % 2
    result = run_model(identity(shape, kind), *input_flags({"x": values}))["y"]
    np.testing.assert_array_equal(result, np.asarray(values, kind), strict=True)


@pytest.mark.parametrize(
    ("values", "kind", "words"),
    [
        ([1, 0.5], "i8", "int64 cannot hold the value 0.5"),
        ([1, np.nan], "i4", "int32 cannot hold the value nan"),
        ([1, 256], "u1", "uint8 cannot hold the value 256"),
        ([1, -1], "u1", "uint8 cannot hold the value -1"),
        ([1, 2], "?", "bool cannot hold the value 2"),
        ([1, 1e39], "f4", "fp32 cannot hold the value 1e+39"),
        ([1, 70000], "f2", "fp16 cannot hold the value 70000"),
        (np.uint64([1, 2**63]), "i8", "int64 cannot hold"),
        ([1, 1j], "f4", "<c16"),
        (["a", "b"], "f4", "<U1"),
        ([None, 1], "f4", "|O"),
        (np.zeros(2, [("shape", "f4")]), "f4", "records"),
    ],
)
def test_a_conversion_that_would_lose_meaning_is_refused(values, kind, words):
    error = refusal(identity([2], kind), *input_flags({"x": np.array(values)}))
    assert error.startswith('midframe: input0.npy, for the input "x": ')
    assert words in error


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda file: file[:-1], "needs 96 bytes of elements, but there are 95"),
        (lambda file: file[:40], "ends within its header"),
        (lambda file: file[:7], "ends within its header"),
        (lambda file: file[:6] + b"\2\0\0\0\1\0" + file[10:], "65536 bytes; the limit is 65535"),
        (lambda file: file[:6] + b"\4" + file[7:], "version 4"),
        (lambda file: file.replace(b"(2, 3, 4)", b"(2,-3, 4)"), "shape is damaged"),
        (
            lambda file: file.replace(b"(2, 3, 4), }" + b" " * 17, b"(4611686018427387904, 4, 4),}"),
            "needs more than",
        ),
        (lambda file: file.replace(b"descr", b"other"), "no 'descr'"),
        (lambda file: b"PK\3\4" + file, ".npz"),
        (lambda file: b"1,2,3\n", "neither a .npy file nor"),
    ],
)
def test_a_damaged_npy_is_refused(damage, words):
    np.save("x.npy", VALUES.astype("f4"))
    Path("x.npy").write_bytes(damage(Path("x.npy").read_bytes()))
    assert words in refusal(identity([2, 3, 4]), "--input", "x.npy")


def test_a_wrong_shape_is_refused_by_name():
    for shape in [(2, 4, 3), (24,), (3, 4)]:
        error = refusal(identity([2, 3, 4], source="colour"), *input_flags({"colour": np.zeros(shape)}))
        assert "colour" in error
        assert str(list(shape)) in error


def test_a_picture_may_lack_its_batch_axis():
    assert run_model(identity(["n", 2, 3, 4]), *input_flags({"x": VALUES}))["y"].shape == (1, 2, 3, 4)


def test_wrong_calls_say_what_the_model_takes():
    model, _ = product()
    np.save("x.npy", np.zeros((1, 2, 32)))
    assert '"b" [8]' in refusal(model, "--input", "x=x.npy", status=2)
    assert 'no input "z"; its inputs are "x", "b"' in refusal(model, "--input", "z=x.npy", status=2)
    assert "NAME=FILE" in refusal(model, "--input", "x.npy", status=2)
    assert "twice" in refusal(model, "--input", "x=x.npy", "--input", "x=x.npy", status=2)
    assert "--precision" in refusal(model, "--precision", "int4", status=2)
    assert "--output-dir" in one_line_error("run", model, status=2)
    assert "absent.npy: cannot read" in refusal(model, "--input", "x=absent.npy", "--input", "b=x.npy")


def test_names_and_files_may_hold_an_equals_sign():
    np.save("lr=1.npy", VALUES)
    model = identity([2, 3, 4], source="a=b")
    for word in ["a=b=lr=1.npy", "lr=1.npy"]:
        np.testing.assert_array_equal(run_model(model, "--input", word)["y"], VALUES)


def test_outputs_whose_names_collide_get_a_file_each():
    names = ["a/b", "a:b", "a_b", "a_b_2", "../größe", "A_B"]
    nodes = [make_node("Add", ["x", f"c{i}"], [name]) for i, name in enumerate(names)]
    constants = {f"c{i}": np.float32([i]) for i in range(len(names))}
    model = save_model(nodes, {"x": ("f4", [1])}, dict.fromkeys(names, ("f4", [1])), constants)
    warnings = run("run", model, *input_flags({"x": [0]}), "--output-dir", "new/folder").stderr
    found = {path.stem: np.load(path).item() for path in Path("new/folder").iterdir()}
    assert found == {"a_b_3": 0, "a_b_4": 1, "a_b": 2, "a_b_2": 3, ".._gr__e": 4, "A_B_5": 5}
    assert '"a:b" goes to a_b_4.npy' in warnings


def test_an_output_replaces_neither_an_input_nor_a_folder():
    model = identity([1], targets=["y", "z"])
    Path("out").mkdir()
    np.save("out/y.npy", [1.0])
    assert "also an input" in refusal(model, "--input", "out/y.npy")
    assert run_model(model, "--input", "out/y.npy", "--replace-input")["y"].dtype == "f4"
    os.remove("out/y.npy")
    os.remove("out/z.npy")
    Path("out/z.npy").mkdir()
    assert "z.npy: cannot write" in refusal(model, *input_flags({"x": [1]}))


@pytest.mark.parametrize("device", DEVICES)
def test_the_precisions(device):
    model, weights = product()
    x = np.random.default_rng(1).normal(size=(2, 5, 32)).astype("f4")
    flags = input_flags({"b": np.zeros(8), "x": x})

    def result(precision):
        return run_model(model, *flags, "--precision", precision, device=device)["y"]

    assert relative_error(result("fp32"), x @ weights) < 1e-6
    assert relative_error(result("fp16-weights"), x @ weights.astype("f2").astype("f4")) < 1e-6
    assert 1e-5 < relative_error(result("fp16"), x @ weights) < 2e-3


def test_an_input_may_decide_a_shape():
    nodes = [make_node("Reshape", ["x", "to"], ["y"])]
    model = save_model(nodes, {"x": ("f4", [2, 3, 4]), "to": ("i8", [2])}, {"y": ("f4", [None, None])})
    flags = input_flags({"x": VALUES, "to": [6, -1]})
    np.testing.assert_array_equal(run_model(model, *flags)["y"], VALUES.reshape(6, 4))
    assert '"to"' in report("inspect", model)["obstacle"]
    assert report("inspect", model, *flags[2:])["plan"]["outputs"][0]["shape"] == [6, 4]
    assert report("bench", "--model", model, *flags[2:], "--runs", 1, "--warm-up", 0)["results"][0]["check"][
        "passed"
    ]


def test_external_data_is_found_beside_the_model():
    model, weights = product()
    Path("elsewhere").mkdir()
    onnx.save(
        onnx.load(model), "elsewhere/m.onnx", save_as_external_data=True, location="w.bin", size_threshold=0
    )
    flags = input_flags({"x": np.eye(32)[None], "b": np.zeros(8)})
    np.testing.assert_array_equal(run_model("elsewhere/m.onnx", *flags)["y"][0], weights)


def test_all_that_is_lacking_is_named_as_plain_text():
    title = "\x1b]0;title\x07"
    nodes = [
        make_node("Relu", [title], ["a"]),
        make_node("Unique", ["a"], ["b"]),
        make_node("Odd\x1b[2J", ["b"], ["y"], domain="custom"),
    ]
    model = save_model(nodes, {title: ("f4", ["\x1b[31m"])}, {"y": ("f4", [1])})
    listing = report("inspect", model)
    assert sorted(listing["unsupported"]) == ["Unique", "custom.Odd\x1b[2J"]
    assert (listing["plan"], listing["inputs"][0]["name"]) == (None, title)
    for shown in [run("inspect", model).stdout, refusal(model)]:
        assert "Unique" in shown
        assert "Odd\\x1b[2J" in shown
        assert "\x1b" not in shown


def test_inspect_plans_once_the_shapes_are_known():
    model, _ = product()
    listing = report("inspect", model)
    assert listing["inputs"][0] == {
        "name": "x",
        "type": "fp32",
        "shape": ["batch", "rows", 32],
        "fixed": False,
    }
    assert {each["name"]: each["nodes"] for each in listing["operators"]} == {"Add": 1, "MatMul": 1}
    assert (listing["unsupported"], listing["plan"], listing["opset"]) == ([], None, 21)
    assert "--dimension" in listing["obstacle"]
    for flags in [["--dimension", "rows=7"], ["--shape", "x=1x7x32"]]:
        assert report("inspect", model, *flags)["plan"]["outputs"][0]["shape"] == [1, 7, 8]
    assert (
        "planned as [3, 7, 8]"
        in run("inspect", model, "--dimension", "rows=7", "--dimension", "batch=3").stdout
    )


def test_a_shape_for_one_input_comes_before_that_for_all():
    plan = report("inspect", product()[0], "--shape", "8", "--shape", "x=1x7x32")["plan"]
    assert [each["shape"] for each in plan["inputs"]] == [[1, 7, 32], [8]]


@pytest.mark.parametrize("device", DEVICES)
def test_bench_times_a_model_and_keeps_its_outputs(device):
    model, weights = product()
    x = np.random.default_rng(1).normal(size=(2, 5, 32)).astype("f4")
    call = ["bench", "--model", model, "--device", device, "--runs", 3, "--warm-up", 0]
    (result,) = report(*call, *input_flags({"x": x, "b": np.ones(8)}), "--output-dir", "out", "--profile")[
        "results"
    ]
    assert (result["runs"], result["check"]["passed"]) == (3, True)
    assert sum(step["flops"] for step in result["steps"]) == result["flops"] >= 2 * 10 * 32 * 8
    assert relative_error(np.load("out/y.npy"), x @ weights + 1) < 1e-6
    assert "x [1, 9, 32], generated" in run(*call, "--dimension", "rows=9").stdout
    assert "--model" in one_line_error("bench", "--dimension", "rows=9", status=2)


def test_a_write_that_fails_half_way_keeps_the_old_outputs():
    model, flags = identity([1, 3, 40, 40]), input_flags({"x": np.ones((3, 40, 40))})
    Path("out").mkdir()
    for file, call in [("out/y.npy", ["--output-dir", "out"]), ("y.pfm", ["--picture", "y.pfm"])]:
        Path(file).write_text("old")
        error = one_line_error("run", model, *flags, *call, "--device", "cpu", preexec_fn=fill_the_disk)
        assert f"{file}: cannot write" in error
        assert Path(file).read_text() == "old"


def test_two_runs_on_one_output_leave_one_whole_file():
    model = identity([1 << 20])
    for value in range(2):
        np.save(f"{value}.npy", np.full(1 << 20, value, "f4"))
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda value: run_model(model, "--input", f"{value % 2}.npy"), range(4)))
    assert os.listdir("out") == ["y.npy"]
    assert np.ptp(np.load("out/y.npy")) == 0


def test_a_git_lfs_pointer_is_no_model():
    Path("model.onnx").write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n")
    assert "LFS" in refusal("model.onnx")
    assert "LFS" in one_line_error("inspect", "model.onnx")
