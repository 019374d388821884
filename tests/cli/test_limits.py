"""A file beyond a limit is refused from its header: in 200 MB, although the file has 8 GiB."""

import io
import os
import resource
import struct
from pathlib import Path

import numpy as np
import pytest
from onnx_models import identity
from PIL import Image
from support import one_line_error, write_exr, write_png

SIDE = 40000


def exr():
    write_exr("small", {"Y": np.zeros((2, 3), "f4")})
    return (
        Path("small")
        .read_bytes()
        .replace(struct.pack("<4i", 0, 0, 2, 1), struct.pack("<4i", 1, 1, SIDE, SIDE))
    )


def png():
    write_png("small", np.zeros((2, 3, 3), "u1"), claimed_size=(SIDE, SIDE))
    return Path("small").read_bytes()


def jpeg():
    Image.new("RGB", (301, 203)).save(file := io.BytesIO(), "jpeg")
    return file.getvalue().replace(struct.pack(">2H", 203, 301), struct.pack(">2H", SIDE, SIDE))


def tiff():
    Image.new("L", (301, 203)).save(file := io.BytesIO(), "tiff")
    side = struct.pack("<I", SIDE)
    return file.getvalue().replace(struct.pack("<I", 301), side).replace(struct.pack("<I", 203), side)


def npy():
    header = {"descr": "<f4", "fortran_order": False, "shape": (SIDE, SIDE, SIDE)}
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), header)
    return file.getvalue()


def refusal(start, *call, size=8 << 30):
    Path("long").write_bytes(start)
    os.truncate("long", size)  # The rest is a hole, which takes no room.

    def limit_memory():
        if "MIDFRAME_TEST_SANITIZED" in os.environ:
            return  # AddressSanitizer reserves terabytes.
        resource.setrlimit(resource.RLIMIT_DATA, (200_000_000, 200_000_000))

    return one_line_error(*call, "--device", "cpu", "--threads", 1, preexec_fn=limit_memory)


def run_call():
    return "run", identity([1, 3, "height", "width"]), "--input", "long", "--output-dir", "out"


@pytest.mark.parametrize(
    "start",
    [exr, png, jpeg, tiff, lambda: b"PF\n40000 40000\n-1\n", lambda: b"#?RADIANCE\n\n-Y 40000 +X 40000\n"],
    ids=["exr", "png", "jpeg", "tiff", "pfm", "radiance"],
)
def test_an_image_with_too_many_pixels(start):
    for call in [("denoise", "long", "-o", "out.exr"), run_call()]:
        assert "long: the image is 40000x40000; the limit is" in refusal(start(), *call)


def test_an_array_with_too_many_bytes():
    assert "[40000, 40000, 40000] needs more than" in refusal(npy(), *run_call())


def test_a_long_file_of_another_kind():
    assert "is not an EXR" in refusal(b"a film", "denoise", "long", "-o", "out.exr")
    assert "is neither a .npy file nor" in refusal(b"a film", *run_call())
    assert "the limit is" in refusal(b"PF\n1 1\n-1\n", *run_call(), size=65 << 30)
    assert "not a TZA, ONNX" in refusal(b"a film", "inspect", "long")
