"""Describes a frame's depth as the library takes it: the near and far planes, and mf_depth_flags."""

import math
from typing import TypeAlias

Depth: TypeAlias = tuple[tuple[float, float], int]

_REVERSED, _INFINITE, _DISTANCE = 1, 2, 4
DISTANCE: Depth = (0, 0), _DISTANCE


def device_depth(near: float | None, far: float | None, is_reversed: bool) -> Depth:
    if near is None or far is None:
        raise ValueError("device depth needs both near and far; far may be infinite")
    flags = _REVERSED if is_reversed else 0
    return ((near, 0), flags | _INFINITE) if far == math.inf else ((near, far), flags)
