"""A U-Net in ONNX as a denoiser's model."""

import ctypes as c
import subprocess
import sys
from pathlib import Path

import numpy as np
from graphs import ROOT, expect_refusal, noise, parse
from library import (
    DEVICE,
    INVALID_MODEL,
    LIBRARY,
    UNSUPPORTED,
    Handle,
    Model,
    call,
    device,
    i32,
    pointer,
    size,
    struct,
)

SRGB, FP32 = 2, 1
HEIGHT, WIDTH = 24, 40

Options = struct(
    width=i32, height=i32, content=i32, guides=i32 * 3, precision=i32, rest=i32 * 2, memory=c.c_uint64,
    model=pointer, weights=pointer,
)  # fmt: skip
Image = struct(
    data=pointer, buffer=pointer, offset=size, width=i32, height=i32, channels=i32, type=i32,
    strides=c.c_int64 * 2,
)  # fmt: skip
Job = struct(input=c.POINTER(Image), guides=pointer * 2, output=c.POINTER(Image), rest=pointer * 3)
PICTURE = (0.5 + 0.1 * noise(HEIGHT, WIDTH, 3)).clip(0, 1)


def denoise(source):
    model = Model(source)
    options = Options(width=WIDTH, height=HEIGHT, content=SRGB, precision=FP32, model=model._as_parameter_)
    denoiser = Handle("denoiser", "mf_denoiser_create", device(DEVICE), options)
    result = np.zeros_like(PICTURE)
    images = [Image(data=a.ctypes.data, width=WIDTH, height=HEIGHT, channels=3) for a in (PICTURE, result)]
    call("mf_denoiser_run", denoiser, Job(input=c.pointer(images[0]), output=c.pointer(images[1])), None)
    return result


def test_an_exported_unet_denoises_like_its_weights(tmp_path):
    LIBRARY.mf_weights_directory.restype = c.c_char_p
    weights = Path(LIBRARY.mf_weights_directory().decode()) / "rt_ldr_small.tza"
    subprocess.run(
        [sys.executable, "-B", ROOT / "tools/export/unet.py", weights, tmp_path / "u.onnx"], check=True
    )
    expected = denoise(weights)
    assert expected.std() < 0.8 * PICTURE.std()
    np.testing.assert_allclose(denoise(tmp_path / "u.onnx"), expected, atol=1e-5)


def test_any_operator_may_stand_in_the_network():
    source = "net (float[n, 3, h, w] x) => (float[] y) { c = Conv (x, k) s = Mul (c, x) y = Sqrt (s) }"
    model = parse(source, k=np.eye(3, dtype="f4").reshape(3, 3, 1, 1) / 4)
    np.testing.assert_allclose(denoise(model), PICTURE / 2, atol=1e-5)


def test_an_index_that_might_stray_is_refused_until_it_is_clipped():
    table = np.linspace(0.25, 0.75, 4, dtype="f4")

    def lookup(clip):
        body = f"s = Mul (x, four) i = Cast <to = 7> (s) j = {clip} y = Gather (table, j)"
        constants = {"table": table, "four": np.float32(4), "first": np.int64(0), "last": np.int64(3)}
        return parse(f"net (float[n, 3, h, w] x) => (float[] y) {{ {body} }}", **constants)

    expect_refusal(UNSUPPORTED, "'y': an index is out of range", lambda: denoise(lookup("Identity (i)")))
    expected = table[(4 * PICTURE).astype(int).clip(0, 3)]
    np.testing.assert_allclose(denoise(lookup("Clip (i, first, last)")), expected, atol=1e-5)


def test_a_model_that_is_no_denoiser_is_refused():
    model = parse("net (float[n, 3] x) => (float[] y) { y = Relu (x) }")
    expect_refusal(INVALID_MODEL, "[1, channels, height, width]", lambda: denoise(model))
