"""Denoises shots in each temporal mode, and prints their PSNR and flicker.

    python score.py MIDFRAME OUTPUT_FOLDER SHOT_FOLDER... [-- FLAGS...]

It runs in the environment of tests/hosts/blender.yml. A shot is what render.py writes, or one that has
denoised references already. docs/performance.md defines the figures.
"""

import importlib
import subprocess
import sys
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from numpy.typing import NDArray

bpy.utils.expose_bundled_modules()
oiio = importlib.import_module("OpenImageIO")

Array = NDArray[Any]
DEPTH_TOLERANCE = 0.05


def read_channels(path: Path) -> dict[str, Array]:
    """By their names without the view layer. The first view layer that has a name wins."""
    channels: dict[str, Array] = {}
    for part in range(oiio.ImageBuf(str(path)).nsubimages):
        image = oiio.ImageBuf(str(path), part, 0)
        for name, plane in zip(image.spec().channelnames, np.moveaxis(image.get_pixels(), 2, 0), strict=True):
            channels.setdefault(name.split(".", 1)[-1], plane)
    return channels


def read_shown(path: Path) -> Array:
    """The beauty, clipped and sRGB-encoded."""
    channels = read_channels(path)
    prefix = "" if "R" in channels else "Combined."
    linear = np.dstack([channels[prefix + c] for c in "RGB"]).clip(0, 1)
    return np.where(linear > 0.0031308, 1.055 * linear ** (1 / 2.4) - 0.055, 12.92 * linear)


def flicker(error: Array, earlier: Array, frame: dict[str, Array], earlier_depth: Array) -> float:
    """The mean square of the error's change along the motion, on surfaces that both frames show."""
    depth = frame["Depth.Z"]
    rows, columns = np.indices(depth.shape)
    y, x = rows - frame["Vector.Y"], columns + frame["Vector.X"]
    last_row, last_column = depth.shape[0] - 1, depth.shape[1] - 1
    is_seen = (y >= 0) & (y <= last_row) & (x >= 0) & (x <= last_column)
    change = error.copy()
    for row in (np.floor(y), np.floor(y) + 1):
        for column in (np.floor(x), np.floor(x) + 1):
            tap = row.clip(0, last_row).astype(int), column.clip(0, last_column).astype(int)
            is_seen &= abs(earlier_depth[tap] - depth) <= DEPTH_TOLERANCE * depth
            change -= ((1 - abs(y - row)) * (1 - abs(x - column)))[..., None] * earlier[tap]
    return float(np.mean(change[is_seen] ** 2))


def numbered(folder: Path, stem: str) -> dict[int, Path]:
    return {int(path.suffixes[0][1:]): path for path in sorted(folder.glob(f"{stem}.*.exr"))}


def score(tool: str, output: Path, shot: Path, flags: list[str]) -> None:
    def denoise(source: str, result: str, *more: str) -> dict[int, Path]:
        files = [str(shot / f"{source}.####.exr"), "-o", str(output / f"{result}.####.exr")]
        subprocess.run(
            [tool, "denoise", *files, "--layer", "ViewLayer.Combined", "--quiet", *more], check=True
        )
        return numbered(output, result)

    paths = numbered(shot, "reference") or denoise("converged", "reference")
    references = {number: read_shown(path) for number, path in paths.items()}
    frames = {number: read_channels(numbered(shot, "frame")[number]) for number in references}
    figures = []
    for mode in ("off", "causal", "window"):
        results = denoise("frame", mode, "--temporal", mode, *flags)
        errors = {number: read_shown(results[number]) - reference for number, reference in references.items()}
        psnr = np.array([-10 * np.log10(np.mean(error**2)) for error in errors.values()])
        squares = [
            flicker(errors[n], errors[n - 1], frames[n], frames[n - 1]["Depth.Z"]) for n in list(errors)[1:]
        ]
        figures.append((psnr, np.sqrt(np.mean(squares))))
        gains, share = psnr - figures[0][0], figures[-1][1] / figures[0][1]
        print(
            f"{shot.name:6} {mode:6} {psnr.mean():.2f} dB",
            f"({gains.mean():+.2f}, worst frame {gains.min():+.2f})",
            f" flicker {figures[-1][1]:.4f} ({share - 1:+.1%})",
        )


def main(tool: str, output: str, *rest: str) -> None:
    end = [*rest, "--"].index("--")
    for shot in map(Path, rest[:end]):
        score(tool, Path(output, shot.name), shot, list(rest[end + 1 :]))


if __name__ == "__main__":
    main(*sys.argv[1:])
