"""`midframe denoise` in production: sequences, several layers and data windows."""

import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import orbit
import pytest
from support import (
    TOOL,
    denoise,
    noisy_ramp,
    one_line_error,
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
)

CLEAN, NOISY = noisy_ramp()
SEQUENCE = ["denoise", "in.#.pfm", "-o", "out.#.pfm", "--device", "cpu", "--frames"]
FAST = ["--device", "cpu", "--quality", "fast"]


def write_brightening(frames):
    for frame in frames:
        write_pfm(f"in.{frame}.pfm", NOISY * 2**frame)


def scales(*flags, status=0):
    return [frame.get("input_scale") for frame in report(*SEQUENCE, *flags, status=status)["frames"]]


def write_frames(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        write_pfm(name, NOISY[:8, :8])


def outputs(*call):
    files = [frame["output"] for frame in report("denoise", *call, *FAST)["frames"]]
    assert all(read_pfm(file).shape == (8, 8, 3) for file in files)
    return files


def skipped(*call):
    return [frame["skipped"] for frame in report("denoise", *call, "--skip-existing", *FAST)["frames"]]


def view_layer(name, gain=1):
    channels = unstack(NOISY * gain, f"{name}.Combined.") | unstack(NOISY[::-1] * gain, f"{name}.DiffDir.")
    channels |= unstack(CLEAN / gain, f"{name}.Denoising Albedo.")
    return channels | unstack(CLEAN[:, ::-1], f"{name}.Denoising Normal.", "XYZ")


def changed_layers(before, after):
    old, new = read_exr(before)[0], read_exr(after)[0]
    return sorted({name.rpartition(".")[0] for name in old if old[name].tobytes() != new[name].tobytes()})


def test_a_sequence_gives_what_single_frames_give_and_in_order():
    write_brightening(range(1, 10))
    write_pfm("in.5.pfm", NOISY[:9, :7])
    frames = report(*SEQUENCE, "1-6x2,8-9")["frames"]
    assert [frame["output"] for frame in frames] == [f"out.{number}.pfm" for number in (1, 3, 5, 8, 9)]
    for frame in frames:
        denoise(frame["input"], "single.pfm")
        assert Path(frame["output"]).read_bytes() == Path("single.pfm").read_bytes()


@pytest.mark.parametrize("extension", ["exr", "pfm", "png", "jpg", "tif"])
def test_skip_existing_redoes_what_is_not_a_whole_image(extension):
    write_pfm("in.0.pfm", NOISY)
    run("denoise", "in.0.pfm", "-o", f"whole.{extension}", *FAST)
    whole = Path(f"whole.{extension}").read_bytes()
    leftovers = [whole, b"", b"earlier", whole[:20], whole[: len(whole) // 2], whole[:-1], bytes(len(whole))]
    # A copy that reserved its room first. In a PFM, zeros are just black pixels.
    leftovers.append(b"" if extension == "pfm" else whole[: len(whole) // 2].ljust(len(whole), b"\0"))
    for frame, content in enumerate(leftovers):
        write_pfm(f"in.{frame}.pfm", NOISY)
        Path(f"out.{frame}.{extension}").write_bytes(content)
    write_pfm("in.8.pfm", NOISY)
    assert skipped("in.#.pfm", "-o", f"out.#.{extension}", "--frames", "0-8") == [True] + [False] * 8
    assert [path.read_bytes() for path in Path().glob("out.*")] == [whole] * 9


def test_skip_existing_redoes_what_is_older_than_its_input_or_a_guide():
    write_frames("normal.pfm", *(f"{stem}.{n}.pfm" for stem in ("in", "albedo", "out") for n in range(1, 5)))
    for path in Path().iterdir():
        os.utime(path, (1000, 1000))
    os.utime("in.1.pfm", (1000, 1001))
    os.utime("albedo.2.pfm", (1000, 1001))
    os.remove("in.4.pfm")
    call = ["in.#.pfm", "--albedo", "albedo.#.pfm", "--normal", "normal.pfm", "-o", "out.#.pfm", "--frames"]
    assert skipped(*call, "1-4") == [False, False, True, True]
    os.utime("normal.pfm", (1000, 1001))
    assert skipped(*call, "1-3") == [True, True, False]


def test_skip_existing_never_takes_an_input_for_its_output():
    write_frames("in.pfm")
    call = ["denoise", "in.pfm", "-o", "in.pfm", "--skip-existing"]
    assert "also an input" in one_line_error(*call)
    assert "--skip-existing does not go with --replace-input" in one_line_error(
        *call, "--replace-input", status=2
    )


@pytest.mark.parametrize("source", ["in.pfm", "in.####.pfm", "50%d #.pfm", "$F4@@<frame>.pfm"])
def test_an_input_that_exists_is_literal_and_so_are_its_guides_and_output(source):
    write_frames(source, "in.0001.pfm", "albedo.#.pfm")
    output = "new ##/out.%04d.pfm"
    assert outputs(source, "--albedo", "albedo.#.pfm", "-o", output) == [output]


@pytest.mark.parametrize("placeholder", ["####", "%04d", "$F4", "${F4}", "@@@@", "<frame>"])
def test_a_patterns_range_is_found(placeholder):
    numbers = ["-001", "0000", "0001", "0002"]
    write_frames(*(f"take #2/{stem}.{number}.pfm" for stem in ("in", "albedo") for number in numbers))
    call = [f"take #2/in.{placeholder}.pfm", "--albedo", f"take #2/albedo.{placeholder}.pfm"]
    call += ["-o", f"take #3/100%done/out.{placeholder}.pfm"]
    wanted = [f"take #3/100%done/out.{number}.pfm" for number in numbers]
    assert outputs(*call) == wanted
    assert outputs(*call, "--frames", "1-2") == wanted[2:]


def test_a_found_range_tells_of_gaps_and_of_other_paddings():
    write_frames("in.8.pfm", "in.9.pfm", "in.11.pfm", "in.007.pfm")
    padding, gap = run(
        "denoise", "in.#.pfm", "-o", "out/##.pfm", "--hold-exposure", *FAST
    ).stderr.splitlines()
    assert padding.endswith("left out: in.007.pfm")
    assert gap.endswith("frame 10 is missing between 8 and 11")
    assert sorted(os.listdir("out")) == ["08.pfm", "09.pfm", "11.pfm"]
    assert "in.007.pfm has another padding" in one_line_error("denoise", "in.####.pfm", "-o", "out.#.pfm")
    assert "shot.#.pfm: no file" in one_line_error("denoise", "shot.#.pfm", "-o", "out.#.pfm")
    assert "needs a pattern" in one_line_error("denoise", "in.0##.pfm", "-o", "out.pfm", status=2)


@pytest.mark.parametrize(("placeholder", "early"), [("#", "0999"), ("####", "999")])
def test_a_padding_that_fits_only_the_high_frames_is_refused(placeholder, early):
    write_frames(f"in.{early}.pfm", "in.1000.pfm", "in.1001.pfm")
    error = one_line_error("denoise", f"in.{placeholder}.pfm", "-o", "out.#.pfm", *FAST)
    assert f"in.{early}.pfm has another padding" in error
    assert outputs("in.<frame>.pfm", "-o", "out.<frame>.pfm") == [f"out.{n}.pfm" for n in (early, 1000, 1001)]


def test_negative_frames_may_have_their_sign_outside_the_padding():
    write_frames("in.-0001.pfm", "in.0000.pfm", "albedo.-01.pfm", "albedo.000.pfm")
    call = ["in.####.pfm", "--albedo", "albedo.###.pfm", "-o", "out.####.pfm"]
    assert outputs(*call) == outputs(*call, "--frames=-1-0") == ["out.-0001.pfm", "out.0000.pfm"]


def test_frames_may_have_folders_of_their_own():
    write_frames("in/01/beauty.pfm", "in/02/beauty.pfm")
    assert outputs("in/##/beauty.pfm", "-o", "out/$F2/a.$F.pfm") == ["out/01/a.1.pfm", "out/02/a.2.pfm"]


def test_a_guide_that_exists_as_typed_serves_every_frame_unless_it_has_frames():
    write_frames("in.1.pfm", "in.2.pfm", "albedo#.pfm")

    def albedos():
        call = ["denoise", "in.#.pfm", "--albedo", "albedo#.pfm", "-o", "out.#.pfm", "--frames", "1-2", *FAST]
        return [frame["albedo"] for frame in report(*call)["frames"]]

    assert albedos() == ["albedo#.pfm"] * 2
    write_frames("albedo1.pfm", "albedo2.pfm")
    assert albedos() == ["albedo1.pfm", "albedo2.pfm"]


def test_the_upscaler_finds_its_range_and_takes_a_single_file():
    def upscale(source, output, *flags):
        return ["upscale", source, "-o", output, "--model", orbit.model(), *orbit.CAMERA, *FAST[:2], *flags]

    for frame in (2, 3):
        crop = {name: samples[80:96, 130:146].copy() for name, samples in orbit.channels_of(frame).items()}
        write_exr(f"in.{frame:03}.exr", crop)
    run(*upscale("in.###.exr", "given.#.exr", "--frames", "2-3"))
    run(*upscale("in.<frame>.exr", "new/$F4.exr", "--depth", "in.@@@.exr"))
    assert sorted(os.listdir("new")) == ["0002.exr", "0003.exr"]
    assert Path("new/0003.exr").read_bytes() == Path("given.3.exr").read_bytes()
    os.link("in.002.exr", "##.002.exr")
    run(*upscale("##.002.exr", "one.##.exr"))
    assert Path("one.##.exr").read_bytes() == Path("given.2.exr").read_bytes()
    os.link("in.003.exr", "in.005.exr")
    assert "in.004.exr: frame 4 is missing" in one_line_error(*upscale("in.###.exr", "out.#.exr"))


def test_a_frame_that_cannot_be_written_does_not_stop_the_rest():
    write_brightening([1, 2, 3])
    os.mkdir("out.2.pfm")
    frames = report(*SEQUENCE, "1-3", "--skip-existing", status=1)["frames"]
    assert [frame["error"] for frame in frames] == [None, "out.2.pfm: cannot write: it is a folder", None]


def test_exposure_is_held_across_resumed_and_shared_runs():
    write_brightening([1, 2, 3])
    own = scales("1-3")
    assert own == pytest.approx([own[0], own[0] / 2, own[0] / 4])
    assert scales("1-3", "--hold-exposure") == [own[0]] * 3
    whole_run = Path("out.3.pfm").read_bytes()
    Path("out.3.pfm").unlink()
    assert scales("0-3", "--hold-exposure", "--skip-existing", status=1) == [None, None, None, own[0]]
    assert Path("out.3.pfm").read_bytes() == whole_run
    assert scales("2-3", "--exposure-frame", 1) == [own[0]] * 2
    assert scales("1-3", "--exposure-frame", 3) == [own[2]] * 3
    assert "--exposure-frame: in.7.pfm" in one_line_error(*SEQUENCE, "1-3", "--exposure-frame", 7)


def test_no_output_replaces_the_input_of_another_frame():
    write_brightening([1, 11])
    assert "also an input" in one_line_error("denoise", "in.#.pfm", "-o", "in.1#.pfm", "--frames", "1,11")


def test_an_interrupted_sequence_leaves_only_whole_frames():
    write_brightening([1])
    for frame in range(2, 3001):
        os.link("in.1.pfm", f"in.{frame}.pfm")
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job would pass on SIG_IGN.
    # The report outgrows the pipe, so the program cannot finish before the signal.
    with subprocess.Popen(
        [TOOL, *SEQUENCE, "1-3000"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert (process.communicate()[1], process.returncode) == (b"midframe: cancelled\n", 1)
    left = [path for path in Path().iterdir() if not path.name.startswith("in.")]
    assert 0 < len(left) < 3000
    assert {path.read_bytes() for path in left} == {Path("out.1.pfm").read_bytes()}


@pytest.mark.parametrize(
    ("flags", "culprit"),
    [
        ("in.#.pfm -o out.#.pfm --frames 5,3", "does not come after"),
        ("in.pfm -o out.pfm --hold-exposure", "need --frames"),
        ("in.#.pfm -o out.#.pfm --frames 1 --hold-exposure --input-scale 2", "--input-scale"),
        ("in.exr -o out.png --passes DiffDir", "only EXR"),
        ("in.exr -o out.png --layer a --layer b", "only EXR"),
    ],
)
def test_wrong_calls(flags, culprit):
    assert culprit in one_line_error("denoise", *flags.split(), status=2)


def test_each_view_layer_is_denoised_with_its_own_guides():
    write_exr("in.exr", view_layer("Back") | view_layer("Front", 3) | unstack(NOISY, "Composite.Combined."))
    assert 'not denoised: "Composite.Combined"' in run(
        "denoise", "in.exr", "-o", "all.exr", "--device", "cpu"
    ).stderr.replace("'", '"')
    assert changed_layers("in.exr", "all.exr") == ["Back.Combined", "Front.Combined"]
    for name in ("Back.Combined", "Front.Combined"):
        assert name.split(".")[0] in denoise("in.exr", "one.exr", "--layer", name)["albedo"]
        assert changed_layers("in.exr", "one.exr") == [name]
        assert name not in changed_layers("one.exr", "all.exr")


def test_passes_share_their_view_layers_guides():
    write_exr("in.exr", view_layer("Back") | view_layer("Front", 3))
    layers = denoise("in.exr", "all.exr", "--passes", "diff*,DiffDir", "--prefilter", "--quality", "fast")[
        "layers"
    ]
    assert [layer["layer"] for layer in layers] == [
        "Back.Combined",
        "Front.Combined",
        "Back.DiffDir",
        "Front.DiffDir",
    ]
    for layer in layers:
        denoise("in.exr", "one.pfm", "--layer", layer["layer"], "--prefilter", "--quality", "fast")
        together = stack(read_exr("all.exr")[0], layer["layer"] + ".")
        np.testing.assert_allclose(together, read_pfm("one.pfm"), rtol=1e-4)
    assert "has no pass" in one_line_error("denoise", "in.exr", "-o", "out.exr", "--passes", "Gloss*")


def test_denoised_light_passes_add_up_to_a_cleaner_picture():
    source = shared_file("renders/cycles/all_passes_16spp.exr")
    denoise(source, "out.exr", "--passes", "*Dir,*Ind", "--quality", "fast")
    reference = to_srgb(stack(read_exr(shared_file("renders/cycles/reference_256spp.exr"))[0], ""))

    def quality(file):
        channels, _ = read_exr(file)

        def layer(name):
            return stack(channels, f"ViewLayer.{name}.")

        lit = sum(
            (layer(k + "Dir") + layer(k + "Ind")) * layer(k + "Col") for k in ("Diff", "Gloss", "Trans")
        )
        return psnr(to_srgb(lit + layer("Emit")), reference)

    assert quality("out.exr") > quality(source) + 4


def test_overscan_is_denoised_and_kept_and_a_flat_file_gets_the_display_window():
    write_pfm("whole.pfm", NOISY)
    denoise("whole.pfm", "wanted.pfm")
    wanted = read_pfm("wanted.pfm")
    write_exr("in.exr", unstack(NOISY, ""), origin=(-4, -2), display=(32, 30))
    denoise("in.exr", "out.exr")
    (channels, attributes), (_, before) = read_exr("out.exr"), read_exr("in.exr")
    np.testing.assert_array_equal(stack(channels, ""), wanted)
    assert all(attributes[name] == before[name] for name in ("dataWindow", "displayWindow"))
    denoise("in.exr", "out.pfm")
    np.testing.assert_array_equal(read_pfm("out.pfm"), np.pad(wanted[2:, 4:36], [(0, 8), (0, 0), (0, 0)]))


def test_a_guide_with_another_data_window_is_black_outside_it():
    write_exr("in.exr", unstack(NOISY, ""), origin=(-4, -2), display=(32, 20))
    write_exr("cropped.exr", unstack(CLEAN, ""), origin=(1, -5), display=(32, 20))
    write_pfm("aligned.pfm", np.pad(CLEAN[3:, :35], [(0, 3), (5, 0), (0, 0)]))
    denoise("in.exr", "got.exr", "--albedo", "cropped.exr")
    denoise("in.exr", "wanted.exr", "--albedo", "aligned.pfm")
    assert Path("got.exr").read_bytes() == Path("wanted.exr").read_bytes()
