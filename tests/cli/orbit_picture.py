"""Draws docs/images/upscaling.png. Run it with MIDFRAME_TOOL=build/bin/midframe ./dev exec python."""

import tempfile

import numpy as np
import orbit
from matplotlib.figure import Figure
from support import ROOT, read_exr, run, stack, to_srgb

FRAME = 20
PIECE = np.s_[96:316, 290:500]


def upscaled():
    with tempfile.TemporaryDirectory() as folder:
        files = [orbit.folder() / "frame.####.exr", "-o", f"{folder}/#.exr", "--frames", f"1-{FRAME}"]
        run("upscale", *files, "--model", orbit.model(), *orbit.CAMERA)
        return stack(read_exr(f"{folder}/{FRAME}.exr")[0], "")


def main():
    panels = {
        "input": stack(orbit.channels_of(FRAME), "ViewLayer.Combined.").repeat(2, 0).repeat(2, 1),
        "bilinear": orbit.bilinear(FRAME),
        "Midframe": upscaled(),
        "reference": orbit.reference(FRAME),
    }
    # Sized so that each pixel becomes exactly two by two.
    figure = Figure(figsize=(8.5, 9.4), dpi=100)
    for place, (title, pixels) in enumerate(panels.items()):
        left, bottom = place % 2 * 430, (1 - place // 2) * 470
        figure.figimage(to_srgb(pixels[PIECE]).repeat(2, 0).repeat(2, 1), left, bottom)
        figure.text(left / 850, (bottom + 447) / 940, title, fontsize=13)
    figure.savefig(ROOT / "docs/images/upscaling.png", metadata={"Software": None})


if __name__ == "__main__":
    main()
