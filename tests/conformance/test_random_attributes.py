"""Seeded random attributes for the operators that have many, against ONNX Runtime."""

import random

import numpy as np
import pytest
from graphs import IS_FULL_RUN, noise, oracle, parse
from library import DEVICE, run

# A GPU compiles a pipeline for nearly every case.
SEEDS = range(200 if IS_FULL_RUN else 40 if DEVICE == "cpu" else 2)


def numbers(draw, count, least, most):
    return [draw.randint(least, most) for _ in range(count)]


def convolution(draw, shape):
    axes, groups = len(shape) - 2, draw.choice([1, 2, 4])
    attributes = {
        "group": groups,
        "strides": numbers(draw, axes, 1, 3),
        "pads": numbers(draw, 2 * axes, 0, 3),
    }
    attributes["dilations"] = numbers(draw, axes, 1, 2)
    outputs = groups * draw.randint(1, 3)
    return "Conv", attributes, [noise(outputs, 4 // groups, *numbers(draw, axes, 1, 3)), noise(outputs)]


def transposed_convolution(draw, shape):
    axes, groups = len(shape) - 2, draw.choice([1, 2, 4])
    strides = numbers(draw, axes, 1, 4)
    attributes = {"group": groups, "strides": strides, "pads": numbers(draw, 2 * axes, 0, 2)}
    attributes |= {
        "dilations": numbers(draw, axes, 1, 2),
        "output_padding": [draw.randrange(s) for s in strides],
    }
    outputs = draw.randint(1, 3)
    return (
        "ConvTranspose",
        attributes,
        [noise(4, outputs, *numbers(draw, axes, 1, 4)), noise(outputs * groups)],
    )


def pooling(draw, shape):
    axes = len(shape) - 2
    kernel = numbers(draw, axes, 1, 4)
    attributes = {
        "kernel_shape": kernel,
        "strides": numbers(draw, axes, 1, 3),
        "ceil_mode": draw.randint(0, 1),
    }
    attributes["pads"] = [draw.randrange(size) for size in 2 * kernel]
    if draw.randint(0, 1):
        return "MaxPool", attributes, []
    return "AveragePool", attributes | {"count_include_pad": draw.randint(0, 1)}, []


def resizing(draw, shape):
    mode = draw.choice(["nearest", "linear", "cubic"] if len(shape) == 4 else ["nearest"])
    coordinates = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
    attributes = {"mode": mode, "coordinate_transformation_mode": draw.choice(coordinates)}
    if mode == "nearest":
        attributes["nearest_mode"] = draw.choice(["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
    if draw.randint(0, 1):
        return "Resize", attributes, [None, None, shape[:2] + numbers(draw, len(shape) - 2, 1, 20)]
    scales = [1, 1] + [draw.choice([0.5, 0.75, 1.5, 2, 2.3, 4]) for _ in shape[2:]]
    return "Resize", attributes, [None, np.float32(scales)]


def slicing(draw, shape):
    axes = draw.sample(range(-len(shape), 0), 2)
    starts, ends = ([draw.choice([draw.randint(-12, 12), -(2**62), 2**62]) for _ in axes] for _ in range(2))
    return "Slice", {}, [starts, ends, axes, [draw.choice([-3, -1, 1, 1, 2]) for _ in axes]]


def padding(draw, shape):
    mode = draw.choice(["constant", "edge", "reflect", "wrap"])
    pads = [[0, 0, *numbers(draw, len(shape) - 2, -1 if mode == "constant" else 0, 3)] for _ in range(2)]
    return "Pad", {"mode": mode}, [pads[0] + pads[1], np.float32(0.5)]


def sampling(draw, shape):
    shape[2:] = [*shape[2:], 6][: max(len(shape) - 2, 2)]
    modes = ["nearest", "linear", "cubic"] if len(shape) == 4 else ["nearest", "linear"]
    attributes = {"mode": draw.choice(modes), "align_corners": draw.randint(0, 1)}
    attributes["padding_mode"] = draw.choice(["zeros", "border", "reflection"])
    return "GridSample", attributes, [noise(shape[0], *numbers(draw, len(shape) - 2, 2, 5), len(shape) - 2)]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    "family", [convolution, transposed_convolution, pooling, resizing, slicing, padding, sampling]
)
def test_random_attributes(family, seed):
    draw = random.Random(seed)
    shape = [draw.randint(1, 2), 4, *numbers(draw, draw.choice([1, 2, 2, 2, 3]), 5, 9)]
    operator, attributes, operands = family(draw, shape)
    weights = {f"w{i}": operand for i, operand in enumerate(operands) if operand is not None}
    names = "".join(', ""' if operand is None else f", w{i}" for i, operand in enumerate(operands))
    listed = ", ".join(f"{key} = {value!r}" for key, value in attributes.items()).replace("'", '"')
    node = f"{operator} {listed and f'<{listed}>'} (x{names})"
    model = parse(f"net (float{shape} x) => (float[] y) {{ y = {node} }}", 20, **weights)
    inputs = {"x": noise(*shape)}
    (actual,), (expected,) = run(model, inputs), oracle(model, inputs)
    np.testing.assert_allclose(
        actual, expected, atol=5e-5, strict=True, err_msg=f"{shape} {node} {operands[-1:]}"[:300]
    )
