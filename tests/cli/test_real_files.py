"""Files as people have them give the result of clean ones. OpenEXR's own programs write the EXR forms."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from onnx_models import identity, run_model
from PIL import Image
from support import (
    WEIGHTS,
    denoise,
    noisy_ramp,
    one_line_error,
    read_pfm,
    run,
    unstack,
    write_exr,
    write_pfm,
)

CLEAN, NOISY = (pixels.astype("f2") for pixels in noisy_ramp())
NORMAL = np.zeros_like(CLEAN) + np.float16([0, 0, 1])
LAYERS = unstack(NOISY, "") | unstack(CLEAN, "albedo.") | unstack(NORMAL, "N.", "XYZ")
CODES = np.round(NOISY * 255).astype("u1")


def result_of(source):
    denoise(source, "result.pfm", "--quality", "fast")
    return read_pfm("result.pfm")


def openexr(command):
    subprocess.run(command.split(), check=True, capture_output=True)


@pytest.fixture
def expected(in_empty_folder):
    write_exr("plain.exr", LAYERS)
    return result_of("plain.exr")


@pytest.mark.parametrize("flags", ["-t 16 8", "-t 64 64 -z piz", "-m", "-r -u"])
def test_tiled_exr(expected, flags):
    openexr(f"exrmaketiled {flags} plain.exr in.exr")
    assert np.array_equal(result_of("in.exr"), expected)


def test_exr_with_a_part_for_each_layer(expected):
    for name, layer in [("rgba", unstack(NOISY, "")), ("Albedo", unstack(CLEAN, ""))]:
        write_exr(name + ".exr", layer)
    write_exr("lines.exr", unstack(NORMAL, "N.", "XYZ"))
    openexr("exrmaketiled lines.exr tiles.exr")
    openexr("exrmultipart -combine -i Albedo.exr::Albedo tiles.exr::normals rgba.exr::rgba -o in.exr")
    assert np.array_equal(result_of("in.exr"), expected)


@pytest.mark.parametrize("compression", ["dwaa", "dwab", "b44", "pxr24", "htj2k32"])
def test_compressed_exr_is_read_as_openexr_unpacks_it(expected, compression):
    openexr(f"exrmetrics --convert -z {compression} plain.exr -o in.exr")
    openexr("exrmetrics --convert -z none in.exr -o unpacked.exr")
    assert np.array_equal(result_of("in.exr"), result_of("unpacked.exr"))
    np.testing.assert_allclose(result_of("in.exr"), expected, atol=0.02)


def test_exr_far_from_the_origin(expected):
    write_exr("in.exr", LAYERS, origin=(-1000, 70000))
    assert np.array_equal(result_of("in.exr"), expected)


@pytest.mark.parametrize("change", [str.lower, str.upper, str.title])
def test_any_letter_case(expected, change):
    write_exr(change("in.exr"), {change(name): samples for name, samples in LAYERS.items()})
    denoise(change("in.exr"), change("out.pfm"), "--quality", "fast")
    assert np.array_equal(read_pfm(change("out.pfm")), expected)


def test_one_channel_in_each_format():
    grey = NOISY[..., :1]
    write_pfm("grey.pfm", grey)
    write_exr("luminance.exr", {"Y": grey[..., 0]})
    write_pfm("colour.pfm", grey.repeat(3, 2))
    assert np.array_equal(result_of("luminance.exr"), result_of("grey.pfm"))
    np.testing.assert_allclose(result_of("grey.pfm")[..., 0], result_of("colour.pfm").mean(2), rtol=1e-6)


@pytest.mark.parametrize("header", ["PF\n40 24\n1.0\n", "PF\r\n40 24\r\n-1.0\r\n", "PF\r\n40\r\n24\r\n1\r\n"])
def test_pfm_of_either_byte_order_and_line_end(header):
    write_pfm("plain.pfm", NOISY)
    Path("in.pfm").write_bytes(
        header.encode() + NOISY[::-1].astype("<f4" if "-" in header else ">f4").tobytes()
    )
    assert np.array_equal(result_of("in.pfm"), result_of("plain.pfm"))


@pytest.mark.parametrize(
    ("mode", "options"),
    [
        ("1", {}),
        ("L", {}),
        ("LA", {}),
        ("P", {"bits": 4}),
        ("P", {"transparency": 3}),
        ("L", {"transparency": 90}),
    ],
)
def test_png_is_read_as_pillow_reads_it(mode, options):
    picture = Image.fromarray(CODES)
    (picture.quantize(16) if mode == "P" else picture.convert(mode)).save("in.png", **options)
    found = run_model(identity([24, 40, 4], "u1"), "--input", "in.png")["y"]
    np.testing.assert_array_equal(found, Image.open("in.png").convert("RGBA"))


@pytest.mark.parametrize(
    "folder", ["my renders", "été 日本語", "take #2", "100%done", "a=b,c", os.fsdecode(b"latin \xe9")]
)
def test_any_folder(expected, folder, monkeypatch):
    Path(folder).mkdir()
    weights = shutil.copy(WEIGHTS / "rt_hdr_alb_nrm_small.tza", folder)
    model = shutil.copy(identity([2]), folder)
    shutil.copy("plain.exr", f"{folder}/in.1.exr")
    np.save(f"{folder}/x.npy", [1.0, 2.0])

    denoise("plain.exr", f"{folder}/one.pfm", "--weights", weights)
    monkeypatch.setenv("MIDFRAME_WEIGHTS_DIR", folder)
    guide = ["--albedo", f"{folder}/in.1.exr", "--quality", "fast"]
    denoise(f"{folder}/in.#.exr", f"{folder}/out.%d.pfm", "--frames", "1", *guide)
    for name in ["one.pfm", "out.1.pfm"]:
        assert np.array_equal(read_pfm(f"{folder}/{name}"), expected)
    run("run", model, "--input", f"{folder}/x.npy", "--output-dir", folder, "--device", "cpu")
    assert list(np.load(f"{folder}/y.npy")) == [1, 2]


@pytest.mark.parametrize(
    "call",
    [
        "denoise in.pfm -o out.pfm --weights pointer",
        "oidn-denoise --hdr in.pfm -w pointer",
        "upscale in.#.exr -o out.#.exr --frames 1-2 --near 1 --far 9 --fov 40 --model pointer",
        "run pointer --output-dir out",
        "run model.onnx --input pointer --output-dir out",
        "inspect pointer",
        "bench --model pointer",
        "bench --upscale --model pointer",
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_git_lfs_pointer_is_named(call, line_end):
    write_pfm("in.pfm", NOISY)
    identity([2])
    Path("pointer").write_text(
        "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", newline=line_end
    )
    error = one_line_error(*call.split())
    assert "pointer: " in error
    assert "Git LFS" in error
