"""compare.py PYTHON SCENE.py [WxH]: a host renders with its own library, then with the drop-in."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from matplotlib.image import imsave

BUILD = Path(__file__).resolve().parents[2] / "build"
DROP_IN = str(BUILD / "lib/oidn-compat/libOpenImageDenoise.so.2")
python, scene, size = [*sys.argv[1:], "1920x1080"][:3]
name = Path(scene).stem


def render(**environment):
    result = BUILD / f"{name}.npz"
    command = [python, "-B", scene, *size.split("x"), result]
    subprocess.run(command, env=os.environ | environment, stdout=subprocess.DEVNULL, check=True)
    return dict(np.load(result))


def mean_error(a, b):
    """Open Image Denoise's own measure, which it holds to 0.003 between its devices."""
    return np.mean(np.abs(a - b) / (np.abs(a) + np.abs(b) + 0.01))


usual, ours = render(), render(LD_PRELOAD=DROP_IN)
pictures = [ours["noisy"], usual["denoised"], ours["denoised"]]
imsave(BUILD / f"{name}.png", np.hstack(pictures)[..., :3].clip(0, 1) ** (1 / 2.2))
noise, difference = (mean_error(picture, usual["denoised"]) for picture in pictures[::2])
print(f"{name} at {size}: mean error {difference:.2g} from the usual picture, and {noise:.2g} undenoised")
print(f"  a frame takes {min(usual['noisy_seconds'], ours['noisy_seconds']):.2f} s undenoised,", end=" ")
print(f"{usual['denoised_seconds']:.2f} s as shipped and {ours['denoised_seconds']:.2f} s with the drop-in")
assert list(ours["loaded"]) == [DROP_IN]
assert any("_core" in library for library in usual["loaded"])
assert difference < 0.003 < noise
