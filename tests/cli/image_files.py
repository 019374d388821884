"""Builds what image files say about themselves, and the EXR files of several parts."""

import struct
import subprocess
from pathlib import Path

import numpy as np
from support import denoise, png_chunk, read_exr, read_pfm, write_exr

# The colorants of Display P3's profile, a row for each primary.
P3_COLORANTS = [[0.51512, 0.24120, -0.00105], [0.29198, 0.69225, 0.04189], [0.15710, 0.06657, 0.78407]]
D50 = [0.9642, 1, 0.8249]


def quickly(source, output, *flags):
    return denoise(source, output, "--quality", "fast", *flags)


def result_of(source, *flags):
    quickly(source, "result.pfm", *flags)
    return read_pfm("result.pfm")


def from_srgb(values):
    return np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)


def color_exif(space, index):
    """Exif with a colour space and an interoperability index, each in its own directory."""
    first = struct.pack("<H2H3I", 1, 0x8769, 4, 1, 26, 0)
    exif = struct.pack("<H2H2I2H3I", 2, 0xA001, 3, 1, space, 0xA005, 4, 1, 56, 0)
    interoperability = struct.pack("<H2HI4sI", 1, 1, 2, 4, index.encode(), 0)
    return b"Exif\0\0II*\0\x08\0\0\0" + first + exif + interoperability


def text_attribute(name, value):
    return name, "string", value.encode()


def multi_view(*views):
    return "multiView", "stringvector", b"".join(struct.pack("<i", len(v)) + v.encode() for v in views)


def chromaticities(primaries):
    return "chromaticities", "chromaticities", struct.pack("<8f", *primaries)


def write_parts(path, parts):
    """From a dict of each part's channels and attributes."""
    for index, (channels, more) in enumerate(parts.values()):
        write_exr(f"part{index}.exr", channels, more=more)
    inputs = [f"part{index}.exr::{name}" for index, name in enumerate(parts)]
    subprocess.run(["exrmultipart", "-combine", "-i", *inputs, "-o", path], check=True, capture_output=True)


def read_parts(path):
    subprocess.run(["exrmultipart", "-separate", "-i", path, "-o", "apart"], check=True, capture_output=True)
    parts = [read_exr(file) for file in Path().glob("apart.*.exr")]
    return {attributes["name"].decode(): channels for channels, attributes in parts}


def add_chunk(path, kind, body):
    file = Path(path).read_bytes()
    Path(path).write_bytes(file[:33] + png_chunk(kind, body) + file[33:])


def fixed_point(numbers):
    return np.round(np.array(numbers) * 65536).astype(">i4").tobytes()


def icc_profile(model, tags):
    # Without some text, libpng finds a small profile too short.
    description = b"Made for a test of Midframe, which reads it from JPEG, PNG and TIFF files\0"
    tags = tags | {"cprt": b"text\0\0\0\0" + description}
    start = 132 + 12 * len(tags)
    table = body = b""
    for name, data in tags.items():
        table += struct.pack(">4s2I", name.encode(), start + len(body), len(data))
        body += data + bytes(-len(data) % 4)
    header = struct.pack(
        ">I4xI4s4s4s12x4s28x", start + len(body), 0x2100000, b"scnr", model, b"XYZ ", b"acsp"
    )
    return (header + fixed_point(D50)).ljust(128, b"\0") + struct.pack(">I", len(tags)) + table + body


def gamma_profile(gamma, colorants=None):
    """Grey, without colorants."""
    curve = struct.pack(">4s4xIH", b"curv", 1, round(gamma * 256))
    if colorants is None:
        return icc_profile(b"GRAY", {"kTRC": curve})
    tags = {c + "XYZ": b"XYZ \0\0\0\0" + fixed_point(row) for c, row in zip("rgb", colorants, strict=True)}
    return icc_profile(b"RGB ", tags | {c + "TRC": curve for c in "rgb"})


def table_profile(model, corners):
    """A lookup table with only the XYZ of its corners."""
    inputs = np.ndim(corners) - 1
    ramp = struct.pack(">2H", 0, 65535)
    table = (
        struct.pack(">4s4x4B", b"mft2", inputs, 3, 2, 0) + fixed_point(np.eye(3)) + struct.pack(">2H", 2, 2)
    )
    grid = np.round(np.clip(corners, 0, None) * 32768).astype(">u2").tobytes()
    return icc_profile(model, {"A2B0": table + ramp * inputs + grid + ramp * 3})
