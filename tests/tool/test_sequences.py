"""`midframe denoise` in production: sequences, several layers and data windows."""

import os
import signal
import subprocess
from pathlib import Path

import numpy as np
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


def write_brightening(frames):
    for frame in frames:
        write_pfm(f"in.{frame}.pfm", NOISY * 2**frame)


def scales(*flags, status=0):
    return [frame.get("input_scale") for frame in report(*SEQUENCE, *flags, status=status)["frames"]]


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


def test_skip_existing_redoes_only_what_is_missing_or_empty():
    write_brightening([2, 3])
    Path("out.1.pfm").write_text("earlier")
    Path("out.2.pfm").touch()
    assert [frame["skipped"] for frame in report(*SEQUENCE, "1-3", "--skip-existing")["frames"]] == [
        True,
        False,
        False,
    ]
    assert Path("out.1.pfm").read_text() == "earlier"
    assert read_pfm("out.2.pfm").shape == NOISY.shape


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
