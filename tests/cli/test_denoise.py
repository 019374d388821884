"""`midframe denoise` on input that is fine."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps, PngImagePlugin
from support import (
    DEVICES,
    EXAMPLE,
    WEIGHTS,
    denoise,
    noisy_ramp,
    psnr,
    read_exr,
    read_pfm,
    report,
    run,
    shared_file,
    stack,
    to_srgb,
    unstack,
    write_exr,
    write_pfm,
    write_png,
)

CLEAN, NOISY = noisy_ramp()
CODES = np.round(NOISY * 255).astype("u1")
BEAUTY = "ViewLayer.Combined."


def read_codes(path):
    return np.asarray(Image.open(path)).astype(int)


def write_guided_exr(path):
    normal = np.zeros_like(CLEAN) + np.float32([0, 0, 1])
    write_exr(path, unstack(NOISY, "") | unstack(CLEAN, "albedo.") | unstack(normal, "N.", "XYZ"))
    return normal


@pytest.mark.parametrize(("name", "least_psnr"), [("noisy_4spp.exr", 30.4), ("all_passes_16spp.exr", 32.6)])
def test_blender_render_is_cleaned_and_all_else_is_kept(name, least_psnr):
    source = shared_file("renders/cycles/" + name)
    denoise(source, "out.exr")
    (before, attributes_before), (after, attributes_after) = read_exr(source), read_exr("out.exr")
    reference, _ = read_exr(shared_file("renders/cycles/reference_256spp.exr"))
    assert psnr(to_srgb(stack(after, BEAUTY)), to_srgb(stack(reference, ""))) >= least_psnr
    assert attributes_after == attributes_before | {"type": b"scanlineimage"}
    changed = {channel for channel in before if before[channel].tobytes() != after[channel].tobytes()}
    assert changed == {BEAUTY + component for component in "RGB"}


def test_png_render_with_png_guides():
    folder = shared_file("renders/spheres")
    denoise(
        folder / "spp4.png", "out.png", "--albedo", folder / "albedo.png", "--normal", folder / "normal.png"
    )
    result, reference = read_codes("out.png") / 255, read_codes(folder / "reference.png") / 255
    assert psnr(result[..., :3], reference[..., :3]) >= 39.5


def test_example_says_what_it_chose():
    result = run("denoise", EXAMPLE, "-o", "denoised.exr")
    for name in ["Combined", "Denoising Albedo", "Denoising Normal"]:
        assert f'"ViewLayer.{name}"' in result.stdout
    assert result.stderr == ""


@pytest.mark.parametrize(
    ("flags", "weights"),
    [
        ([], "rt_hdr_alb_nrm"),
        (["--quality", "fast"], "rt_hdr_alb_nrm_small"),
        (["--clean-aux"], "rt_hdr_calb_cnrm_large"),
        (["--prefilter", "--quality", "balanced"], "rt_hdr_calb_cnrm"),
        (["--guides", "albedo"], "rt_hdr_alb"),
        (["--guides", "none", "--prefilter"], "rt_hdr"),
        (["--content", "ldr"], "rt_ldr_alb_nrm"),
        (["--content", "srgb"], "rt_ldr_alb_nrm"),
        (["--content", "albedo"], "rt_alb_large"),
        (["--content", "normal"], "rt_nrm_large"),
        (["--content", "lightmap"], "rtlightmap_hdr"),
        (["--content", "lightmap-directional"], "rtlightmap_dir"),
    ],
)
def test_flags_choose_the_network(flags, weights):
    write_guided_exr("in.exr")
    frame = denoise("in.exr", "out.exr", *flags)
    assert frame["weights"] == weights + ".tza"
    assert frame["layer"] == {"rt_alb_large": "albedo", "rt_nrm_large": "N"}.get(weights, "RGB")


def test_guides_give_one_result_from_layers_files_and_overrides():
    normal = write_guided_exr("in.exr")
    denoise("in.exr", "layers.pfm")
    for name, pixels in [("color", NOISY), ("albedo", CLEAN), ("normal", normal)]:
        write_pfm(name + ".pfm", pixels)
    denoise("color.pfm", "files.pfm", "--albedo", "albedo.pfm", "--normal", "normal.pfm")
    denoise("color.pfm", "other.pfm", "--albedo", "in.exr", "--normal", "in.exr")
    write_exr("odd.exr", unstack(NOISY, "p.") | unstack(CLEAN, "q.") | unstack(normal, "r."))
    denoise("odd.exr", "named.pfm", "--layer", "p", "--albedo-layer", "Q", "--normal-layer", "r")
    assert psnr(read_pfm("layers.pfm"), CLEAN) > psnr(NOISY, CLEAN) + 10
    for name in ["files.pfm", "other.pfm", "named.pfm"]:
        assert np.array_equal(read_pfm(name), read_pfm("layers.pfm"))


def test_guide_flags_with_no_guides_give_a_warning():
    write_pfm("in.pfm", NOISY)
    assert "there are no guides" in run("denoise", "in.pfm", "-o", "out.pfm", "--prefilter").stderr


def test_own_weights_take_only_the_guides_that_they_were_made_for():
    write_guided_exr("in.exr")
    shutil.copy(WEIGHTS / "rt_hdr_alb_small.tza", "mine.tza")
    assert denoise("in.exr", "mine.pfm", "--weights", "mine.tza")["normal"] is None
    denoise("in.exr", "standard.pfm", "--guides", "albedo", "--quality", "fast")
    assert np.array_equal(read_pfm("mine.pfm"), read_pfm("standard.pfm"))


def test_standard_weights_for_other_content_give_a_warning():
    write_pfm("in.pfm", NOISY)
    flags = ["denoise", "in.pfm", "-o", "out.pfm", "--weights", "rt_ldr_small"]
    assert "not trained for hdr" in run(*flags).stderr
    assert "not trained" not in run(*flags, "--content", "ldr").stderr


def test_a_memory_limit_that_cannot_be_met_gives_a_warning():
    write_pfm("in.pfm", NOISY)
    assert "cannot be met" in run("denoise", "in.pfm", "-o", "out.pfm", "--max-memory", "0").stderr
    assert "cannot be met" not in run("denoise", "in.pfm", "-o", "out.pfm", "--max-memory", "900").stderr


def test_every_output_format_shows_the_same_picture():
    write_pfm("in.pfm", NOISY)
    for name in ["out.pfm", "out.EXR", "out.png", "out.jpeg"]:
        denoise("in.pfm", name)
    linear = read_pfm("out.pfm")
    assert np.array_equal(stack(read_exr("out.EXR")[0], ""), linear)
    assert np.abs(read_codes("out.png") - to_srgb(linear) * 255).max() <= 0.501
    assert psnr(read_codes("out.jpeg") / 255, to_srgb(linear)) > 40


def test_kinds_of_png_give_the_same_result():
    palette = Image.fromarray(CODES).quantize(200)
    codes = np.asarray(palette.convert("RGB"))
    palette.save("palette.png")
    write_png("plain.png", codes)
    write_png("interlaced.png", codes, interlaced=True)
    write_png("sixteen bits é.PNG", codes.astype("u2") * 257)
    shutil.copy("plain.png", "misnamed.jpg")
    denoise("plain.png", "expected.pfm")
    for name in ["palette.png", "interlaced.png", "sixteen bits é.PNG", "misnamed.jpg"]:
        denoise(name, "résultat 1.pfm")
        assert np.array_equal(read_pfm("résultat 1.pfm"), read_pfm("expected.pfm")), name


def test_sixteen_bit_grey_png_stays_so_and_keeps_its_text():
    notes = PngImagePlugin.PngInfo()
    notes.add_text("Camera", "left")
    Image.fromarray(np.round(NOISY[..., 0] * 65535).astype("u2")).save("in.png", pnginfo=notes)
    denoise("in.png", "out.png")
    denoise("in.png", "out.pfm")
    assert np.abs(read_codes("out.png") - to_srgb(read_pfm("out.pfm")[..., 0]) * 65535).max() < 0.6
    assert psnr(read_codes("out.png") / 65535, CLEAN[..., 0]) > psnr(NOISY[..., 0], CLEAN[..., 0]) + 6
    assert Image.open("out.png").text == {"Camera": "left"}


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_progressive_jpeg_reads_as_pillow_reads_it_and_keeps_its_orientation(mode):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(CODES).convert(mode).save("in.jpg", progressive=True, exif=exif)
    ImageOps.exif_transpose(Image.open("in.jpg")).save("same.png")
    for source, output in [("in.jpg", "a.pfm"), ("same.png", "b.pfm"), ("in.jpg", "out.jpg")]:
        denoise(source, output)
    assert np.array_equal(read_pfm("a.pfm"), read_pfm("b.pfm"))
    assert (Image.open("out.jpg").mode, Image.open("out.jpg").getexif()[0x0112]) == (mode, 6)


@pytest.mark.parametrize("channels", [2, 4])
def test_alpha_is_kept_or_denoised(channels):
    clean, noisy = noisy_ramp(channels=channels)
    Image.fromarray(np.round(noisy * 255).astype("u1")).save("in.png")
    denoise("in.png", "kept.png")
    denoise("in.png", "denoised.png", "--alpha", "denoise")
    before, kept, denoised = (read_codes(name) for name in ["in.png", "kept.png", "denoised.png"])
    assert np.array_equal(kept[..., -1], before[..., -1])
    assert np.array_equal(denoised[..., :-1], kept[..., :-1])
    assert psnr(denoised[..., -1] / 255, clean[..., -1]) > psnr(noisy[..., -1], clean[..., -1]) + 6


def soft_disc(samples):
    """The share of a few samples that hit a disc which is out of focus."""
    y, x = np.mgrid[:48, :64]
    coverage = np.clip((22 - np.hypot(x - 32, y - 24)) / 14, 0, 1)
    return (np.random.default_rng(1).binomial(samples, coverage) / samples).astype("f4")


@pytest.mark.parametrize("samples", [1, 16])
@pytest.mark.parametrize("source", ["in.exr", "in.png"])
@pytest.mark.parametrize("alpha_mode", ["keep", "denoise"])
def test_straight_color_is_flat_at_a_soft_edge(source, samples, alpha_mode):
    alpha = soft_disc(samples)
    write_exr("in.exr", dict.fromkeys("RGB", alpha / 2) | {"A": alpha})
    Image.fromarray(np.dstack([188 * (alpha > 0)] * 3 + [np.round(255 * alpha)]).astype("u1")).save("in.png")
    denoise(source, "out.png", "--alpha", alpha_mode)
    codes = read_codes("out.png")
    assert np.abs(codes[codes[..., 3] > 0, :3] - 255 * to_srgb(np.array(0.5))).max() < 3
    assert not codes[0, 0].any()
    assert codes[24, 32, 3] == 255
    if alpha_mode == "keep":
        assert np.array_equal(codes[..., 3], np.round(255 * alpha))


@pytest.mark.parametrize("background", [0, 1])
@pytest.mark.parametrize("is_averaged", [False, True])
def test_the_soft_edge_of_a_guide_leaves_no_trace(background, is_averaged):
    alpha = soft_disc(4)
    share = (alpha if is_averaged else np.ceil(alpha))[..., None]
    albedo = share * np.float32([0.5] * 3) + (1 - share) * background
    guides = unstack(albedo, "albedo.") | unstack(share * np.float32([0, 0.6, 0.8]), "N.", "XYZ")
    write_exr("in.exr", dict.fromkeys("RGB", alpha / 2) | {"A": alpha} | guides)
    assert denoise("in.exr", "out.png")["normal"]
    assert np.abs(read_codes("out.png")[alpha > 0, :3] - 255 * to_srgb(np.array(0.5))).max() < 3


# With a quarter of a sample, most of the light is in a few spikes.
@pytest.mark.parametrize(
    ("shape", "samples", "gain"),
    [("disc", 6, 5), ("bars", 6, 5), ("wire", 6, 5), ("disc", 0.25, 8), ("bars", 0.25, 5), ("wire", 1, 4)],
)
def test_a_cut_out_without_guides_comes_out_clean(shape, samples, gain):
    y, x = np.mgrid[:64, :96]
    shapes = {"disc": np.clip(12 - np.hypot(x - 48, y - 32), 0, 1), "bars": x % 24 < 6, "wire": x == y}
    alpha = shapes[shape].astype("f4")
    grey = np.random.default_rng(1).gamma(samples, 0.5 / samples, alpha.shape).astype("f4")
    write_exr("in.exr", dict.fromkeys("RGB", grey * alpha) | {"A": alpha})
    denoise("in.exr", "out.png")
    codes = read_codes("out.png")
    assert codes[alpha == 1, :3].std() < 255 * to_srgb(grey[alpha == 1]).std() / gain
    assert not codes[alpha == 0].any()


def test_a_lamp_does_not_tint_a_wire_beside_it():
    y, x = np.mgrid[:64, :96]
    wire, lamp = x == 40, np.hypot(x - 46, y - 32) < 4
    grey = (0.1 * wire + 50 * lamp).astype("f4")
    write_exr("in.exr", dict.fromkeys("RGB", grey) | {"A": (wire | lamp).astype("f4")})
    denoise("in.exr", "out.png")
    assert np.abs(read_codes("out.png")[wire, :3] - 255 * to_srgb(np.array(0.1))).max() < 10


def test_a_matte_under_transparent_pixels_neither_spreads_nor_changes():
    alpha = soft_disc(1)
    grey = np.where(alpha > 0, 100, 255)
    Image.fromarray(np.dstack([grey] * 3 + [255 * alpha]).astype("u1")).save("in.png")
    denoise("in.png", "out.png")
    assert np.abs(read_codes("out.png")[..., :3] - grey[..., None]).max() < 3


def test_a_glow_and_a_broken_pixel_beside_a_soft_edge_stay_what_they_are():
    alpha = soft_disc(16)
    grey = alpha / 2
    grey[:, :6] = 0.25
    grey[24, 17], grey[10, 32] = np.nan, 1e30
    write_exr("in.exr", dict.fromkeys("RGB", grey) | {"A": alpha})
    assert denoise("in.exr", "out.png")["repaired_pixels"] == 2
    codes = read_codes("out.png")
    assert np.abs(codes[alpha > 0, :3] - 188).max() < 4
    assert np.abs(codes[4:-4, 1:5, :3] - 255 * to_srgb(np.array(0.25))).max() < 4


def test_a_held_exposure_is_that_of_each_layers_first_frame_with_light():
    for frame, (first, second) in enumerate([(0, 0), (0.36, 0), (0.72, 0.09), (1.44, 0.18)], 1):
        flat = np.ones((16, 16, 3), "f4")
        write_exr(f"in.{frame}.exr", unstack(flat * first, "a.") | unstack(flat * second, "b."))

    def scales(*flags, frames="1-4"):
        files = ["in.#.exr", "-o", "out.#.exr", "--frames", frames, "--layer", "a", "--layer", "b"]
        last = report("denoise", *files, "--device", "cpu", "--quality", "fast", *flags)["frames"][-1]
        return [layer["input_scale"] for layer in last["layers"]]

    expected = pytest.approx([0.18 / 0.36, 0.18 / 0.09], rel=1e-4)
    assert scales("--hold-exposure") == expected
    for redone in [[4], [1, 4]]:
        for frame in redone:
            Path(f"out.{frame}.exr").unlink()
        assert scales("--hold-exposure", "--skip-existing") == expected
    assert scales("--exposure-frame", 1) == expected
    assert scales("--exposure-frame", 1, frames="4") == expected


def test_a_held_exposure_gives_way_to_a_far_brighter_frame():
    for frame, light in enumerate([1e-6, 0.36, 1e-5, 36], 1):
        write_pfm(f"in.{frame}.pfm", np.full((16, 16, 3), light, "f4"))

    def scales(*flags):
        files = ["in.#.pfm", "-o", "out.#.pfm", "--device", "cpu", "--quality", "fast"]
        frames = report("denoise", *files, *flags)["frames"]
        return [layer["input_scale"] for frame in frames for layer in frame["layers"]]

    assert scales("--hold-exposure") == pytest.approx([0.18 / 1e-6, 0.5, 0.5, 0.5], rel=1e-4)
    for frame in [3, 4]:
        Path(f"out.{frame}.pfm").unlink()
        assert scales("--hold-exposure", "--skip-existing") == pytest.approx([0.5], rel=1e-4)
    assert scales("--exposure-frame", 1) == pytest.approx([0.18 / 1e-6] * 4, rel=1e-4)


@pytest.mark.parametrize(
    ("values", "repaired"), [((2e9, 2e9), 0), ((1e10, 1e10), 2), ((1e10, 1e8), 2), ((1e14, 1e14), 2)]
)
@pytest.mark.parametrize("device", DEVICES)
def test_two_absurd_pixels_are_repaired_but_a_small_sun_is_not(device, values, repaired):
    pixels = NOISY.copy()
    pixels[10, 10], pixels[11, 12] = values
    write_pfm("in.pfm", pixels)
    found = report("denoise", "in.pfm", "-o", "out.pfm", "--device", device, "--quality", "fast")
    assert found["frames"][0]["layers"][0]["repaired_pixels"] == repaired


def test_broken_pixels_are_repaired_with_a_warning():
    broken = NOISY.copy()
    broken[3, 4, 0], broken[10, 20] = np.nan, np.inf
    write_pfm("in.pfm", broken)
    warning = run("denoise", "in.pfm", "-o", "out.pfm").stderr
    assert warning.startswith("midframe: warning: in.pfm: ")
    assert psnr(read_pfm("out.pfm"), CLEAN) > psnr(NOISY, CLEAN)
    assert denoise("in.pfm", "out.pfm")["repaired_pixels"] == 2
    assert denoise("in.pfm", "out.pfm", "--no-repair")["repaired_pixels"] == 0


def test_scale_memory_and_threads_reach_the_library():
    write_pfm("in.pfm", noisy_ramp(1600, 16)[1])
    assert denoise("in.pfm", "whole.pfm", "--input-scale", "0.5")["input_scale"] == 0.5
    assert denoise("in.pfm", "tiled.pfm", "--input-scale", "0.5", "--max-memory", "0")["tile_count"] > 1
    assert np.allclose(read_pfm("tiled.pfm"), read_pfm("whole.pfm"), rtol=1e-3)
    assert (
        report("denoise", "in.pfm", "-o", "o.pfm", "--device", "cpu", "--threads", 1)["device"]["threads"]
        == 1
    )


def test_a_bad_frame_is_reported_and_the_rest_are_done():
    write_pfm("in.0008.pfm", NOISY)
    Path("in.0009.pfm").write_bytes(Path("in.0008.pfm").read_bytes()[:100])
    write_pfm("in.0011.pfm", NOISY[:1, :1])
    write_pfm("in.0012.pfm", NOISY)
    result = run("denoise", "in.####.pfm", "-o", "out.%02d.pfm", "--frames", "8-12", "--quiet", status=1)
    truncated, missing, total = result.stderr.splitlines()
    assert "in.0009.pfm: the PFM file is truncated" in truncated
    assert "in.0010.pfm: cannot read" in missing
    assert "2 of 5 frames failed" in total
    assert result.stdout == ""
    assert sorted(map(str, Path().glob("out*"))) == ["out.08.pfm", "out.11.pfm", "out.12.pfm"]
    assert read_pfm("out.11.pfm").shape == (1, 1, 3)
    assert np.array_equal(read_pfm("out.08.pfm"), read_pfm("out.12.pfm"))
