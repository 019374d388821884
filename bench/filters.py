"""Peak memory of twelve filters on one CPU device, in Open Image Denoise and in the drop-in."""

import ctypes as c
import itertools
import multiprocessing
import resource
import sys
from pathlib import Path

import numpy as np

LIBRARIES = {
    "original": Path(sys.prefix, "lib/libOpenImageDenoise.so.2"),
    "drop-in": Path(__file__).resolve().parents[1] / "build/lib/oidn-compat/libOpenImageDenoise.so.2",
}
CPU, FLOAT3, FAST, HIGH = 1, 3, 4, 6
IMAGES = (b"output", b"color", b"albedo", b"normal")

# Width, height, guides, hdr and quality.
Filter = tuple[int, int, int, bool, int]
CASES: dict[str, list[Filter]] = {
    "alike, 640x360": [(640, 360, 2, True, HIGH)] * 12,
    "alike, 1920x1080": [(1920, 1080, 2, True, HIGH)] * 12,
    "twelve sizes, up to 640x360": [(640, height, 2, True, HIGH) for height in range(184, 361, 16)],
    "twelve networks, 640x360": [
        (640, 360, *kind) for kind in itertools.product((2, 1, 0), (True, False), (FAST, HIGH))
    ],
}


def peak_mebibytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure(library: Path, filters: list[Filter]) -> float:
    """What the filters add to the process's peak, when all are alive and each has run."""
    oidn = c.CDLL(str(library))
    oidn.oidnNewDevice.restype = oidn.oidnNewFilter.restype = c.c_void_p
    pixels = np.random.default_rng(0).random((len(IMAGES), max(w * h for w, h, *_ in filters), 3), np.float32)
    before = peak_mebibytes()
    device = c.c_void_p(oidn.oidnNewDevice(CPU))
    oidn.oidnCommitDevice(device)
    for width, height, guides, is_hdr, quality in filters:
        filter_ = c.c_void_p(oidn.oidnNewFilter(device, b"RT"))
        layout = [c.c_size_t(number) for number in (width, height, 0, 0, 0)]
        for name, image in zip(IMAGES[: 2 + guides], pixels, strict=False):
            oidn.oidnSetSharedFilterImage(filter_, name, c.c_void_p(image.ctypes.data), FLOAT3, *layout)
        oidn.oidnSetFilterBool(filter_, b"hdr", is_hdr)
        oidn.oidnSetFilterInt(filter_, b"quality", quality)
        oidn.oidnCommitFilter(filter_)
        oidn.oidnExecuteFilter(filter_)
    if error := oidn.oidnGetDeviceError(device, None):
        raise RuntimeError(f"{library} reported error {error}")
    return peak_mebibytes() - before


if __name__ == "__main__":
    for case, name in itertools.product(CASES, LIBRARIES):
        with multiprocessing.get_context("fork").Pool(1) as process:
            print(f"{case}: {name} {process.apply(measure, (LIBRARIES[name], CASES[case])):.0f} MiB")
