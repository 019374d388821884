"""`midframe upscale` with Arm's model: its quality on a rendered sequence, its conventions and its faults."""

import os
import signal
import struct
import subprocess
from pathlib import Path

import numpy as np
import orbit
import pytest
from image_files import multi_view, read_parts, text_attribute, write_parts
from numpy.lib.stride_tricks import sliding_window_view
from onnx_models import identity
from PIL import Image
from support import (
    DEVICES,
    IS_FULL,
    TOOL,
    fill_the_disk,
    one_line_error,
    read_exr,
    read_pfm,
    report,
    run,
    stack,
    to_srgb,
    write_exr,
    write_pfm,
)

# The model's own figure is 28.23 dB, and any wrong sign costs more than a decibel.
LEAST_PSNR = 28.1
BEAUTY, DEPTH, VECTOR = "ViewLayer.Combined.", "ViewLayer.Depth.Z", "ViewLayer.Vector."
# The whole sequence takes a software GPU some seconds each time.
DEVICES_FOR_VARIANTS = DEVICES if IS_FULL else ["cpu"]


def call(*flags, source="in.#.exr", output="out.#.exr", frames="1-3", device="cpu"):
    files = ["upscale", source, "-o", output, "--frames", frames, "--model", orbit.model()]
    return [*files, *orbit.CAMERA, "--device", device, *flags]


def output_of(frame, components="RGB"):
    return stack(read_exr(f"out.{frame}.exr")[0], "", components)


def orbit_score(device, *flags, scale=2, source=None):
    table = ["--jitter", orbit.folder() / "frames.csv", "--scale", scale]
    run(
        *call(
            *table, *flags, source=source or orbit.folder() / "frame.####.exr", frames="1-20", device=device
        )
    )
    score = orbit.score(output_of, scale)
    print(f"orbit on {device} at {scale} with {flags}: {score:.3f} dB")
    return score


def write_crops(change=lambda channels: channels, frames=range(1, 4), width=52):
    """A piece with things in motion, of a size that needs padding."""
    for frame in frames:
        crop = {
            name: samples[80:114, 130 : 130 + width].copy()
            for name, samples in orbit.channels_of(frame).items()
        }
        write_exr(f"in.{frame}.exr", change(crop))


def upscaled(*flags, **options):
    run(*call(*flags, **options))
    return output_of(3)


@pytest.mark.parametrize("device", DEVICES)
def test_orbit_reaches_the_models_quality(device):
    assert orbit_score(device) >= LEAST_PSNR


@pytest.mark.parametrize("device", DEVICES_FOR_VARIANTS)
def test_orbit_scores_the_same_with_every_kind_of_device_depth(device):
    near, far = orbit.NEAR, orbit.FAR
    kinds = {
        "forward": lambda z: far / (far - near) * (1 - near / z),
        "reversed": lambda z: near / (far - near) * (far / z - 1),
        "forward-infinite": lambda z: 1 - near / z,
        "reversed-infinite": lambda z: near / z,
    }
    scores = []
    for kind, convert in kinds.items():
        for frame in range(1, 21):
            depth = np.clip(convert(orbit.channels_of(frame)[DEPTH].astype("f8")), 0, 1)
            write_pfm(f"depth.{frame}.pfm", depth[..., None])
        scores.append(orbit_score(device, "--depth", "depth.#.pfm", "--depth-kind", kind))
    assert scores[0] >= LEAST_PSNR
    assert scores == pytest.approx([scores[0]] * len(kinds), abs=0.1)


@pytest.mark.parametrize("device", DEVICES_FOR_VARIANTS)
def test_orbit_beats_bilinear_at_a_ratio_of_one_and_a_half(device):
    assert orbit.score(orbit.bilinear) == pytest.approx(26.08, abs=0.01), "the measure itself is wrong"
    bilinear = orbit.score(lambda frame: orbit.bilinear(frame, 1.5), 1.5)
    print(f"bilinear at 1.5: {bilinear:.3f} dB")
    assert orbit_score(device, scale=1.5) > bilinear


@pytest.mark.parametrize("device", DEVICES_FOR_VARIANTS)
def test_orbit_recovers_from_a_nan_in_each_input(device):
    for frame in range(1, 21):
        channels = {name: samples.copy() for name, samples in orbit.channels_of(frame).items()}
        if frame == 15:
            for place, name in enumerate([BEAUTY + "G", DEPTH, VECTOR + "X"]):
                channels[name][120, 100 + 40 * place] = np.nan
        write_exr(f"in.{frame}.exr", channels)
    assert orbit_score(device, source="in.#.exr") >= LEAST_PSNR
    assert all(np.isfinite(output_of(frame)).all() for frame in range(15, 21))


def test_the_standard_jitter_goes_by_the_frames_number():
    write_crops(frames=range(1, 5))
    for frames, flags, first in [("1-4", [], 1), ("3-4", [], 3), ("3-4", ["--jitter-start", 2], 2)]:
        listing = report(*call(*flags, frames=frames))["frames"]
        expected = [orbit.jitter_of(first + i) for i in range(len(listing))]
        np.testing.assert_allclose([frame["jitter"] for frame in listing], expected, atol=1e-6)


def test_other_conventions_give_the_same_result():
    write_crops(width=64)
    expected = upscaled("--jitter", orbit.folder() / "frames.csv")

    def as_another_renderer(crop):
        colour = {letter: crop[BEAUTY + letter] for letter in "RGB"}
        return colour | {
            "distance": crop[DEPTH],
            "flow.u": -crop[VECTOR + "X"] / 2,
            "flow.v": crop[VECTOR + "Y"] * 4,
        }

    write_crops(as_another_renderer, width=64)
    rows = [f"{frame};{-x};{y}" for frame in range(1, 4) for x, y in [orbit.jitter_of(frame)]]
    Path("table.csv").write_text(
        "\ufeffShot 1\r\n\r\nFRAME;X;Y\r\n" + "\r\n".join(rows).replace(".", ","), "utf8"
    )
    passes = ["--depth-layer", "distance", "--motion-layer", "flow", "--motion-scale", "2,1/4"]
    assert np.array_equal(upscaled(*passes, "--jitter", "table.csv", "--jitter-scale", "-1,1"), expected)


def write_eyes(join):
    """Returns the third frame of each eye, upscaled alone."""
    alone = {}
    eyes = {"left": np.s_[80:114, 130:182], "right": np.s_[60:94, 100:152]}
    crops = {
        eye: [
            {name: samples[place].copy() for name, samples in orbit.channels_of(i).items()} for i in (1, 2, 3)
        ]
        for eye, place in eyes.items()
    }
    for eye, frames in crops.items():
        for number, channels in enumerate(frames, 1):
            write_exr(f"in.{number}.exr", channels)
        alone[eye] = upscaled()
    for number, pair in enumerate(zip(*crops.values(), strict=True), 1):
        join(f"in.{number}.exr", *pair)
    return alone


def in_view(view, channels):
    return {f"{name[:-1]}{view}.{name[-1]}": samples for name, samples in channels.items()}


def write_multi_view(path, left, right):
    write_exr(path, in_view("left", left) | in_view("right", right), more=[multi_view("left", "right")])


def test_every_view_is_upscaled_as_it_would_be_alone():
    alone = write_eyes(write_multi_view)
    assert len(report(*call())["frames"][0]["layers"]) == 2
    channels, attributes = read_exr("out.3.exr")
    assert attributes["multiView"] == multi_view("left", "right")[2]
    for eye, wanted in alone.items():
        np.testing.assert_array_equal(stack(channels, f"{BEAUTY}{eye}."), wanted)

    write_pfm("depth.pfm", np.full((34, 52, 1), 5, "f4"))
    assert 'right" is not upscaled: it has no depth' in run(*call("--depth", "depth.pfm")).stderr
    write_crops(frames=[2])
    assert "but those before it have" in one_line_error(*call("--quiet"))


def test_views_in_parts_stay_in_their_parts():
    def join(path, left, right):
        eyes = {"left": left, "right": right}
        write_parts(path, {eye: (own, [text_attribute("view", eye)]) for eye, own in eyes.items()})

    alone = write_eyes(join)
    run(*call())
    parts = read_parts("out.3.exr")
    for eye, wanted in alone.items():
        np.testing.assert_array_equal(stack(parts[eye], BEAUTY), wanted)


def test_blenders_composite_does_not_stand_in_the_way():
    write_crops()
    wanted = upscaled()
    write_crops(lambda channels: channels | {f"Composite.Combined.{c}": channels[BEAUTY + c] for c in "RGB"})
    assert run(*call()).stderr.count('"Composite.Combined" is not upscaled') == 1
    np.testing.assert_array_equal(output_of(3), wanted)


def test_a_pixel_aspect_that_pfm_cannot_hold_is_named():
    write_crops(frames=[1])
    subprocess.run(["exrstdattr", "-pixelAspectRatio", "2", "in.1.exr", "wide.1.exr"], check=True)
    assert "not square" in run(*call(source="wide.#.exr", output="out.#.pfm", frames="1")).stderr


def test_a_cut_forgets_the_frames_before_it():
    write_crops()
    with_history = upscaled()
    assert np.array_equal(upscaled("--cuts", "2,3"), upscaled(frames="3"))
    assert not np.array_equal(output_of(3), with_history)


def test_exposure_makes_up_for_a_dark_render():
    write_crops()
    expected = upscaled("--history", "fp32", "--bit-depth", 32, "--exposure", 1)
    write_crops(lambda crop: crop | {BEAUTY + c: crop[BEAUTY + c].astype("f4") / 64 for c in "RGB"})
    np.testing.assert_allclose(upscaled("--history", "fp32", "--exposure", 64) * 64, expected, rtol=1e-5)


def test_a_bright_orbit_needs_no_exposure():
    for frame in range(1, 21):
        channels = orbit.channels_of(frame)
        write_exr(
            f"in.{frame}.exr", channels | {BEAUTY + c: channels[BEAUTY + c] * np.float32(1e5) for c in "RGB"}
        )
    run(*call("--jitter", orbit.folder() / "frames.csv", frames="1-20"))
    assert orbit.score(lambda frame: output_of(frame) / 1e5) >= LEAST_PSNR


def test_the_output_has_the_inputs_type_and_the_size_that_was_asked_for():
    write_crops()
    linear = upscaled()
    channels, attributes = read_exr("out.3.exr")
    assert {name: samples.dtype for name, samples in channels.items()} == dict.fromkeys("RGBA", "f2")
    assert struct.unpack("<4i", attributes["displayWindow"]) == (0, 0, 103, 67)
    assert (channels["A"] == 1).all()
    run(*call(output="größe #.PNG"))
    assert np.abs(np.asarray(Image.open("größe 3.PNG"))[..., :3] - to_srgb(linear) * 255).max() < 0.7
    assert upscaled("--size", "80x51").shape == (51, 80, 3)
    assert upscaled("--scale", 1).shape == (34, 52, 3)


def test_a_flat_file_gets_the_scaled_display_window():
    crop = {name: samples[80:114, 130:182].copy() for name, samples in orbit.channels_of(1).items()}
    write_exr("in.1.exr", crop, origin=(-4, 3), display=(44, 40))
    assert "overscan" not in run(*call("--bit-depth", 32, frames="1")).stderr
    assert "overscan is cut off" in run(*call(output="out.#.pfm", frames="1")).stderr
    np.testing.assert_array_equal(
        read_pfm("out.1.pfm"), np.pad(output_of(1)[:, 8:96], [(6, 6), (0, 0), (0, 0)])
    )


def test_alpha_is_upscaled_like_the_colour():
    def as_a_matte(crop):
        return crop | dict.fromkeys((BEAUTY + c for c in "RGBA"), (crop[DEPTH] < 100).astype("f2"))

    write_crops(as_a_matte)
    colour = upscaled()
    assert 0.1 < colour.mean() < 0.9
    np.testing.assert_allclose(output_of(3, "AAA"), colour.clip(0, 1), atol=1e-3)
    assert "alpha is left out" in run(*call(output="out.#.jpg")).stderr


def test_flat_alpha_stays_exact_and_straight_color_stays_flat():
    def as_a_grey_matte(crop):
        matte = (crop[DEPTH] < 100).astype("f4")
        return crop | dict.fromkeys((BEAUTY + c for c in "RGB"), matte / 2) | {BEAUTY + "A": matte}

    write_crops(as_a_grey_matte)
    color, alpha = upscaled(), output_of(3, "A")[..., 0]
    windows = sliding_window_view(np.pad(read_exr("in.3.exr")[0][BEAUTY + "A"], 1, "edge"), (3, 3))
    for value in (0, 1):
        is_flat = (windows == value).all((2, 3)).repeat(2, 0).repeat(2, 1)
        assert is_flat.any()
        assert (alpha[is_flat] == value).all()
    assert ((alpha > 0.1) & (alpha < 0.9)).any()
    np.testing.assert_allclose(color, np.dstack([alpha / 2] * 3), atol=1e-3)
    run(*call(output="out.#.png"))
    codes = np.asarray(Image.open("out.3.png")).astype(int)
    assert np.abs(codes[codes[..., 3] > 0, :3] - 255 * to_srgb(np.array(0.5))).max() < 1


@pytest.mark.parametrize("sky_alpha", [0, 0.01])
def test_light_without_alpha_is_upscaled_as_it_is(sky_alpha):
    write_crops()
    opaque = upscaled()
    write_crops(lambda crop: crop | {BEAUTY + "A": np.where(crop[DEPTH] < 100, 1, sky_alpha).astype("f2")})
    assert np.array_equal(upscaled(), opaque)


def test_the_views_show_a_wrong_sign():
    write_crops()

    def view(name, signs):
        run(*call("--view", name, "--motion-scale", signs, output="view.#.png"))
        return np.asarray(Image.open("view.3.png"), "f4")

    assert view("mismatch", "1,-1").mean() > 1.2 * view("mismatch", "-1,1").mean()
    assert np.abs(view("motion", "0,0") - 127.5).max() < 1


def test_a_missing_frame_is_refused_before_any_work():
    write_crops(frames=[1, 3])
    assert "in.2.exr: frame 2 is missing" in one_line_error(*call())


def test_a_frame_of_another_size_stops_the_sequence():
    write_crops()
    write_crops(frames=[3], width=48)
    assert "in.3.exr: the frame is 48x34, but those before it are 52x34" in run(*call(), status=1).stderr
    assert sorted(path.name for path in Path().glob("out*")) == ["out.1.exr", "out.2.exr"]


def test_a_wrong_or_missing_model_is_named():
    write_crops()
    without_model = [
        "upscale",
        "in.#.exr",
        "-o",
        "out.#.exr",
        "--frames",
        "1-3",
        *orbit.CAMERA,
        "--device",
        "cpu",
    ]
    for flags in [[], ["--model", "absent.vgf"]]:
        error = one_line_error(*without_model, *flags, env=os.environ | {"MIDFRAME_WEIGHTS_DIR": "."})
        assert "midframe models fetch nss" in error
    error = one_line_error(*without_model, "--model", identity([1, 8, 8, 12], "i1"))
    assert error.startswith("midframe: model.onnx: ")
    assert "NSS" in error or "Neural Super Sampling" in error


def test_no_output_replaces_an_input():
    write_crops(frames=range(1, 12))
    Path("link").symlink_to(".")
    for output in ["in.#.exr", "link/in.#.exr", "in.1#.exr"]:
        assert "also an input" in one_line_error(*call(output=output, frames="1-11"))


def test_a_write_that_fails_keeps_the_old_output():
    write_crops()
    assert "in.1.exr/1.exr: cannot write" in one_line_error(*call(output="in.1.exr/#.exr"))
    Path("out.1.exr").write_text("old")
    assert "out.1.exr: cannot write" in one_line_error(*call(), preexec_fn=fill_the_disk)
    assert Path("out.1.exr").read_text() == "old"


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_sequence_leaves_only_whole_frames(signal_number):
    write_crops(frames=[1])
    for frame in range(2, 2001):
        os.link("in.1.exr", f"in.{frame}.exr")
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job would pass on SIG_IGN.
    # The report outgrows the pipe, so the program cannot finish before the signal.
    with subprocess.Popen([TOOL, *map(str, call(frames="1-2000"))], stdout=subprocess.PIPE) as process:
        while b"out.3.exr" not in process.stdout.readline():
            assert process.poll() is None
        process.send_signal(signal_number)
        process.communicate()
    assert process.returncode == (1 if signal_number == signal.SIGINT else -signal_number)
    count = len(list(Path().glob("out.*")))
    assert 3 <= count < 2000
    assert all(output_of(frame).shape == (68, 104, 3) for frame in range(1, count + 1))


@pytest.mark.parametrize(
    ("words", "culprit"),
    [
        ("in.#.exr -o out.#.exr --frames 1-9x2 --near 1 --far 9 --fov 40", "every frame"),
        ("in.#.exr -o out.exr --frames 1-2 --near 1 --far 9 --fov 40", "out.exr"),
        ("in.#.exr -o out.#.bmp --frames 1-2 --near 1 --far 9 --fov 40", "out.#.bmp"),
        ("in.#.exr -o out.#.exr --frames 1-2 --near 1 --fov 40", "--far"),
        ("in.#.exr -o out.#.exr --frames 1-2 --near 9 --far 1 --fov 40", "--far"),
        ("in.#.exr -o out.#.exr --frames 1-2 --near 0 --far 9 --fov 40", "--near"),
        ("in.#.exr -o out.#.exr --frames 1-2 --near 1 --far 9 --fov 0.7", "degrees"),
        ("in.#.exr -o out.#.exr --frames 1-2 --near 1 --far 9 --fov 40 --scale 3", "--scale"),
        ("in.#.exr -o out.#.exr --frames 1-2 --near 1 --far 9 --fov 40 --scale 2 --size 8x8", "--size"),
        ("in.#.exr -o out.#.exr --frames 1-2 --near 1 --far 9 --fov 40 --motion-scale 1", "--motion-scale"),
        ("in.#.exr -o out.#.exr --frames 1-2 --near 1 --far 9 --fov 40 --jitter-scale 1,-1", "--jitter"),
    ],
)
def test_wrong_calls(words, culprit):
    assert culprit in one_line_error("upscale", *words.split(), status=2)


@pytest.mark.parametrize("device", DEVICES)
def test_bench_times_the_upscaler_and_checks_it(device):
    flags = ["--size", "130x76", "--runs", 2, "--warm-up", 0, "--device", device]
    (result,) = report("bench", "--upscale", "--model", orbit.model(), *flags)["results"]
    assert (result["render_width"], result["render_height"], result["runs"]) == (65, 38, 2)
    assert result["check"]["passed"]
    assert result["check"]["psnr"] > result["check"]["bilinear_psnr"] + 1
