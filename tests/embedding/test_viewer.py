"""Runs the real midframe-viewer under the validation layer, whose messages make it fail."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread

VIEWER = os.environ["MIDFRAME_VIEWER"]
DATA = Path(os.environ.get("MIDFRAME_TEST_DATA", Path(__file__).resolve().parents[3] / "shared/data"))
MODEL = DATA / "nss/nss_v0_1_1_int8.vgf"
SMALL = ["--size", "65x48", "--quality", "fast", "--validate"]


def run(*arguments, prefix=(), env=None):
    return subprocess.run(
        [*prefix, VIEWER, *map(str, arguments)], capture_output=True, text=True, env=env, check=False
    )


def render(path, *arguments):
    result = run("--headless", *SMALL, "--still", "--split", 0, "-o", path, *arguments)
    assert (result.returncode, result.stderr) == (0, "")
    return imread(path)[..., :3]


def test_each_effect_brings_the_picture_closer_to_a_converged_one(tmp_path):
    # This is traced at twice our size, and with so many paths has next to no noise.
    converged = render(
        tmp_path / "a.png", "--size", "260x192", "--frames", 1, "--no-denoise", "--samples", 64
    )
    converged = converged.reshape(48, 4, 65, 4, 3).mean(axis=(1, 3))

    def error(picture):
        return np.sqrt(np.mean((picture - converged) ** 2))

    noisy = error(render(tmp_path / "b.png", "--frames", 1, "--no-denoise"))
    denoised = error(render(tmp_path / "c.png", "--frames", 1))
    assert denoised < 0.9 * noisy
    assert error(render(tmp_path / "e.png", "--frames", 4, "--temporal")) < denoised
    if not MODEL.exists():
        assert "CI" not in os.environ
        pytest.skip(f"{MODEL} is missing")
    assert error(render(tmp_path / "d.png", "--frames", 16, "--model", MODEL)) < 0.9 * denoised


@pytest.mark.skipif(shutil.which("xvfb-run") is None, reason="there is no xvfb-run")
def test_presents_to_a_window():
    result = run(*SMALL, "--frames", 6, prefix=["xvfb-run", "-a", "-s", "-screen 0 160x120x24"])
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["--size", "0x4"], 2, "is not WxH"),
        (["--device", "cpu"], 2, "none of auto"),
        (["--headless", "-o", "frame.jpg"], 2, "must end in .png"),
        (["--headless", "--device", "vulkan:99"], 1, "no device vulkan:99"),
        (["--headless", "--model", "absent.vgf"], 1, "absent.vgf"),
        ([], 1, "--headless needs none"),
    ],
)
def test_says_what_is_wrong(arguments, status, words):
    env = {
        name: value
        for name, value in os.environ.items()
        if "DISPLAY" not in name and name != "XDG_RUNTIME_DIR"
    }
    result = run(*arguments, env=env)
    assert result.returncode == status
    assert words in result.stderr
