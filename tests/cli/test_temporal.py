"""`midframe denoise --temporal`, and light passes that add up."""

import os
from pathlib import Path

import numpy as np
import pytest
from support import (
    denoise,
    one_line_error,
    psnr,
    read_exr,
    report,
    run,
    shared_file,
    stack,
    to_srgb,
    unstack,
    write_exr,
)

FAST = ["--device", "cpu", "--quality", "fast"]
BEAUTY = "ViewLayer.Combined."
LOBES = [
    ("Diffuse Direct", "Diffuse Indirect", "Diffuse Color"),
    ("Glossy Direct", "Glossy Indirect", "Glossy Color"),
    ("Transmission Direct", "Transmission Indirect", "Transmission Color"),
]
OLD_LOBES = [(lobe + "Dir", lobe + "Ind", lobe + "Col") for lobe in ("Diff", "Gloss", "Trans")]


def room_frame(number):
    return read_exr(shared_file(f"shots/room/frame.{number:04}.exr"))[0]


def write_shot(frames=range(1, 10), change=lambda channels: channels, **windows):
    """A piece of the room with the rolling ball."""
    for number in frames:
        write_exr(
            f"in.{number}.exr",
            change({name: plane[110:142, 90:138] for name, plane in room_frame(number).items()}),
            **windows,
        )


def shot(mode, *flags, output="out", status=0):
    return report(
        "denoise", "in.#.exr", "-o", output + ".#.exr", *FAST, "--temporal", mode, *flags, status=status
    )["frames"]


def contents(stem):
    return {path.name.split(".")[1]: path.read_bytes() for path in Path().glob(stem + ".*.exr")}


def without(*words):
    return lambda channels: {
        name: plane for name, plane in channels.items() if not any(word in name for word in words)
    }


@pytest.mark.parametrize(("mode", "least_psnr"), [("causal", 32.2), ("window", 34.2)])
def test_the_room_gains(mode, least_psnr):
    folder = shared_file("shots/room")
    frames = "1-10" if mode == "causal" else "5-10"
    run(
        "denoise",
        folder / "frame.####.exr",
        "-o",
        "out.#.exr",
        "--frames",
        frames,
        "--temporal",
        mode,
        "--device",
        "cpu",
    )
    pairs = [
        (stack(read_exr(f"out.{n}.exr")[0], BEAUTY), stack(read_exr(folder / f"reference.{n:04}.exr")[0], ""))
        for n in range(5, 11)
    ]
    assert np.mean([psnr(to_srgb(result), to_srgb(reference)) for result, reference in pairs]) >= least_psnr


def test_a_window_split_across_tasks_gives_the_same_bits():
    write_shot()
    assert shot("window")[0]["motion"] == '"ViewLayer.Vector"'
    for frames in ("1-2", "3,9", "4-8x2", "5-7x2"):
        reported = shot("window", "--frames", frames, output="split")
    assert [frame["input"] for frame in reported] == ["in.5.exr", "in.7.exr"]
    assert contents("split") == contents("out")


@pytest.mark.parametrize(("mode", "redone"), [("window", [4, 5, 6, 7, 8, 9]), ("causal", [7, 8, 9])])
def test_a_new_render_of_one_frame_redoes_those_that_depend_on_it(mode, redone):
    write_shot()
    shot(mode)
    before = contents("out")
    later = Path("out.9.exr").stat().st_mtime + 5
    os.utime("in.7.exr", (later, later))
    frames = shot(mode, "--skip-existing")
    assert [number for number, frame in enumerate(frames, 1) if frame["layers"]] == redone
    assert contents("out") == before


@pytest.mark.parametrize("mode", ["causal", "window"])
def test_a_cut_and_a_damaged_frame_both_part_the_shot(mode):
    write_shot(range(5, 8))
    shot(mode, output="second")
    write_shot(range(2, 5))
    shot(mode, "--cuts", 5, output="cut")
    Path("in.4.exr").write_bytes(b"v/1\x01")
    assert [bool(frame["layers"]) for frame in shot(mode, status=1)] == [True, True, False, True, True, True]
    assert contents("second").items() <= contents("cut").items()
    assert contents("second").items() <= contents("out").items()


def test_other_conventions_and_derived_vectors_give_the_same_picture():
    def as_an_engine(channels):
        motion = {
            "mv.R": channels["ViewLayer.Vector.X"].astype("f4") / 320,
            "mv.G": channels["ViewLayer.Vector.Y"].astype("f4") / -180,
        }
        return (
            without("Vector", "Depth")(channels)
            | motion
            | {"depth.Z": 0.1 / channels["ViewLayer.Depth.Z"].astype("f4")}
        )

    write_shot(range(3, 8))
    shot("window", "--frames", 5, output="blender")
    shot("off", "--frames", 5, output="alone")
    write_shot(range(3, 8), as_an_engine, origin=(90, 110), display=(320, 180))
    shot(
        "window",
        "--frames",
        5,
        "--motion-scale=-1,-1",
        "--motion-units",
        "uv",
        "--depth-kind",
        "reversed-infinite",
    )
    blender, alone, engine = (
        to_srgb(stack(read_exr(f"{stem}.5.exr")[0], BEAUTY)) for stem in ("blender", "alone", "out")
    )
    assert psnr(engine, blender) > psnr(alone, blender) + 10


def test_takes_the_vectors_of_a_second_view_layer():
    write_shot(
        [1, 2],
        lambda channels: {
            name.replace("ViewLayer.Vector", "Sharp.Vector"): plane for name, plane in channels.items()
        },
    )
    assert shot("causal")[1]["motion"] == '"Sharp.Vector"'


def test_says_how_to_render_a_missing_pass_and_hints_only_where_there_is_one():
    call = ["denoise", "in.#.exr", "-o", "out.#.exr", *FAST]
    write_shot([1, 2], without("Vector"))
    assert "has no motion pass (in Blender, turn on Vector)" in one_line_error(
        *call, "--temporal", "window", "--frames", 1
    )
    assert "--temporal" in one_line_error(*call, "--cuts", 2, status=2)
    assert "--frames" in one_line_error(
        "denoise", "in.1.exr", "-o", "out.exr", "--temporal", "causal", status=2
    )
    assert "--temporal" not in run(*call).stdout
    write_shot([1, 2])
    assert run(*call).stdout.count("--temporal") == 1
    assert "--temporal" not in run(*call, "--temporal", "off").stdout


def composite_error(channels, lobes, others):
    def layer(name):
        return stack(channels, f"ViewLayer.{name}.")

    total = sum((layer(a) + layer(b)) * layer(color) for a, b, color in lobes) + sum(map(layer, others))
    return np.mean(np.abs(total - layer("Combined")).sum(2) / (layer("Combined").sum(2) + 0.001))


def changed_layers(before, after):
    return {name.split(".")[-2] for name in before if before[name].tobytes() != after[name].tobytes()}


@pytest.mark.parametrize(
    ("name", "patterns", "lobes", "others"),
    [
        ("shots/room/passes.0008.exr", "*Direct,*Indirect", LOBES, ["Emission", "Environment"]),
        ("shots/room/passes.0008.exr", "*", LOBES, ["Emission", "Environment"]),
        ("renders/cycles/all_passes_16spp.exr", "*Dir,*Ind", OLD_LOBES, ["Emit"]),
    ],
)
def test_cycles_passes_add_up(name, patterns, lobes, others):
    source = shared_file(name)
    assert run("denoise", source, "-o", "out.exr", *FAST, "--passes", patterns).stderr == ""
    before, after = read_exr(source)[0], read_exr("out.exr")[0]
    assert composite_error(after, lobes, others) < 0.002
    lights = {light for lobe in lobes for light in lobe[:2]}
    assert all(stack(after, f"ViewLayer.{light}.").min() >= 0 for light in lights)
    assert patterns == "*" or changed_layers(before, after) <= {"Combined", *lights}


def test_a_divided_pass_gains_no_texture():
    y, x = np.mgrid[:48, :64]
    color = np.where((x // 8 + y // 8) % 2, 0.8, 0.2)[..., None].repeat(3, 2)
    light = np.random.default_rng(1).exponential(1, (48, 64, 1)).repeat(3, 2)
    layers = {"Combined": light * color, "DiffDir": light, "DiffCol": color, "Denoising Albedo": color}
    write_exr(
        "in.exr",
        {
            k: v
            for name, pixels in layers.items()
            for k, v in unstack(pixels.astype("f4"), f"ViewLayer.{name}.").items()
        },
    )
    denoise("in.exr", "out.exr", "--passes", "DiffDir")
    result = stack(read_exr("out.exr")[0], "ViewLayer.DiffDir.")
    assert result[color > 0.5].mean() == pytest.approx(result[color < 0.5].mean(), rel=0.1)


def split_into_sums(channels):
    """By lobe and by lamp, beside a pass that is in neither sum."""
    beauty = stack(channels, BEAUTY)
    first, second, occlusion = (
        np.random.default_rng(int(beauty.sum())).uniform(0, 1, (3, *beauty.shape[:2], 1)).astype("f4")
    )
    layers = {
        "direct": first * beauty,
        "indirect": (1 - first) * beauty,
        "lamp_a": second * beauty,
        "lamp_b": (1 - second) * beauty,
        "occlusion": occlusion.repeat(3, 2),
    }
    return channels | {
        k: v for name, pixels in layers.items() for k, v in unstack(pixels, f"ViewLayer.{name}.").items()
    }


@pytest.mark.parametrize("mode", ["off", "causal", "window"])
def test_each_sum_of_plain_passes_adds_up(mode):
    write_shot(range(1, 6), split_into_sums)
    shot(mode, "--passes", "*direct,lamp_*,occlusion")
    shot(mode, "--layer", "occlusion", output="apart")
    for number in range(1, 6):
        after = read_exr(f"out.{number}.exr")[0]
        for terms in (["direct", "indirect"], ["lamp_a", "lamp_b"]):
            assert composite_error(after, [], terms) < 0.002
        assert "occlusion" not in changed_layers(read_exr(f"apart.{number}.exr")[0], after)


def test_the_beauty_gives_way_to_a_noisy_pass_that_was_not_named():
    write_shot([1], split_into_sums)
    assert (
        "name every noisy pass"
        in run("denoise", "in.1.exr", "-o", "out.exr", *FAST, "--passes", "direct").stderr
    )
    after = read_exr("out.exr")[0]
    assert composite_error(after, [], ["direct", "indirect"]) < 0.002
    assert changed_layers(read_exr("in.1.exr")[0], after) == {"Combined", "direct"}


@pytest.mark.parametrize("kind", ["depth", "motion"])
def test_refuses_a_pass_that_covers_another_part_of_the_picture(kind):
    one = np.ones((8, 8), "<f4")
    channels = dict.fromkeys(["R", "G", "B", "Vector.X", "Vector.Y"], one) | {"Depth.Z": 5 * one}
    write_exr("in.1.exr", channels, origin=(2, 0), display=(16, 16))
    write_exr("in.2.exr", channels, origin=(2, 0), display=(16, 16))
    write_exr("shifted.exr", channels, origin=(7, 0), display=(16, 16))
    write_exr("cut out.exr", channels)
    frames = shot("causal", f"--{kind}", "shifted.exr", status=1)
    assert f"shifted.exr: the {kind}'s data window starts at (7, 0)" in frames[0]["error"]
    assert not contents("out")
    assert shot("causal", f"--{kind}", "cut out.exr")[0]["error"] is None
