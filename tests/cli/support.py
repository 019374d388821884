"""Runs the real program, and reads and writes its files independently of it."""

import json
import os
import resource
import struct
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pytest

TOOL = Path(os.environ["MIDFRAME_TOOL"])
WEIGHTS = TOOL.parent.parent / "share/midframe/weights"
HELPERS = TOOL.parent.parent / "helpers"
ROOT = Path(__file__).resolve().parents[2]
EXAMPLE = ROOT / "examples/noisy.exr"
DATA = Path(os.environ.get("MIDFRAME_TEST_DATA", ROOT.parent / "shared/data"))
IS_FULL = "MIDFRAME_TEST_FULL" in os.environ
DEVICES = os.environ.get("MIDFRAME_TEST_DEVICES", "cpu,vulkan").split(",")
# A large network takes a software GPU many minutes.
TIMEOUT_SECONDS = 7200 if IS_FULL else 600
EXR_TYPES = ["<u4", "<f2", "<f4"]


def run(*arguments, status=0, **options):
    command = [TOOL, *map(str, arguments)]
    result = subprocess.run(
        command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, check=False, **options
    )
    assert result.returncode == status, result.stderr
    return result


def report(*arguments, status=0):
    return json.loads(run(*arguments, "--json", status=status).stdout)


def denoise(source, output, *flags):
    """Returns the report of the one frame."""
    return report("denoise", source, "-o", output, "--device", "cpu", *flags)["frames"][0]


def one_line_error(*arguments, status=1, **options):
    """Also checks that the current folder is as it was."""
    before = sorted(Path().rglob("*"))
    lines = run(*arguments, status=status, **options).stderr.splitlines()
    assert len(lines) == 1, lines
    assert sorted(Path().rglob("*")) == before
    return lines[0]


def fill_the_disk():
    """In a child process: a write beyond the first 1000 bytes of a file fails."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))


def shared_file(name):
    path = DATA / name
    if not path.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{path} is absent")
    return path


def noisy_ramp(width=40, height=24, channels=3):
    """Values in [0, 1] that rise to the right and downwards, and the same with noise."""
    y, x = np.mgrid[:height, :width]
    clean = (0.3 + 0.25 * x / width + 0.15 * y / height)[..., None] * [1, 0.8, 0.6, 1][:channels]
    noise = np.random.default_rng(1).uniform(0.6, 1.4, (height, width, 1))
    return clean.astype("f4"), (clean * noise).astype("f4")


def to_srgb(linear):
    linear = np.clip(linear.astype("f8"), 0, 1)
    return np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def psnr(a, b):
    return -10 * np.log10(np.mean((a - b) ** 2))


def write_pfm(path, pixels):
    height, width, channels = pixels.shape
    header = f"{'PF' if channels == 3 else 'Pf'}\n{width} {height}\n-1.0\n"
    Path(path).write_bytes(header.encode() + pixels[::-1].astype("<f4").tobytes())


def read_pfm(path):
    _, size, scale, samples = Path(path).read_bytes().split(b"\n", 3)
    assert float(scale) == -1
    width, height = map(int, size.split())
    return np.frombuffer(samples, "<f4").reshape(height, width, -1)[::-1]


def png_chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def write_png(path, codes, interlaced=False, claimed_size=None):
    """RGB of 8 or 16 bits. Pillow writes neither 16-bit colour nor interlacing."""
    adam7 = [(0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2)]
    passes = [codes[y::dy, x::dx] for x, y, dx, dy in adam7] if interlaced else [codes]
    rows = b"".join(b"\0" + row.astype(f">u{codes.itemsize}").tobytes() for part in passes for row in part)
    header = struct.pack(
        ">2I5B", *(claimed_size or codes.shape[1::-1]), 8 * codes.itemsize, 2, 0, 0, interlaced
    )
    chunks = png_chunk(b"IHDR", header) + png_chunk(b"IDAT", zlib.compress(rows)) + png_chunk(b"IEND", b"")
    Path(path).write_bytes(b"\x89PNG\r\n\x1a\n" + chunks)


def write_exr(path, channels, origin=(0, 0), display=None, more=()):
    """Uncompressed scan lines, from a dict of two-dimensional arrays. `more` are further attributes."""
    names = sorted(channels)
    height, width = channels[names[0]].shape
    left, top = origin
    window = struct.pack("<4i", left, top, left + width - 1, top + height - 1)
    listing = b"".join(
        name.encode() + struct.pack("<x4i", EXR_TYPES.index(channels[name].dtype.str), 0, 1, 1)
        for name in names
    )
    attributes = [
        ("channels", "chlist", listing + b"\0"),
        ("compression", "compression", b"\0"),
        ("dataWindow", "box2i", window),
        ("displayWindow", "box2i", struct.pack("<8x2i", *np.subtract(display, 1)) if display else window),
        ("lineOrder", "lineOrder", b"\0"),
        ("pixelAspectRatio", "float", struct.pack("<f", 1)),
        ("screenWindowCenter", "v2f", bytes(8)),
        ("screenWindowWidth", "float", struct.pack("<f", 1)),
        *more,
    ]
    header = b"v/1\x01\x02\x04\0\0"
    for name, kind, value in attributes:
        header += f"{name}\0{kind}\0".encode() + struct.pack("<i", len(value)) + value
    header += b"\0"
    rows = [b"".join(channels[name][y].tobytes() for name in names) for y in range(height)]
    offsets = len(header) + 8 * height + (8 + len(rows[0])) * np.arange(height, dtype="<u8")
    chunks = b"".join(struct.pack("<2i", y, len(row)) + row for y, row in enumerate(rows, top))
    Path(path).write_bytes(header + offsets.tobytes() + chunks)


def unzip_exr_block(packed):
    deltas = np.frombuffer(zlib.decompress(packed), "u1").copy()
    deltas[1:] -= 128
    return np.cumsum(deltas, dtype="u1").reshape(2, -1).T.tobytes()


def read_exr(path):
    """Returns the channels and the raw attributes of a one-part scan-line file, uncompressed or ZIP."""
    rest = Path(path).read_bytes()[8:]
    attributes = {}
    while rest[0] != 0:
        name, _, rest = rest.split(b"\0", 2)
        end = 4 + int.from_bytes(rest[:4], "little")
        attributes[name.decode()], rest = rest[4:end], rest[end:]
    left, top, right, bottom = struct.unpack("<4i", attributes["dataWindow"])
    fields, listing = [], attributes["channels"]
    while listing[0] != 0:
        name, listing = listing.split(b"\0", 1)
        fields.append((name.decode(), EXR_TYPES[listing[0]], (right - left + 1,)))
        listing = listing[16:]
    row = np.dtype(fields)
    block_rows = {0: 1, 3: 16}[attributes["compression"][0]]
    starts = range(top, bottom + 1, block_rows)
    position, blocks = 1 + 8 * len(starts), []
    for start in starts:
        (size,) = struct.unpack_from("<i", rest, position + 4)
        block = rest[position + 8 : position + 8 + size]
        is_raw = size == row.itemsize * min(block_rows, bottom + 1 - start)
        blocks.append(block if is_raw else unzip_exr_block(block))
        position += 8 + size
    rows = np.frombuffer(b"".join(blocks), row)
    return {name: rows[name] for name in row.names}, attributes


def stack(channels, prefix, components="RGB"):
    return np.dstack([channels[prefix + component] for component in components]).astype("f4")


def unstack(pixels, prefix, components="RGB"):
    return {prefix + component: pixels[..., i] for i, component in enumerate(components)}
