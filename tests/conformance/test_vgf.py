"""Arm's upscaler network against its test vectors, byte for byte."""

import numpy as np
import pytest
from graphs import IS_FULL_RUN, expect_refusal, shared
from library import DEVICE, INVALID_MODEL, UNSUPPORTED, Model, Runner

FILES = ["nss_v0_1_1_int8.vgf", "nss_v0_1_1_int8_format03.vgf"]


def runner_for(name, tensor, **options):
    model = Model(shared("nss") / name)
    return Runner(model, {model.inputs[0].name.decode(): tensor[None]}, **options)


@pytest.mark.parametrize("passes", [True, False])
@pytest.mark.parametrize("case", ["min8x8", "noise", "scene"])
@pytest.mark.parametrize("name", FILES)
def test_outputs_equal_the_vectors(name, case, passes):
    if not passes and DEVICE != "cpu" and not IS_FULL_RUN:
        pytest.skip("only in ./dev test --full")
    vectors = shared("nss/golden_v0_1_1")
    outputs = runner_for(name, np.load(vectors / f"net_{case}_input.npy"), passes=passes).run()
    np.testing.assert_array_equal(np.concatenate(outputs), np.load(vectors / f"net_{case}_outputs.npy"))


def test_the_file_is_described():
    model = Model(shared("nss") / FILES[0])
    assert model.info.format == b"vgf"
    assert [port.extents[: port.rank] for port in model.inputs] == [[-1, -1, -1, 12]]
    assert [port.extents[: port.rank] for port in model.outputs] == [[-1, -1, -1, 4]] * 6
    counts = {use.name.decode(): use.node_count for use in model.operators if use.name.startswith(b"tosa")}
    assert counts == {
        "tosa.CONCAT": 2,
        "tosa.CONV2D": 18,
        "tosa.RESCALE": 18,
        "tosa.RESIZE": 8,
        "tosa.TABLE": 6,
    }


def test_a_size_that_the_strides_do_not_divide_is_refused():
    expect_refusal(
        INVALID_MODEL, "does not divide the width", lambda: runner_for(FILES[0], np.zeros((8, 12, 12), "i1"))
    )


def test_other_formats_and_truncations_are_refused():
    file = (shared("nss") / FILES[0]).read_bytes()
    expect_refusal(UNSUPPORTED, "VGF format 1.4", lambda: Model(file[:8] + b"\1" + file[9:]))
    for size in [4, 127, 128, 27000, 29000, len(file) - 1]:
        expect_refusal(INVALID_MODEL, "truncated", lambda size=size: Model(file[:size]))
