"""A result is float16 for float16 colour, but float32 where it would not fit."""

import numpy as np

from ._arguments import AnyArray, Array, empty
from ._cuda import CudaArray, number_among

_LARGEST = 65504
# A network overshoots its input by a small factor, and this leaves room for 64.
_BRIGHT_BITS = int(np.float16(1024).view(np.uint16))
_SIGN_BIT = 0x8000


def _is_bright(halves: Array) -> bool:
    """The bits are ordered like the values, and NumPy compares integers many times faster than halves."""
    most_positive, most_negative = int(halves.view(np.int16).max()), int(halves.view(np.uint16).max())
    return max(most_positive, most_negative - _SIGN_BIT) >= _BRIGHT_BITS


class Headroom:
    """Makes the results of one image or shot. From its first bright frame on, they are computed as floats."""

    def __init__(self, is_bounded: bool = False) -> None:
        self._is_bounded = is_bounded
        self._is_needed = False

    def assume_bright(self) -> None:
        """For a frame that goes to the caller's `out`: it is not scanned, but joins the history."""
        self._is_needed = True

    def empty_result(self, shape: tuple[int, ...], color: AnyArray) -> AnyArray:
        if not self._is_bounded and not self._is_needed:
            self._is_needed = isinstance(color, CudaArray) or color.dtype != np.float16 or _is_bright(color)
        return empty(shape, np.dtype(np.float32) if self._is_needed else color.dtype, number_among(color))


def narrowed(result: AnyArray, dtype: np.dtype[np.floating]) -> AnyArray:
    """Gives a finished result the colour's type if it fits. One in CUDA's memory cannot be looked at."""
    if result.dtype == dtype or isinstance(result, CudaArray):
        return result
    color = np.atleast_3d(result)[..., :3]
    return result if max(color.max(), -color.min()) > _LARGEST else result.astype(dtype)
