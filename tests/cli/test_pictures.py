"""Pictures into and out of `midframe run`, against Pillow."""

import numpy as np
import pytest
from onnx.helper import make_node
from onnx_models import identity, input_flags, run_model, save_model
from PIL import Image
from support import (
    one_line_error,
    read_exr,
    read_pfm,
    report,
    run,
    stack,
    to_srgb,
    unstack,
    write_exr,
    write_pfm,
    write_png,
)

CODES = np.random.default_rng(0).integers(0, 256, (30, 44, 3), "u1")
PLANES = CODES.transpose(2, 0, 1)[None] / 255
FILTERS = {
    "nearest": Image.NEAREST,
    "linear": Image.BILINEAR,
    "cubic": Image.BICUBIC,
    "lanczos": Image.LANCZOS,
}


@pytest.fixture(autouse=True)
def picture(in_empty_folder):
    write_png("in.png", CODES)


def tensor_of(shape, *flags, kind="f4", file="in.png"):
    return run_model(identity(shape, kind), "--input", file, *flags)["y"]


def resized(size, name="cubic", box=None):
    planes = [Image.fromarray(plane.astype("f4")).resize(size, FILTERS[name], box) for plane in PLANES[0]]
    return np.clip([planes], 0, 1)


def assert_close(actual, expected):
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, atol=2e-5)


def test_the_shape_chooses_layout_and_channels():
    luma = CODES @ [0.299, 0.587, 0.114] / 255
    assert_close(tensor_of([1, 3, 30, 44]), PLANES)
    assert_close(tensor_of(["n", "c", "h", "w"]), PLANES)
    assert_close(tensor_of(["n", "h", "w", 3]), CODES[None] / 255)
    assert_close(tensor_of([3, "h", "w"]), PLANES[0])
    assert_close(tensor_of([1, 1, 30, 44]), luma[None, None])
    assert_close(tensor_of([30, 44]), luma)
    assert_close(tensor_of(["h", "w", 4]), np.dstack([CODES / 255, np.ones_like(luma)]))
    assert_close(
        tensor_of(["n", "h", "w", "c"], "--layout", "nhwc", "--channels", "BG"), CODES[None, ..., :0:-1] / 255
    )


def test_scale_mean_and_deviation():
    flags = ["--channels", "bgr", "--scale", "510/2", "--mean", "-103.5,116,123", "--deviation", "57,58,59"]
    expected = (CODES[..., ::-1] - np.array([-103.5, 116, 123])) / [57, 58, 59]
    assert_close(tensor_of([30, 44, 3], *flags), expected)


def test_integer_inputs_take_the_codes():
    np.testing.assert_array_equal(tensor_of([30, 44, 3], kind="u1"), CODES, strict=True)
    np.testing.assert_array_equal(tensor_of([30, 44, 3], kind="i1"), CODES.astype(int) - 128)


def test_float_files_are_taken_as_they_are_unless_asked():
    light = (CODES / 100).astype("f4")
    write_exr("in.exr", unstack(light, "") | {"depth.Z": light[..., 0] * 9})
    write_pfm("in.pfm", light)
    assert_close(tensor_of([30, 44, 3], file="in.exr"), light)
    assert_close(tensor_of([30, 44], "--layer", "depth.Z", file="in.exr"), light[..., 0] * 9)
    assert_close(tensor_of([30, 44, 3], "--encoding", "srgb", file="in.pfm"), to_srgb(light))
    assert_close(to_srgb(tensor_of([30, 44, 3], "--encoding", "linear")), CODES / 255)


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("size", [(9, 7), (71, 49), (44, 11), (1, 1)])
def test_resizing_is_pillows(name, size):
    assert_close(tensor_of([1, 3, size[1], size[0]], "--filter", name), resized(size, name))


def test_the_ways_to_meet_a_size():
    assert_close(tensor_of([1, 3, 22, 22], "--resize", "crop"), resized((22, 22), box=(7, 0, 37, 30)))
    padded = np.pad(resized((22, 15)) - 0.5, [(0, 0), (0, 0), (0, 7), (0, 0)])
    assert_close(tensor_of([1, 3, 22, 22], "--resize", "pad", "--mean", 0.5), padded)
    assert_close(tensor_of([1, 3, "h", "w"], "--size", "20x10"), resized((20, 10)))
    assert_close(tensor_of([1, 3, "h", "w"], "--dimension", "h=10"), resized((44, 10)))


def test_an_option_may_be_for_one_input():
    tensor = ("f4", [1, 3, 30, 44])
    model = save_model([make_node("Sub", ["a", "b"], ["y"])], {"a": tensor, "b": tensor}, {"y": tensor})
    flags = ["--input", "a=in.png", "--input", "b=in.png", "--scale", "a=5", "--scale", 2]
    assert_close(run_model(model, *flags)["y"], 3 * PLANES)


@pytest.mark.parametrize(
    ("shape", "flags", "words", "status"),
    [
        ([1, 3, 8, 8], ["--resize", "none"], "the picture is 44x30, but the model takes 8x8", 1),
        ([1, 3, 8, 8], ["--size", "9x9"], "--size is 9x9", 1),
        ([1, 9, 8, 8], [], "no place for 1, 3 or 4 channels", 1),
        ([2, 3, 8, 8], [], "not that of one picture", 1),
        ([8], [], "too few axes", 1),
        ([1, 3, 8, 8], ["--mean", "1,2"], "--mean has 2 numbers", 1),
        ([1, 3, 8, 8], ["--deviation", "1,0,1"], "other than 0", 2),
        ([1, 3, 8, 8], ["--scale", "z=2"], 'no input "z"', 2),
        ([1, 3, 8, 8], ["--picture", "out.bmp"], "must end in", 2),
        ([1, 4, 8, 8], ["--picture", "out.jpg"], "four channels", 1),
    ],
)
def test_a_picture_that_does_not_fit_is_refused(shape, flags, words, status):
    assert words in one_line_error(
        "run", identity(shape), "--input", "in.png", "--output-dir", "out", *flags, status=status
    )


@pytest.mark.parametrize(
    ("shape", "kind"),
    [([1, 3, 30, 44], "f4"), ([1, 30, 44, 3], "f2"), ([30, 44, 3], "u1"), ([3, 30, 44], "i1")],
)
def test_a_picture_comes_back_as_it_went_in(shape, kind):
    run("run", identity(shape, kind), "--input", "in.png", "--picture", "out.png")
    np.testing.assert_array_equal(Image.open("out.png"), CODES)


def test_ranges_of_an_output_picture():
    values = np.array([[[-10, 0, 10], [30, np.nan, np.inf]]], "f4")
    call = ["run", identity([1, 2, 3], targets=["y", "z"]), *input_flags({"x": values})]
    flags = ["--picture", "y=y.png", "--picture", "z=z.png", "--normalise", "--range", "z=10,-15"]
    assert [each["range"] for each in report(*call, *flags)["pictures"]] == [[-10, 30], [10, -15]]
    np.testing.assert_array_equal(Image.open("y.png"), [[0, 64, 128], [255, 0, 255]])
    np.testing.assert_array_equal(Image.open("z.png"), [[204, 102, 0], [0, 0, 0]])
    assert "see --range" in run(*call, "--picture", "y=y.png").stderr
    assert run(*call, "--picture", "y=y.pfm", "--picture", "z=z.exr").stderr == ""
    np.testing.assert_array_equal(read_pfm("y.pfm")[..., 0], values[0])
    np.testing.assert_array_equal(stack(read_exr("z.exr")[0], "", "Y")[..., 0], values[0])
