"""RoiAlign and DeformConv against ONNX Runtime."""

import numpy as np
import pytest
from graphs import expect_match, expect_refusal, noise, on_cpu_or_in_full, oracle, parse, relative_error
from library import INVALID_ARGUMENT, INVALID_MODEL, UNSUPPORTED, run

MAPS = noise(2, 6, 13, 17)


def aligning(attributes, opset=16):
    return parse(
        f"""g (float[2, 6, h, w] x, float[n, 4] boxes, int64[n] images) => (float[] y) {{
        y = RoiAlign <output_height = 3, output_width = 7, {attributes}> (x, boxes, images) }}""",
        opset,
    )


def regions(count=40):
    """Some leave the map, and half have whole coordinates, where a rounding would change the grid."""
    random = np.random.default_rng(1)
    corners = random.uniform(-12, 50, (count, 2))
    boxes = np.float32(np.hstack([corners, corners + random.uniform(0, 70, (count, 2))]))
    boxes[::2] = boxes[::2] // 4 * 4
    return {"x": MAPS, "boxes": boxes, "images": random.integers(0, 2, count)}


@pytest.mark.parametrize(
    ("opset", "attributes"),
    [
        (10, "sampling_ratio = 2"),
        (16, "sampling_ratio = 0"),
        (16, 'coordinate_transformation_mode = "output_half_pixel"'),
        (16, 'mode = "max"'),
        (16, 'mode = "max", sampling_ratio = 3'),
    ],
)
def test_roi_align(opset, attributes):
    expect_match(aligning(f"spatial_scale = 0.25, {attributes}", opset), regions())


def test_computed_boxes_stay_wide_in_fp16():
    model = parse("""g (float[1, 2, 2, 4000] x, float[2, 4] b, int64[2] images) => (float[] y) {
        boxes = Add (b, b) y = RoiAlign <output_width = 4> (x, boxes, images) }""")
    boxes = np.float32([[1900.3, 0, 1902.1, 1], [1500.7, 0, 1503.2, 1]])
    expect_match(
        model, {"x": noise(1, 2, 2, 4000), "b": boxes, "images": np.int64([0, 0])}, 2e-3, precision="fp16"
    )


def test_boxes_of_nonsense_give_zeros_and_disturb_no_other():
    model, inputs = aligning("spatial_scale = 0.25"), regions(8)
    (expected,) = oracle(model, inputs)
    inputs["boxes"][:4] = [
        [np.nan] * 4,
        [0, 0, np.inf, 9],
        [-3e38, -3e38, 3e38, 3e38],
        [-6e7, -6e7, 6e7, 6e7],
    ]
    (found,) = run(model, inputs)
    np.testing.assert_allclose(found[:4], 0, atol=1e-9)
    assert relative_error(found[4:], expected[4:]) <= 1e-5


@pytest.mark.parametrize("index", [-1, len(regions()["x"]), 2**40])
def test_a_box_in_an_image_that_does_not_exist_fails_the_run(index):
    inputs = regions(8)
    inputs["images"][5] = index
    model = aligning("spatial_scale = 0.25")
    expect_refusal(INVALID_ARGUMENT, "RoiAlign 'y': a batch index is not from 0", lambda: run(model, inputs))


def test_roi_align_names_what_does_not_fit():
    expect_refusal(UNSUPPORTED, "the limit is 64", lambda: run(aligning("sampling_ratio = 65"), regions()))
    model = aligning("sampling_ratio = 1")
    model.graph.input[2].type.tensor_type.ClearField("shape")
    expect_refusal(INVALID_MODEL, "'boxes' is", lambda: run(model, regions() | {"images": np.int64([0])}))


def deforming(attributes, filters, points, size, has_mask=True):
    inputs = {"x": MAPS, "moves": 2 * noise(2, 2 * points, *size)}
    if has_mask:
        inputs["mask"] = noise(2, points, *size)
    ports = ", ".join(f"float{list(a.shape)} {name}" for name, a in inputs.items())
    source = f"""g ({ports}) => (float[] y) {{
        d = DeformConv <{attributes}> (x, w, moves, b, {"mask" if has_mask else '""'}) y = Relu (d) }}"""
    return parse(source, 19, w=noise(*filters), b=noise(filters[0])), inputs


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-5), ("fp16", 3e-3)])
def test_deform_conv(precision, tolerance):
    model, inputs = deforming("pads = [1, 1, 1, 1], offset_group = 2", (8, 6, 3, 3), 18, (13, 17))
    expect_match(model, inputs, tolerance, precision=precision)


@on_cpu_or_in_full
@pytest.mark.parametrize(
    "form",
    [
        ("group = 2, offset_group = 3, strides = [2, 1], dilations = [1, 2]", (4, 3, 2, 3), 18, (6, 13)),
        ("group = 6, pads = [2, 1, 2, 1]", (6, 1, 3, 3), 9, (15, 17), False),
        ("kernel_shape = [1, 1], strides = [3, 3]", (5, 6, 1, 1), 1, (5, 6), False),
    ],
)
def test_deform_conv_forms(form):
    expect_match(*deforming(*form))


def test_deform_conv_names_what_does_not_fit():
    model, inputs = deforming("offset_group = 2", (8, 6, 3, 3), 9, (11, 15))
    expect_refusal(INVALID_MODEL, "'moves' is", lambda: run(model, inputs))
