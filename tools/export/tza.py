"""Reads Open Image Denoise's TZA weights."""

import math
import struct
from pathlib import Path
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]


def read_tza(path: Path) -> dict[str, Array]:
    data = path.read_bytes()
    (position,) = struct.unpack_from("<Q", data, 4)

    def take(layout: str) -> tuple[Any, ...]:
        nonlocal position
        fields = struct.unpack_from("<" + layout, data, position)
        position += struct.calcsize("<" + layout)
        return fields

    tensors = {}
    for _ in range(take("I")[0]):
        name, rank = take(f"{take('H')[0]}sB")
        shape = take(f"{rank}I")
        _, kind, offset = take(f"{rank}scQ")
        elements = np.frombuffer(data, "<f2" if kind == b"h" else "<f4", math.prod(shape), offset)
        tensors[name.decode()] = elements.reshape(shape)
    return tensors
