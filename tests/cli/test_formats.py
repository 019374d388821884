"""TIFF, and unusual JPEG and PNG files, against tifffile, Pillow and the tools of libjpeg."""

import io
import itertools
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tifffile
from image_files import P3_COLORANTS, add_chunk, from_srgb, quickly, result_of, table_profile
from onnx_models import identity, run_model
from PIL import Image, ImageCms
from support import noisy_ramp, one_line_error, read_exr, stack, to_srgb, unstack, write_exr, write_png

NOISY = noisy_ramp(channels=4)[1]
CODES = np.round(NOISY * 255).astype("u1")
WORDS = np.round(NOISY * 65535).astype("u2")
PICTURE = Image.fromarray(CODES[..., :3])


def samples_of(file, channels=3):
    return run_model(identity([24, 40, channels]), "--input", file)["y"]


def refusal_of(file):
    return one_line_error("denoise", file, "-o", "out.exr", "--device", "cpu")


@pytest.mark.parametrize(
    ("samples", "white", "options"),
    [
        (CODES, 255, {"rowsperstrip": 7}),
        (WORDS, 65535, {"byteorder": ">", "compression": "zlib", "predictor": True}),
        (WORDS, 65535, {"tile": (16, 32), "planarconfig": "separate", "bigtiff": True}),
        (WORDS.astype("u4") * 65537, 2**32 - 1, {}),
        (NOISY.astype("f2") * 9, 1, {"tile": (16, 16)}),
        (NOISY * 9 - 1, 1, {"planarconfig": "separate", "byteorder": ">"}),
        (NOISY.astype("f8"), 1, {}),
    ],
)
def test_tiff_of_every_type_and_layout(samples, white, options):
    stored = samples.transpose(2, 0, 1) if "planarconfig" in options else samples
    tifffile.imwrite("in.tif", stored, photometric="rgb", extrasamples=["unassalpha"], **options)
    np.testing.assert_allclose(samples_of("in.tif", 4), samples / white, atol=1e-6)


@pytest.mark.parametrize(
    ("mode", "compression"),
    [("1", "group4"), ("P", "packbits"), ("LA", "tiff_lzw"), ("CMYK", "raw"), ("YCbCr", "jpeg")],
)
def test_tiff_is_read_as_pillow_reads_it(mode, compression):
    PICTURE.convert(mode).save("in.tif", compression=compression)
    np.testing.assert_allclose(255 * samples_of("in.tif", 4), Image.open("in.tif").convert("RGBA"), atol=0.01)


def test_tiff_in_which_zero_is_white():
    tifffile.imwrite("in.tif", WORDS[..., 0], photometric="miniswhite")
    np.testing.assert_allclose(samples_of("in.tif", 1), 1 - WORDS[..., :1] / 65535, atol=1e-6)


def test_tiff_that_states_no_colour_model():
    tifffile.imwrite("in.tif", CODES[..., :3], photometric="rgb")
    entry = struct.pack("<2HI", 262, 3, 1)
    Path("in.tif").write_bytes(Path("in.tif").read_bytes().replace(entry, struct.pack("<2HI", 263, 3, 1), 1))
    np.testing.assert_allclose(255 * samples_of("in.tif"), PICTURE, atol=1e-4)


def test_tiff_to_tiff_keeps_its_type_text_and_other_channels():
    samples = np.dstack([WORDS, WORDS[::-1, :, 0]])
    extras = ["unassalpha", "unspecified"]
    tifffile.imwrite(
        "in.tif", samples, photometric="rgb", extrasamples=extras, software="renderer", metadata=None
    )
    quickly("in.tif", "out.tif", "--alpha", "keep")
    with tifffile.TiffFile("out.tif") as file:
        page, found = file.pages[0], file.asarray()
    assert (page.software, page.extrasamples) == ("renderer", (2, 0))
    np.testing.assert_array_equal(found[..., 3:], samples[..., 3:], strict=True)
    np.testing.assert_allclose(found[..., :3], 65535 * to_srgb(result_of("in.tif")), atol=0.6)


def test_the_depths_of_a_tiff_output():
    write_exr("in.exr", unstack(NOISY[..., :3] * 2, ""))
    light = result_of("in.exr")
    quickly("in.exr", "out.tiff")
    np.testing.assert_array_equal(tifffile.imread("out.tiff"), light, strict=True)
    for bits in [8, 16]:
        quickly("in.exr", "out.tiff", "--bit-depth", bits)
        np.testing.assert_allclose(tifffile.imread("out.tiff"), (2**bits - 1) * to_srgb(light), atol=0.6)


def test_an_associated_alpha_multiplies_the_codes():
    color, alpha = np.array([0.8, 0.6, 0.4]), 0.5
    samples = np.full((24, 40, 4), 65535 * np.append(color * alpha, alpha)).round().astype("u2")
    tifffile.imwrite("in.tif", samples, photometric="rgb", extrasamples=["assocalpha"])
    for output in ["out.exr", "out.png", "out.tif"]:
        quickly("in.tif", output)
    light = stack(read_exr("out.exr")[0], "") / alpha
    np.testing.assert_allclose(light.mean((0, 1)), from_srgb(color), rtol=0.05)  # The denoiser's own bias.
    write_png("opaque.png", np.full((24, 40, 3), 65535 * color).astype("u2"))
    straight = to_srgb(result_of("opaque.png"))
    np.testing.assert_allclose(np.asarray(Image.open("out.png"))[..., :3] / 255, straight, atol=0.005)
    np.testing.assert_allclose(tifffile.imread("out.tif")[..., :3] / 65535, straight * alpha, atol=1e-4)


def test_files_of_several_pictures_are_refused_but_previews_are_not():
    for name in ["in.png", "in.tif"]:
        PICTURE.save(name, save_all=True, append_images=[PICTURE.rotate(180)])
        assert "as a file of its own" in refusal_of(name)
    with tifffile.TiffWriter("in.tif") as file:
        file.write(CODES[..., :3])
        file.write(CODES[::2, ::2, :3], subfiletype=1)
    np.testing.assert_allclose(255 * samples_of("in.tif"), PICTURE, atol=1e-4)


def test_tiff_pages_of_halving_sizes_are_levels():
    def write_pages(steps):
        with tifffile.TiffWriter("in.tif") as file:
            for step in steps:
                file.write(CODES[::step, ::step, :3], photometric="rgb")

    write_pages([1, 2, 4, 8, 16, 32, 64])
    np.testing.assert_allclose(255 * samples_of("in.tif"), PICTURE, atol=1e-4)
    for steps in [[1, 2, 2], [1, 3], [64, 64]]:
        write_pages(steps)
        assert "several pages" in refusal_of("in.tif")


def test_tiff_whose_first_picture_is_not_all_of_it_is_refused():
    tifffile.imwrite("raw.tif", CODES[..., :3], subfiletype=1)
    assert "begins with a preview" in refusal_of("raw.tif")
    tifffile.imwrite("volume.tif", np.stack([CODES, CODES]), photometric="rgb", volumetric=True)
    assert "each slice" in refusal_of("volume.tif")


def test_tiff_with_absurd_tiles_is_refused():
    tifffile.imwrite("in.tif", NOISY, photometric="rgb", tile=(16, 16), compression="zlib")
    with tifffile.TiffFile("in.tif", mode="r+") as file:
        for tag in ["TileWidth", "TileLength"]:
            file.pages[0].tags[tag].overwrite(20000)
    assert "tile of the TIFF file exceeds the limit" in refusal_of("in.tif")


def test_tiff_of_signed_integers_is_refused_by_name():
    tifffile.imwrite("in.tif", WORDS[..., 0].astype("i2"))
    assert "16-bit signed" in refusal_of("in.tif")


def test_the_light_levels_of_an_hdr_png_are_kept():
    write_png("in.png", CODES[..., :3])
    chunks = {b"mDCV": bytes(range(24)), b"cLLI": bytes(range(8))}
    for kind, body in chunks.items():
        add_chunk("in.png", kind, body)
    quickly("in.png", "out.png")
    for kind, body in chunks.items():
        assert kind + body in Path("out.png").read_bytes()


def jpeg_bytes(**options):
    PICTURE.save(file := io.BytesIO(), "jpeg", **options)
    return file.getvalue()


@pytest.mark.parametrize("progressive", [False, True])
def test_an_odd_jpeg_is_read_unless_pixels_are_missing(progressive):
    whole = jpeg_bytes(progressive=progressive)
    odd = whole.replace(b"JFIF\0\1", b"JFIF\0\2").replace(b"\xff\xdb", b"\0\0\0\xff\xdb", 1)
    for content in [odd, odd[:2] + bytes(2) + odd[2:], odd[:-2], odd[:-2] + bytes(9) + odd[-2:] + b"trailer"]:
        Path("in.jpg").write_bytes(content)
        np.testing.assert_allclose(255 * samples_of("in.jpg"), Image.open(io.BytesIO(whole)), atol=1e-4)
    for end in [-20, odd.rindex(b"\xff\xc4"), odd.rindex(b"\xff\xda")]:
        Path("in.jpg").write_bytes(odd[:end])
        assert "truncated" in refusal_of("in.jpg")


def test_a_jpeg_with_too_many_scans_is_refused():
    whole = jpeg_bytes(progressive=True)
    first = whole.index(b"\xff\xda")
    scan = whole[first : whole.index(b"\xff\xc4", first)]
    Path("in.jpg").write_bytes(whole[:first] + scan * 500 + whole[first:])
    assert "limit of 500" in refusal_of("in.jpg")


def test_cmyk_jpeg_with_and_without_a_profile():
    inks = Image.frombytes("CMYK", PICTURE.size, CODES.tobytes())
    inks.save("in.jpg")
    np.testing.assert_allclose(255 * samples_of("in.jpg"), Image.open("in.jpg").convert("RGB"), atol=1.01)
    light = np.reshape(
        [np.subtract(1, v[:3]) * (1 - v[3]) for v in itertools.product([0, 1], repeat=4)], [2] * 4 + [3]
    )
    profile = table_profile(b"CMYK", light @ P3_COLORANTS)
    inks.save("in.jpg", icc_profile=profile)
    srgb = ImageCms.createProfile("sRGB")
    exact = {"outputMode": "RGB", "flags": ImageCms.Flags.NOOPTIMIZE}
    expected = ImageCms.profileToProfile(Image.open("in.jpg"), io.BytesIO(profile), srgb, **exact)
    np.testing.assert_allclose(255 * samples_of("in.jpg"), expected, atol=1.01)
    quickly("in.jpg", "out.jpg")
    assert "icc_profile" not in Image.open("out.jpg").info


@pytest.mark.parametrize("flags", ["-precision 12", "-precision 16 -lossless 1", "-arithmetic"])
def test_jpeg_is_read_as_djpeg_reads_it(flags):
    PICTURE.save("in.ppm")
    subprocess.run(["cjpeg", *flags.split(), "-outfile", "in.jpg", "in.ppm"], check=True)
    unpacked = subprocess.run(["djpeg", "-pnm", "in.jpg"], check=True, capture_output=True).stdout
    _, _, white, codes = unpacked.split(b"\n", 3)
    expected = np.frombuffer(codes, "u1" if white == b"255" else ">u2").reshape(24, 40, 3) / int(white)
    np.testing.assert_allclose(samples_of("in.jpg"), expected, atol=1e-5)
