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
from PIL import Image, ImageCms, IptcImagePlugin
from PIL.TiffImagePlugin import IFDRational
from support import noisy_ramp, one_line_error, read_exr, run, stack, to_srgb, unstack, write_exr, write_png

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


@pytest.mark.parametrize(("unit", "white"), [(None, 65535), (1, 255), (256, 65280), (257, 65535)])
@pytest.mark.parametrize("index_type", ["u1", "u2"])
def test_tiff_with_a_palette_keeps_its_depth(index_type, unit, white):
    random, count = np.random.default_rng(2), np.iinfo(index_type).max + 1
    palette = (random.integers(0, 256 if unit else 65536, (3, count)) * (unit or 1)).astype("u2")
    indices = random.integers(0, count, (24, 40)).astype(index_type)
    tifffile.imwrite("in.tif", indices, photometric="palette", colormap=palette)
    np.testing.assert_allclose(samples_of("in.tif"), palette.T[indices] / white, atol=1e-6)
    quickly("in.tif", "out.tif")
    assert tifffile.imread("out.tif").dtype == ("u1" if unit else "u2")


@pytest.mark.parametrize("kind", ["u1", "i1", "u2"])
def test_tiff_in_lab_keeps_its_precision_and_gamut(kind):
    size = np.dtype(kind).itemsize
    codes = WORDS[..., :3] if size == 2 else CODES[..., :3]
    tifffile.imwrite("in.tif", codes.view(kind), photometric="cielab")
    # CIE's formulas, and the matrix from XYZ under D50 to Rec. 709 with Bradford's adaptation.
    a, b = np.moveaxis(codes[..., 1:].view(f"i{size}") / 256 ** (size - 1), 2, 0)
    y = (codes[..., 0] / (256**size - 1) * 100 + 16) / 116
    roots = np.stack([y + a / 500, y, y - b / 200], 2)
    xyz = np.where(roots > 6 / 29, roots**3, 3 * (6 / 29) ** 2 * (roots - 4 / 29)) * [0.9642, 1, 0.8249]
    matrix = [[3.1342, -1.6172, -0.4907], [-0.9787, 1.9161, 0.0334], [0.0720, -0.2290, 1.4057]]
    expected = xyz @ np.transpose(matrix)
    assert expected.min() < -0.1
    np.testing.assert_allclose(samples_of("in.tif"), expected, atol=1e-3)
    assert "Lab" in refusal_to_replace("in.tif")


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


def warnings_of(source, output, *flags):
    return run("denoise", source, "-o", output, "--device", "cpu", "--quality", "fast", *flags).stderr


def refusal_to_replace(file, *flags):
    before = Path(file).read_bytes()
    line = one_line_error("denoise", file, "-o", file, "--replace-input", "--device", "cpu", *flags)
    assert Path(file).read_bytes() == before
    return line


def test_a_lossy_replacement_is_refused_under_another_spelling_of_the_path():
    PICTURE.convert("CMYK").save("in.jpg")
    before = Path("in.jpg").read_bytes()
    line = one_line_error("denoise", "in.jpg", "-o", "absent/../in.jpg", "--replace-input", "--device", "cpu")
    assert "is not replaced, because its CMYK inks" in line
    assert Path("in.jpg").read_bytes() == before


@pytest.mark.parametrize(("kind", "white"), [("u4", 2**32 - 1), ("f8", 1)])
def test_wide_tiff_samples_that_are_not_denoised_stay_exactly(kind, white):
    others = np.random.default_rng(1).uniform(0.9, 1, (24, 40, 3))
    samples = (np.dstack([NOISY[..., :3].clip(0, 1), others]) * white).astype(kind)
    extras = ["unspecified", "unassalpha", "unspecified"]
    tifffile.imwrite("in.tif", samples, photometric="rgb", extrasamples=extras)
    light = result_of("in.tif")
    assert "beside colour and alpha are left out" in warnings_of("in.tif", "out.png")
    assert "also rounds the channels" in refusal_to_replace("in.tif", "--bit-depth", 16)
    assert warnings_of("in.tif", "in.tif", "--replace-input") == ""
    with tifffile.TiffFile("in.tif") as file:
        found = file.asarray()
        assert file.pages[0].extrasamples == (0, 2, 0)
    np.testing.assert_array_equal(found[..., 3:], samples[..., 3:], strict=True)
    np.testing.assert_allclose(found[..., :3] / white, light if kind == "f8" else to_srgb(light), atol=1e-6)


@pytest.mark.parametrize("subifds", [0, 2])
def test_a_tiff_pyramid_is_made_anew_from_the_result(subifds):
    options = {"photometric": "rgb", "extrasamples": ["unspecified"], "tile": (16, 32), "metadata": None}
    with tifffile.TiffWriter("in.tif") as file:
        file.write(NOISY, subifds=subifds, description="oiio:SHA-1=ABC oiio:Other=1", **options)
        for step in (2, 4):
            file.write(NOISY[::step, ::step], subfiletype=1, **options)
    assert warnings_of("in.tif", "in.tif", "--replace-input") == ""
    with tifffile.TiffFile("in.tif") as file:
        first, *levels = [file.pages[0], *file.pages[0].pages] if subifds else file.pages
        assert (len(file.pages), first.description) == (3 - subifds, "oiio:Other=1")
        for step, level in zip((2, 4), levels, strict=True):
            assert (level.subfiletype, level.tile) == (1, (16, 32))
            np.testing.assert_array_equal(level.asarray()[..., 3], NOISY[::step, ::step, 3])
            red = Image.fromarray(first.asarray()[..., 0].copy())
            wanted = red.resize((40 // step, 24 // step), Image.Resampling.BILINEAR)
            np.testing.assert_allclose(level.asarray()[..., 0], wanted, atol=1e-5)


def test_tiff_to_tiff_keeps_tags_that_it_does_not_know():
    tags = {33550: (0.5, 0.25, 0.0), 33303: "periodic,clamp", 33300: 640, 33304: 1.5, 65000: "ours"}
    tags[34665] = {36867: "2020:01:02 03:04:05", 33434: IFDRational(1, 4), 34855: 200}
    tags[34853] = {1: "N", 2: (IFDRational(1), IFDRational(2), IFDRational(7, 2))}
    PICTURE.save("in.tif", tiffinfo=tags)
    quickly("in.tif", "out.tif")
    before, after = (Image.open(name).getexif() for name in ("in.tif", "out.tif"))
    for tag in (33550, 33303, 33300, 33304, 65000):
        assert after[tag] == before[tag]
    for tag in (34665, 34853):
        assert after.get_ifd(tag) == before.get_ifd(tag) != {}


def test_what_a_tiff_would_lose_is_refused():
    def write_layers(size):
        data = b"Adobe Photoshop Document Data Block\0MIB8ryaL" + struct.pack("<I", size) + bytes(size)
        tifffile.imwrite("in.tif", CODES[..., :3], extratags=[(37724, 7, len(data), data, True)])

    write_layers(64)
    assert "Photoshop layers" in one_line_error("denoise", "in.tif", "-o", "out.tif", "--device", "cpu")
    assert "only the composite" in warnings_of("in.tif", "out.png")
    write_layers(0)
    assert warnings_of("in.tif", "out.tif") == ""
    with tifffile.TiffWriter("in.tif") as file:
        file.write(CODES[..., :3])
        file.write(CODES[:8, :4, :3], subfiletype=1, photometric="rgb")
    assert "further pictures" in refusal_to_replace("in.tif")
    for name in ("inks.tif", "inks.jpg"):
        PICTURE.convert("CMYK").save(name)
        assert "CMYK" in refusal_to_replace(name)


def test_halves_become_floats_for_values_beyond_their_range():
    # Wide primaries give larger components in Rec. 709.
    red = np.full((24, 40, 3), [60000, 3000, 3000], "f2")
    wide = [(319, 5, 6, [708, 1000, 292, 1000, 170, 1000, 797, 1000, 131, 1000, 46, 1000], True)]
    tifffile.imwrite("in.tif", red, photometric="rgb", extratags=wide)
    light = result_of("in.tif")
    assert light.max() > 70000
    assert warnings_of("in.tif", "out.exr") == ""
    np.testing.assert_array_equal(stack(read_exr("out.exr")[0], ""), light, strict=True)

    # The result overshoots an input that is saturated.
    write_exr("in.exr", unstack(np.full((24, 40, 3), 65504, "f2"), ""))
    light = result_of("in.exr")
    assert light.max() > 65520
    quickly("in.exr", "out.exr")
    np.testing.assert_array_equal(stack(read_exr("out.exr")[0], ""), light, strict=True)
    assert "clamped" in warnings_of("in.exr", "out.exr", "--bit-depth", 16)
    assert "clamped" in refusal_to_replace("in.exr", "--bit-depth", 16)


def test_overscan_is_not_cut_in_silence():
    for origin, is_cut in [((-4, 0), True), ((0, 9), True), ((2, 2), False)]:
        write_exr("in.exr", unstack(NOISY[..., :3], ""), origin=origin, display=(48, 32))
        assert ("overscan" in warnings_of("in.exr", "out.png")) == is_cut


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


def test_an_unmarked_tiff_page_is_a_level_only_if_it_shows_the_first():
    def write_pages(first, second):
        with tifffile.TiffWriter("in.tif") as file:
            for page in (first, second):
                file.write(np.asarray(page), photometric="rgb")

    for method in (Image.Resampling.BOX, Image.Resampling.LANCZOS, Image.Resampling.NEAREST):
        write_pages(PICTURE, PICTURE.resize((20, 12), method))
        assert warnings_of("in.tif", "out.tif") == ""
    noise = np.random.default_rng(1).integers(0, 256, (2, 24, 40, 3), "u1")
    dim = CODES[..., :3] // 4
    labelled = dim[::2, ::2].copy()
    labelled[5, 5] = 255
    for pages in [(PICTURE, 255 - CODES[::2, ::2, :3]), (noise[0], noise[1, ::2, ::2]), (dim, labelled)]:
        write_pages(*pages)
        assert "several pages" in refusal_to_replace("in.tif")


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


def test_a_radiance_pictures_exposure_survives_a_change_of_format():
    pixels = b"\n-Y 2 +X 2\n" + bytes([128, 64, 32, 128] * 4)
    Path("plain.hdr").write_bytes(b"#?RADIANCE\nEXPOSURE=0\n" + pixels)
    lines = b"EXPOSURE=4\nCOLORCORR=2 1 0.5\nEXPOSURE= 5e-1\nCOLORCORR=0.75 1 1\n"
    Path("in.hdr").write_bytes(b"#?RADIANCE\n" + lines + pixels)
    for source, output in ["plain.hdr", "plain.exr"], ["in.hdr", "out.exr"], ["in.hdr", "out.tif"]:
        quickly(source, output)
    (plain, untagged), (channels, attributes) = read_exr("plain.exr"), read_exr("out.exr")
    np.testing.assert_array_equal(stack(channels, ""), stack(plain, ""))
    assert "whiteLuminance" not in untagged
    nits, correction = 179 / 2, "COLORCORR=1.5 1 0.5"
    assert attributes["whiteLuminance"] == struct.pack("<f", nits)
    assert attributes["comments"].decode() == correction
    quickly("out.exr", "again.tif")
    quickly("out.tif", "again.exr")
    assert read_exr("again.exr")[1]["whiteLuminance"] == struct.pack("<f", nits)
    with tifffile.TiffFile("out.tif") as first, tifffile.TiffFile("again.tif") as second:
        assert first.pages[0].tags[37439].value == second.pages[0].tags[37439].value == nits
        assert first.pages[0].description == correction
    assert "EXPOSURE" in run("denoise", "in.hdr", "-o", "out.pfm", "--device", "cpu").stderr


def jpeg_segment(number, body):
    return bytes([0xFF, 0xE0 + number]) + struct.pack(">H", len(body) + 2) + body


def write_jpeg_with(early=b"", late=b"", trailer=b"", **options):
    PICTURE.save("in.jpg", **options)
    plain = Path("in.jpg").read_bytes()
    Path("in.jpg").write_bytes(plain[:2] + early + plain[2:-2] + late + plain[-2:] + trailer)


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_keeps_iptc_and_other_segments(progressive):
    caption = b"\x1c\x02\x78\x00\x05Dunes"
    iptc = jpeg_segment(13, b"Photoshop 3.0\x008BIM\x04\x04\0\0" + struct.pack(">I", len(caption)) + caption)
    others = [jpeg_segment(5, b"maker\xff\xd9 notes"), jpeg_segment(1, b"http://ns.adobe.com/xap/1.0/\0<x/>")]
    write_jpeg_with(iptc + others[0], others[1], bytes(9), progressive=progressive, restart_marker_blocks=1)
    assert warnings_of("in.jpg", "in.jpg", "--replace-input") == ""
    with Image.open("in.jpg") as image:
        assert IptcImagePlugin.getiptcinfo(image) == {(2, 120): b"Dunes"}
    assert [Path("in.jpg").read_bytes().count(each) for each in [*others, b"JFIF"]] == [1, 1, 1]


MOTION_XMP = jpeg_segment(1, b'http://ns.adobe.com/xap/1.0/\0<x Camera:MotionPhoto="1" dc:creator="Ada"/>')
VIDEO = b"\0\0\0\x18ftypmp42"


def test_a_motion_photo_keeps_its_credits():
    write_jpeg_with(MOTION_XMP, trailer=VIDEO)
    warnings_of("in.jpg", "out.jpg")
    assert MOTION_XMP in Path("out.jpg").read_bytes()


@pytest.mark.parametrize("kind", ["second picture", "video", "credentials"])
def test_a_jpeg_is_not_replaced_if_it_holds_what_cannot_be_kept(kind):
    if kind == "second picture":
        PICTURE.save("in.jpg", "MPO", save_all=True, append_images=[PICTURE])
        gone, cause = b"MPF\0", "data after its picture"
    elif kind == "video":
        write_jpeg_with(MOTION_XMP, trailer=VIDEO)
        gone, cause = b"ftypmp42", "a video"
    else:
        write_jpeg_with(jpeg_segment(11, b"JP\0\1\0\0\0\1jumbc2pa"))
        gone, cause = b"c2pa", "content credentials"
    assert gone in Path("in.jpg").read_bytes()
    assert cause in refusal_to_replace("in.jpg")
    assert cause in warnings_of("in.jpg", "out.jpg")
    assert gone not in Path("out.jpg").read_bytes()


def replacing_call(command, file):
    if command == "oidn-denoise":
        return [command, "--device", "cpu", "--quality", "fast", "--ldr", file, "-o", f"./{file}"]
    return [
        command,
        identity([24, 40, 3]),
        "--device",
        "cpu",
        "--input",
        file,
        "--picture",
        file,
        "--replace-input",
    ]


@pytest.mark.parametrize("command", ["oidn-denoise", "run"])
def test_other_commands_replace_only_an_input_that_loses_nothing(command):
    colour = unstack(NOISY[..., :3], "")
    write_exr("layers.exr", colour | unstack(NOISY[..., :3], "diffuse."))
    Image.fromarray(CODES).save("alpha.png")
    write_jpeg_with(trailer=b"a video")
    causes = {"layers.exr": "3 of its 6 channels", "alpha.png": "3 of its 4", "in.jpg": "data after"}
    if command == "run":
        write_png("deep.png", WORDS[..., :3])
        write_exr("crop.exr", colour, origin=(2, 2), display=(64, 64))
        PICTURE.save("noted.jpg", comment="take 3")
        PICTURE.save("noted.tif", artist="Ann")
        causes |= {
            "deep.png": "rounded",
            "crop.exr": "windows",
            "noted.jpg": "metadata",
            "noted.tif": "metadata",
        }
    for file, cause in causes.items():
        before = Path(file).read_bytes()
        assert cause in run(*replacing_call(command, file), status=1).stderr
        assert Path(file).read_bytes() == before
    write_exr("plain.exr", colour)
    for file in ("plain.png", "plain.jpg", "plain.tif"):
        PICTURE.save(file)
    for file in Path().glob("plain.*"):
        before = file.stat().st_ino
        run(*replacing_call(command, file.name))
        assert file.stat().st_ino != before
