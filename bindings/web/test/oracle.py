"""Writes a crop of a real render, and Open Image Denoise's result for it, as packed float RGB."""

import json
import os
import sys
from pathlib import Path

import numpy as np
from PIL import Image

ROOT = Path(__file__).resolve().parents[3]
sys.path += [str(ROOT / "tests/drop_in"), str(ROOT / "tests/cli")]
os.environ["MIDFRAME_ORIGINAL_OIDN"] = f"{sys.prefix}/lib/libOpenImageDenoise.so"
# The modules below need these two variables, but nothing here runs what they name.
os.environ["MIDFRAME_DROP_IN"] = os.environ["MIDFRAME_TOOL"] = str(ROOT / "build/bin/unused")

import oidn  # noqa: E402
import support  # noqa: E402


def read_cycles():
    channels, _ = support.read_exr(support.DATA / "renders/cycles/noisy_4spp.exr")
    layers = [("Combined", "RGB"), ("Denoising Albedo", "RGB"), ("Denoising Normal", "XYZ")]
    return [support.stack(channels, f"ViewLayer.{name}.", components) for name, components in layers]


def read_spheres():
    colour, albedo, normal = (
        np.asarray(Image.open(support.DATA / f"renders/spheres/{name}.png").convert("RGB"), "f4") / 255
        for name in ("spp4", "albedo", "normal")
    )
    return (
        colour,
        np.where(albedo <= 0.04045, albedo / 12.92, ((albedo + 0.055) / 1.055) ** 2.4),
        2 * normal - 1,
    )


def denoise(images, options):
    library = oidn.Library(oidn.ORIGINAL)
    device = library.device()
    content = options.get("content", "hdr")
    quality = getattr(oidn, options.get("quality", "high").upper())
    parameters = {"color": images["input"], "quality": quality}
    noise = options.get("guideNoise", "noisy")
    for name in {"albedo", "normal"} & set(options.get("guides", "none").split("-")):
        guide = {name: images[name]}
        parameters |= (
            {name: library.denoise(device, quality=quality, **guide)} if noise == "prefilter" else guide
        )
    flags = {"hdr": content == "hdr", "srgb": content == "srgb", "cleanAux": noise != "noisy"}
    return library.denoise(device, **flags, **parameters)


def main(folder, options):
    x, y, width, height = options["crop"]
    whole = {"cycles": read_cycles, "spheres": read_spheres}[options["source"]]()
    colour, albedo, normal = (np.ascontiguousarray(image[y : y + height, x : x + width]) for image in whole)
    images = {"input": colour, "albedo": albedo, "normal": normal}
    folder.mkdir()
    for name, pixels in (images | {"expected": denoise(images, options)}).items():
        pixels.tofile(folder / f"{name}.f32")


if __name__ == "__main__":
    main(Path(sys.argv[1]), json.loads(sys.argv[2]))
