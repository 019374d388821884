"""Bad input, wrong calls and interruptions: one line, the right status, and no file left behind."""

import contextlib
import os
import pty
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support import (
    EXAMPLE,
    TOOL,
    WEIGHTS,
    denoise,
    fill_the_disk,
    noisy_ramp,
    one_line_error,
    read_pfm,
    write_pfm,
    write_png,
)

NOISY = noisy_ramp()[1]
CODES = np.round(NOISY * 255).astype("u1")


@pytest.fixture(autouse=True)
def input_file(in_empty_folder):
    write_pfm("in.pfm", NOISY)


def failure_of(*arguments, **options):
    return one_line_error("denoise", *arguments, "-o", "out.exr", "--device", "cpu", **options)


@pytest.mark.parametrize("name", ["cut.exr", "cut.pfm", "cut.png", "cut.jpg", "cut.tif"])
def test_truncated_image(name):
    denoise("in.pfm", name)
    whole = Path(name).read_bytes()
    for size in [10, len(whole) // 2, len(whole) - 20]:
        Path(name).write_bytes(whole[:size])
        error = failure_of(name)
        assert name in error
        assert "truncated" in error


def test_damaged_images():
    write_png("lying.png", CODES, claimed_size=(20000, 20000))
    assert "lying.png: the PNG file is damaged: it is too short" in failure_of("lying.png")
    write_png("vast.png", CODES, claimed_size=(70000, 1))
    assert "vast.png: the image is 70000x1; the limit" in failure_of("vast.png")
    write_png("whole.png", CODES)
    for name, source in [("flipped.png", Path("whole.png")), ("flipped.exr", EXAMPLE)]:
        content = bytearray(source.read_bytes())
        content[-200] ^= 0xFF
        Path(name).write_bytes(content)
        assert "damaged" in failure_of(name)


def test_things_that_are_no_image():
    Path("empty.exr").touch()
    Path("folder.exr").mkdir()
    Path("text.exr").write_text("hello\n")
    Path("pointer.exr").write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n")
    causes = {
        "absent": "No such file",
        "empty": "is empty",
        "folder": "a folder",
        "text": "not an",
        "pointer": "LFS",
    }
    for stem, cause in causes.items():
        error = failure_of(stem + ".exr")
        assert error.startswith(f"midframe: {stem}.exr: ")
        assert cause in error


def test_mismatches():
    write_pfm("small.pfm", NOISY[:10])
    assert "small.pfm: the albedo is 40x10, but" in failure_of("in.pfm", "--albedo", "small.pfm")
    assert 'noisy.exr: has no layer "gloss"' in failure_of(EXAMPLE, "--albedo-layer", "gloss")
    assert "rt_hdr_alb.tza: the network takes an albedo" in failure_of("in.pfm", "--weights", "rt_hdr_alb")
    Path("cut.tza").write_bytes((WEIGHTS / "rt_hdr.tza").read_bytes()[:5000])
    assert "cut.tza: " in failure_of("in.pfm", "--weights", "cut.tza")
    assert "rt_hdr.tza" in failure_of("in.pfm", env=os.environ | {"MIDFRAME_WEIGHTS_DIR": "."})


def test_a_named_device_is_never_swapped():
    assert "vulkan" in one_line_error("denoise", "in.pfm", "-o", "out.exr", "--device", "vulkan:99").lower()


def test_the_output_is_checked_before_the_input_is_read():
    assert "in.pfm/out.exr: cannot write" in one_line_error("denoise", "nothing.exr", "-o", "in.pfm/out.exr")


def test_a_write_that_fails_half_way_keeps_the_old_output():
    Path("out.exr").write_text("old")
    error = failure_of("in.pfm", preexec_fn=fill_the_disk)
    assert "out.exr: cannot write" in error
    assert Path("out.exr").read_text() == "old"


def test_an_input_is_replaced_only_on_request():
    Path("link.pfm").symlink_to("in.pfm")
    assert "also an input" in one_line_error("denoise", "in.pfm", "-o", "link.pfm")
    assert np.array_equal(read_pfm("in.pfm"), NOISY)
    denoise("in.pfm", "out.pfm")
    denoise("in.pfm", "in.pfm", "--replace-input")
    assert np.array_equal(read_pfm("in.pfm"), read_pfm("out.pfm"))


def read_terminal(terminal):
    with contextlib.suppress(OSError):  # Linux's way to say that the other side has closed.
        while piece := os.read(terminal, 4096):
            yield piece


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_long_work_shows_progress_and_stops_cleanly(signal_number):
    write_pfm("in.pfm", noisy_ramp(2000, 1500)[1])
    terminal, their_side = pty.openpty()
    command = [
        TOOL,
        "denoise",
        "in.pfm",
        "-o",
        "out.exr",
        "--content",
        "albedo",
        "--device",
        "cpu",
        "--threads",
        "1",
    ]
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job would pass on SIG_IGN.
    with subprocess.Popen(command, stderr=their_side) as process:
        os.close(their_side)
        pieces = read_terminal(terminal)
        assert b"denoising [" in next(pieces)
        process.send_signal(signal_number)
        assert b"".join(pieces).endswith(b"\rmidframe: cancelled\r\n")
    os.close(terminal)
    assert process.returncode == 1
    assert os.listdir() == ["in.pfm"]


@pytest.mark.parametrize(
    ("call", "culprit"),
    [
        ("", "give a command"),
        ("polish", "polish"),
        ("models", "list, import or fetch"),
        ("denoise in.pfm", "--output"),
        ("denoise in.pfm -o out.bmp", "out.bmp"),
        ("denoise in.pfm -o out.hdr", "out.hdr"),
        ("denoise in.pfm -o out.png --compression zip", "--compression"),
        ("denoise in.pfm -o out.jpg --bit-depth 16", "--bit-depth"),
        ("denoise in.pfm -o out.exr --quality best", "fast, balanced, high"),
        ("denoise in.pfm -o out.exr --device cuda", "--device"),
        ("denoise in.pfm -o out.exr --threads -1", "--threads"),
        ("denoise in.pfm -o out.exr --input-scale nan", "--input-scale"),
        ("denoise in.pfm -o out.exr --max-memory 1GB", "--max-memory"),
        ("denoise in.pfm -o out.exr --content lightmap --albedo in.pfm", "takes no guides"),
        ("denoise in.pfm -o out.exr --guides none --albedo in.pfm", "--guides"),
        ("denoise in.##.pfm -o out.exr --frames 1-2", "out.exr"),
        ("denoise in.##.pfm -o out.##.exr --frames 2-1", "--frames"),
        ("bench --size 0x10", "--size"),
        ("bench --network huge", "--network"),
    ],
)
def test_wrong_calls(call, culprit):
    assert culprit in one_line_error(*call.split(), status=2)
