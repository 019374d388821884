"""A picture looks the same in every format: its colours, its orientation and the shape of its pixels."""

import io
import itertools
import struct
import subprocess
from pathlib import Path

import numpy as np
import orbit
import pytest
import tifffile
from image_files import (
    P3_COLORANTS,
    add_chunk,
    chromaticities,
    color_exif,
    from_srgb,
    gamma_profile,
    icc_profile,
    quickly,
    result_of,
    table_profile,
    text_attribute,
)
from onnx_models import identity, run_model
from PIL import Image, ImageCms, ImageOps
from support import noisy_ramp, read_exr, run, stack, to_srgb, unstack, write_exr, write_pfm, write_png

NOISY = noisy_ramp()[1]
CODES = np.round(NOISY * 255).astype("u1")
# The published matrices to linear Rec. 709.
FROM_ACESCG = [[1.70505, -0.62179, -0.08326], [-0.13026, 1.14080, -0.01055], [-0.02400, -0.12897, 1.15297]]
FROM_ADOBE = [[1.39835, -0.39835, 0], [0, 1, 0], [0, -0.04293, 1.04293]]
FROM_P3 = [[1.22494, -0.22494, 0], [-0.04206, 1.04206, 0], [-0.01964, -0.07864, 1.09827]]
FROM_REC2020 = [[1.66049, -0.58764, -0.07285], [-0.12455, 1.13290, -0.00835], [-0.01815, -0.10058, 1.11873]]
FROM_XYZ = [[3.24097, -1.53738, -0.49861], [-0.96924, 1.87597, 0.04156], [0.05563, -0.20398, 1.05697]]
P3_PROFILE = gamma_profile(2, P3_COLORANTS)
ORIENTATION = 0x0112


def converted(light, matrix):
    return light @ np.transpose(matrix)


def denoised_as_light(light, content="ldr"):
    write_pfm("light.pfm", light)
    return result_of("light.pfm", "--content", content)


def shown(path):
    """sRGB codes, as a viewer that reads profiles and orientation has them."""
    picture = ImageOps.exif_transpose(Image.open(path))
    if profile := picture.info.get("icc_profile"):
        picture = ImageCms.profileToProfile(picture, io.BytesIO(profile), ImageCms.createProfile("sRGB"))
    return np.asarray(picture).astype(int)


def tensor_of(file, *flags):
    return run_model(identity(["h", "w", 3]), "--input", file, *flags)["y"]


@pytest.mark.parametrize(
    ("attribute", "matrix"),
    [
        (chromaticities([0.713, 0.293, 0.165, 0.83, 0.128, 0.044, 0.32168, 0.33767]), FROM_ACESCG),
        (chromaticities([1, 0, 0, 1, 0, 0, 1 / 3, 1 / 3]), FROM_XYZ),
        (text_attribute("colorInteropID", "lin_rec2020_scene"), FROM_REC2020),
        (text_attribute("arnold/color_space", "ACEScg"), FROM_ACESCG),
        (text_attribute("arnold/color_space", "ACES - ACEScg"), FROM_ACESCG),
        (text_attribute("arnold/color_space", "linear"), np.eye(3)),
        (text_attribute("arnold/color_space", "scene-linear Rec.709-sRGB"), np.eye(3)),
        (text_attribute("unreal/colorSpace/destination", "ACEScg"), FROM_ACESCG),
        (text_attribute("colorInteropID", "studio:lin_ap1_scene"), FROM_ACESCG),
        (text_attribute("colorInteropID", "unknown"), np.eye(3)),
        (chromaticities([0] * 8), np.eye(3)),
    ],
)
def test_the_primaries_of_an_exr(attribute, matrix):
    write_exr("in.exr", unstack(NOISY, ""), more=[attribute])
    light = denoised_as_light(NOISY, "hdr")
    for output in ["out.exr", "out.png"]:
        quickly("in.exr", output)
    channels, attributes = read_exr("out.exr")
    assert np.array_equal(stack(channels, ""), light)
    assert attributes[attribute[0]] == attribute[2]
    np.testing.assert_allclose(result_of("in.exr"), converted(light, matrix), atol=2e-4)
    np.testing.assert_allclose(shown("out.png"), 255 * to_srgb(converted(light, matrix)), atol=0.6)


@pytest.mark.parametrize(
    ("key", "name"),
    [
        ("colorInteropID", "ocio:acescct_ap1_scene"),
        ("arnold/color_space", "ACEScct"),
        ("unreal/colorSpace/destination", "Linear ARRI Wide Gamut 4"),
    ],
)
def test_an_unknown_space_is_kept_but_not_converted(key, name):
    write_exr("in.exr", unstack(NOISY, ""), more=[text_attribute(key, name)])
    quickly("in.exr", "out.exr")
    assert read_exr("out.exr")[1][key] == name.encode()
    for output in ["out.png", "out.pfm"]:
        refusal = run("denoise", "in.exr", "-o", output, "--quality", "fast", status=1)
        assert f'colour space "{name}"' in refusal.stderr
        assert not Path(output).exists()


def test_unknown_codes_of_a_png_are_kept_but_not_converted():
    logarithmic = bytes([1, 9, 0, 1])
    write_png("in.png", CODES)
    add_chunk("in.png", b"cICP", logarithmic)
    quickly("in.png", "out.png")
    assert b"cICP" + logarithmic in Path("out.png").read_bytes()
    assert "cICP 1/9" in run("denoise", "in.png", "-o", "out.jpg", "--quality", "fast", status=1).stderr


@pytest.mark.parametrize(
    ("space", "index", "is_adobe"),
    [(0xFFFF, "R03", True), (2, "R98", True), (0xFFFF, "R98", False), (1, "R03", False)],
)
def test_a_jpeg_may_be_adobe_rgb_by_its_exif_alone(space, index, is_adobe):
    Image.fromarray(CODES).save("in.jpg", exif=color_exif(space, index))
    values = np.asarray(Image.open("in.jpg")) / 255
    light = denoised_as_light(values ** (563 / 256) if is_adobe else from_srgb(values))
    wanted = converted(light, FROM_ADOBE) if is_adobe else light
    np.testing.assert_allclose(result_of("in.jpg"), wanted, atol=5e-4)
    quickly("in.jpg", "out.png")
    np.testing.assert_allclose(shown("out.png"), 255 * to_srgb(wanted), atol=2)


def pq_light(values):
    power = values ** (32 / 2523)
    return 10000 / 203 * (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (16384 / 2610)


@pytest.mark.parametrize(
    ("kind", "body", "curve", "matrix"),
    [
        (b"gAMA", struct.pack(">I", 100000), np.asarray, np.eye(3)),
        (b"gAMA", struct.pack(">I", 55556), lambda v: v**1.8, np.eye(3)),
        (
            b"cHRM",
            struct.pack(">8I", 31270, 32900, 68000, 32000, 26500, 69000, 15000, 6000),
            from_srgb,
            FROM_P3,
        ),
        (b"cICP", bytes([9, 16, 0, 1]), pq_light, FROM_REC2020),
        (b"cICP", bytes([1, 13, 0, 0]), lambda v: from_srgb((255 * v - 16) / 219), np.eye(3)),
    ],
    ids=["linear", "gamma", "primaries", "pq", "narrow range"],
)
def test_the_colour_chunks_of_a_png(kind, body, curve, matrix):
    write_png("in.png", CODES)
    add_chunk("in.png", kind, body)
    light = denoised_as_light(curve(CODES / 255), "hdr" if curve in (np.asarray, pq_light) else "ldr")
    np.testing.assert_allclose(result_of("in.png"), converted(light, matrix), atol=1e-3, rtol=1e-3)
    for output in ["out.png", "out.tif"]:
        quickly("in.png", output)
    assert kind + body in Path("out.png").read_bytes()
    codes = np.asarray(Image.open("out.png")).astype(float)
    assert np.all(curve(np.maximum(codes - 0.6, 0) / 255) <= light)
    assert np.all(light <= curve((codes + 0.6) / 255))
    np.testing.assert_allclose(shown("out.tif"), 255 * to_srgb(converted(light, matrix)), atol=2)


@pytest.mark.parametrize(
    ("source", "output"), [("jpg", "png"), ("png", "tif"), ("tif", "jpg"), ("jpg", "jpg")]
)
def test_a_wide_gamut_profile_is_applied_or_kept(source, output):
    source, output = "in." + source, "out." + output
    Image.fromarray(CODES).save(source, icc_profile=P3_PROFILE)
    light = denoised_as_light((np.asarray(Image.open(source)) / 255) ** 2)
    np.testing.assert_allclose(result_of(source), converted(light, FROM_P3), atol=5e-4)
    quickly(source, output)
    assert Image.open(output).info["icc_profile"] == P3_PROFILE
    wanted = Image.fromarray(np.round(255 * np.sqrt(light)).astype("u1"))
    if output == "out.jpg":
        wanted.save("wanted.jpg", quality=95, subsampling=0)
        wanted = Image.open("wanted.jpg")
    assert np.abs(np.asarray(Image.open(output), int) - wanted).mean() < 0.1


def test_a_jpeg_profile_that_is_numbered_from_zero_as_blenders_is():
    Image.fromarray(CODES).save("in.jpg", icc_profile=P3_PROFILE)
    Path("odd.jpg").write_bytes(Path("in.jpg").read_bytes().replace(b"PROFILE\0\1", b"PROFILE\0\0"))
    np.testing.assert_allclose(255 * tensor_of("odd.jpg", "--encoding", "srgb"), shown("odd.jpg"), atol=1.5)


def test_hlg_gives_the_light_of_its_reference_display():
    """ITU-R BT.2408 has a grey card at 38% and 26 cd/m2, and white at 75% and 203 cd/m2."""
    write_png("in.png", np.full((2, 2, 3), [[[0.38 * 65535], [0.75 * 65535]]]).astype("u2"))
    add_chunk("in.png", b"cICP", bytes([9, 18, 0, 1]))
    np.testing.assert_allclose(
        203 * tensor_of("in.png", "--encoding", "linear")[0, :, 1], [26, 203], atol=0.5
    )


def test_profiles_of_grey_and_of_tables():
    Image.fromarray(CODES[..., 0]).save("grey.png", icc_profile=gamma_profile(1.5))
    np.testing.assert_allclose(
        result_of("grey.png"), denoised_as_light((CODES[..., :1] / 255) ** 1.5), atol=1e-4
    )
    corners = np.reshape(list(itertools.product([0, 1], repeat=3)), (2, 2, 2, 3)) @ P3_COLORANTS
    Image.fromarray(CODES).save("tables.png", icc_profile=table_profile(b"RGB ", corners))
    np.testing.assert_allclose(
        255 * tensor_of("tables.png", "--encoding", "srgb"), shown("tables.png"), atol=1.5
    )


def test_a_float_tiff_says_that_it_is_linear():
    write_pfm("in.pfm", NOISY)
    quickly("in.pfm", "out.tif")
    with tifffile.TiffFile("out.tif") as file:
        Image.new("RGB", (1, 1), (51, 102, 204)).save("probe.png", icc_profile=file.pages[0].iccprofile)
    np.testing.assert_allclose(shown("probe.png")[0, 0], 255 * to_srgb(np.array([0.2, 0.4, 0.8])), atol=1)


def test_the_primaries_of_a_tiff():
    def rationals(tag, *thousandths):
        return tag, 5, len(thousandths), [n for value in thousandths for n in (round(10 * value), 10000)]

    tags = [rationals(318, 312.7, 329), rationals(319, 680, 320, 265, 690, 150, 60)]
    tifffile.imwrite("in.tif", NOISY, photometric="rgb", extratags=tags)
    np.testing.assert_allclose(
        tensor_of("in.tif", "--encoding", "linear"), converted(NOISY, FROM_P3), atol=1e-4
    )


def test_a_profile_whose_curve_is_a_table_does_not_clip_floats():
    table = np.round(65535 * np.linspace(0, 1, 256) ** 2).astype(">u2")
    profile = icc_profile(b"GRAY", {"kTRC": struct.pack(">4s4xI", b"curv", 256) + table.tobytes()})
    tifffile.imwrite("in.tif", np.float32([[0.2, 1, 5]]), iccprofile=profile)
    np.testing.assert_allclose(tensor_of("in.tif", "--encoding", "linear")[0, :, 0], [0.04, 1, 5], atol=1e-4)


def test_the_primaries_and_pixels_of_a_radiance_file():
    header = "#?RADIANCE\nPIXASPECT=0.5\nPRIMARIES=.68 .32 .265 .69 .15 .06 .3127 .329\n\n-Y 2 +X 2\n"
    Path("in.hdr").write_bytes(header.encode() + 4 * bytes([128, 64, 32, 128]))
    found = tensor_of("in.hdr", "--encoding", "linear", "--picture", "out.png")
    np.testing.assert_allclose(found[0, 0], converted([0.5, 0.25, 0.125], FROM_P3), atol=1e-4)
    assert Image.open("out.png").info["aspect"] == (1, 2)


def save_turned(path, orientation):
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    Image.fromarray(CODES).save(path, exif=exif)


@pytest.mark.parametrize("orientation", range(2, 9))
def test_every_orientation(orientation):
    source = "in." + ["png", "jpg", "tif"][orientation % 3]
    save_turned("tagged.png", orientation)
    save_turned(source, orientation)
    upright = shown(source if source == "in.jpg" else "tagged.png")
    np.testing.assert_allclose(255 * tensor_of(source), upright, atol=1e-3)
    write_png("upright.png", shown("tagged.png").astype("u1"))
    for name in ["tagged.png", "upright.png"]:
        quickly(name, "out " + name)
    assert np.array_equal(shown("out tagged.png"), shown("out upright.png"))
    assert Image.open("out tagged.png").getexif()[ORIENTATION] == orientation


def test_another_format_is_upright_and_guides_are_turned_along():
    save_turned("in.jpg", 6)
    write_png("stored.png", CODES)
    write_png("upright.png", np.rot90(CODES, -1))
    quickly("in.jpg", "out.png")
    assert Image.open("out.png").size == (24, 40)
    assert np.array_equal(
        result_of("in.jpg", "--albedo", "stored.png"), result_of("in.jpg", "--albedo", "upright.png")
    )


def test_the_shape_of_pixels_goes_through_every_format():
    write_exr("square.exr", unstack(NOISY, ""))
    subprocess.run(["exrstdattr", "-pixelAspectRatio", "1.5", "square.exr", "in.exr"], check=True)
    for source, output in itertools.pairwise(["in.exr", "a.png", "b.jpg", "c.jpg", "d.tif", "e.exr"]):
        quickly(source, output)
    assert Image.open("a.png").info["aspect"] == Image.open("c.jpg").info["jfif_density"] == (2, 3)
    assert Image.open("d.tif").info["resolution"] == (2, 3)
    assert read_exr("e.exr")[1]["pixelAspectRatio"] == struct.pack("<f", 1.5)
    Image.fromarray(CODES).save("print.jpg", dpi=(300, 300))
    quickly("print.jpg", "print.png")
    assert Image.open("print.png").info["dpi"] == pytest.approx((300, 300), abs=0.01)


def test_run_gives_a_model_the_colours_that_it_expects():
    Image.fromarray(CODES).save("in.png", icc_profile=P3_PROFILE)
    light = converted((CODES / 255) ** 2, FROM_P3)
    np.testing.assert_allclose(tensor_of("in.png", "--encoding", "linear"), light, atol=5e-4)
    np.testing.assert_allclose(tensor_of("in.png", "--encoding", "srgb"), to_srgb(light), atol=2e-3)
    np.testing.assert_allclose(tensor_of("in.png", "--picture", "out.png"), CODES / 255, atol=1e-6)
    assert np.array_equal(shown("out.png"), shown("in.png"))
    Image.fromarray(CODES[..., 0]).save("grey.png", icc_profile=gamma_profile(1))
    run_model(identity(["h", "w", 1]), "--input", "grey.png", "--picture", "out.png")
    assert Image.open("out.png").info["icc_profile"] == gamma_profile(1)


def test_upscale_keeps_the_look():
    passes = {"Z": NOISY[..., 0] + 5} | unstack(0 * NOISY, "Vector.", "XY")
    write_exr(
        "in.1.exr", unstack(NOISY, "") | passes, more=[text_attribute("colorInteropID", "lin_ap1_scene")]
    )
    for output in ["out.#.exr", "out.#.png"]:
        files = ["in.#.exr", "-o", output, "--frames", "1", "--model", orbit.model()]
        run("upscale", *files, *orbit.CAMERA, "--device", "cpu")
    light = converted(stack(read_exr("out.1.exr")[0], ""), FROM_ACESCG)
    np.testing.assert_allclose(shown("out.1.png"), 255 * to_srgb(light), atol=0.6)


def test_oidn_denoise_keeps_the_look():
    exif = Image.Exif()
    exif[ORIENTATION] = 8
    Image.fromarray(CODES).save("in.png", icc_profile=P3_PROFILE, exif=exif)
    quickly("in.png", "expected.png")
    for output in ["out.png", "out.tif", "out.ppm"]:
        run("oidn-denoise", "--device", "cpu", "--quality", "fast", "--ldr", "in.png", "-o", output)
        np.testing.assert_allclose(shown(output), shown("expected.png"), atol=2)
