"""The rendered sequence that the upscaler is judged on, and its measure."""

import functools

import numpy as np
from support import read_exr, shared_file, stack

NEAR, FAR = 0.1, 100
CAMERA = ["--near", NEAR, "--far", FAR, "--fov", 40]
JUDGED = range(17, 21)


def folder():
    return shared_file("nss/orbit")


def model():
    return shared_file("nss/nss_v0_1_1_int8.vgf")


@functools.cache
def channels_of(frame):
    return read_exr(folder() / f"frame.{frame:04}.exr")[0]


def jitter_of(frame):
    return np.loadtxt(folder() / "frames.csv", delimiter=",", skiprows=1)[frame - 1, 1:]


def reference(frame, scale=2):
    """At a scale of 1.5, each pixel is the mean over its area."""
    pixels = stack(read_exr(folder() / f"reference.{frame:04}.exr")[0], "")
    if scale == 2:
        return pixels
    return pixels.repeat(3, 0).repeat(3, 1).reshape(270, 4, 480, 4, 3).mean((1, 3))


def bilinear(frame, scale=2):
    pixels = stack(channels_of(frame), "ViewLayer.Combined.")
    for axis, jitter in zip((1, 0), jitter_of(frame), strict=True):
        size = pixels.shape[axis]
        places = np.clip((np.arange(size * scale) + 0.5) / scale - jitter - 0.5, 0, size - 1)
        below, above = (pixels.take(end(places).astype(int), axis) for end in (np.floor, np.ceil))
        pixels = below + (above - below) * np.expand_dims(places % 1, (1 - axis, 2))
    return pixels


def tone_mapped(pixels):
    pixels = np.clip(pixels.astype("f8"), 0, 65504)
    return pixels / (1 + pixels.max(2, keepdims=True))


def score(picture_of, scale=2):
    errors = [tone_mapped(picture_of(frame)) - tone_mapped(reference(frame, scale)) for frame in JUDGED]
    return np.mean([-10 * np.log10(np.mean(error**2)) for error in errors])
