"""Makes the demo's input files from a fixture, and turns what the demo saved into packed float RGB."""

import sys
from pathlib import Path

import numpy as np
from oracle import support
from PIL import Image


def make(folder, width, height):
    colour, albedo, normal = (
        np.fromfile(folder / f"{name}.f32", "f4").reshape(int(height), int(width), 3)
        for name in ("input", "albedo", "normal")
    )
    layers = support.unstack(colour, "ViewLayer.Combined.")
    layers |= support.unstack(albedo, "ViewLayer.Denoising Albedo.")
    layers |= support.unstack(normal, "ViewLayer.Denoising Normal.", "XYZ")
    layers |= support.unstack(normal * 0, "ViewLayer.Normal.", "XYZ")
    support.write_exr(folder / "layers.exr", layers)
    for name, pixels, codes in [
        ("render", colour, colour),
        ("albedo", albedo, support.to_srgb(albedo)),
        ("normal", normal, normal / 2 + 0.5),
    ]:
        support.write_pfm(folder / f"{name}.pfm", pixels)
        Image.fromarray(np.rint(255 * codes.clip(0, 1)).astype("u1")).save(folder / f"{name}.png")


def read(path):
    if path.suffix == ".exr":
        pixels = support.stack(support.read_exr(path)[0], "")
    else:
        pixels = np.asarray(Image.open(path).convert("RGB"), "f4") / 255
    pixels.tofile(path.with_suffix(".f32"))


{"make": make, "read": read}[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
