"""Brings what callers pass into the forms that the library takes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, Protocol, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core, _cuda
from ._cuda import CudaArray


class SupportsDLPack(Protocol):
    def __dlpack_device__(self) -> tuple[Any, int]: ...


Array: TypeAlias = NDArray[Any]
AnyArray: TypeAlias = Array | CudaArray
# A CudaArray where the input is in CUDA's memory. Any spares callers a check of which one they got.
Result: TypeAlias = Array | Any
ArraySource: TypeAlias = ArrayLike | SupportsDLPack
ModelSource: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview
Precision = Literal["auto", "fp32", "fp16", "fp16-weights"]

_DLPACK_HOST_DEVICES = (1, 3)  # Plain and pinned memory.
_IMAGE_TYPES = (np.dtype(np.float32), np.dtype(np.float16))


def number_of(name: str, word: str, choices: object) -> int:
    """The C enumerator for `word`. `choices` is a Literal that lists its words in the enumeration's order."""
    words = get_args(choices)
    if word not in words:
        raise ValueError(f"{name} is {word!r}, but must be one of {', '.join(words)}")
    return words.index(word)


def open_model(source: ModelSource) -> _core.Model:
    if isinstance(source, bytes | bytearray | memoryview):
        return _core.Model(bytes(source), False)
    with open(source, "rb"):  # For Python's own FileNotFoundError and its kin.
        return _core.Model(os.fsencode(source), True)


def as_array(name: str, source: Any) -> AnyArray:
    """Shares the source's memory where it has any."""
    if isinstance(source, CudaArray):
        return source
    if isinstance(source, np.ndarray) or not hasattr(source, "__dlpack_device__"):
        return np.asarray(source)
    kind = source.__dlpack_device__()[0]
    if kind in (_cuda.CUDA, _cuda.CUDA_MANAGED):
        return _cuda.view_of(name, source)
    if kind not in _DLPACK_HOST_DEVICES:
        raise TypeError(f"{name} is in a GPU's memory that is not CUDA's; move it to the CPU first")
    return np.from_dlpack(source)


def empty(shape: tuple[int, ...], dtype: np.dtype[Any], cuda_number: int | None) -> AnyArray:
    return np.empty(shape, dtype) if cuda_number is None else _cuda.empty(shape, dtype, cuda_number)


def as_output(out: Any) -> AnyArray:
    array = as_array("out", out)
    if isinstance(array, CudaArray):
        return array
    if array is not out and array.flags.owndata and not hasattr(out, "__array__"):
        raise TypeError(f"out is a {type(out).__name__}, which has no memory to receive the result")
    return array


def _with_channels(name: str, array: AnyArray) -> AnyArray:
    if array.dtype.kind != "f":
        raise TypeError(f"{name} holds {array.dtype}, but an image needs floats; divide 8-bit values by 255")
    if isinstance(array, CudaArray):
        if array.dtype not in _IMAGE_TYPES:
            raise TypeError(f"{name} holds {array.dtype} in CUDA's memory; convert it to float32 or float16")
        image: AnyArray = _cuda.with_last_axis(array) if array.ndim == 2 else array
    else:
        image = array[..., None] if array.ndim == 2 else array
    if image.ndim != 3 or image.shape[2] > 4 or image.size == 0:
        raise ValueError(
            f"{name} has the shape {array.shape}, not (height, width) or (height, width, 1 to 4)"
        )
    return image


def _is_usable_in_place(image: AnyArray) -> bool:
    """Channels side by side, and pixels that do not overlap."""
    if image.dtype not in _IMAGE_TYPES or any(stride % image.itemsize for stride in image.strides):
        return False
    if image.shape[2] > 1 and image.strides[2] != image.itemsize:
        return False
    span = image.shape[2] * image.itemsize
    for stride, count in sorted((abs(image.strides[axis]), image.shape[axis]) for axis in (0, 1)):
        if count > 1 and stride < span:
            return False
        span += (count - 1) * stride
    return True


def _usable_copy(image: AnyArray) -> AnyArray:
    if isinstance(image, CudaArray):
        return _cuda.copy_of(image)
    return image.astype(_IMAGE_TYPES[image.itemsize == 2], order="C")


def input_image(name: str, source: ArraySource) -> AnyArray:
    image = _with_channels(name, as_array(name, source))
    return image if _is_usable_in_place(image) else _usable_copy(image)


@contextmanager
def output_image(out: AnyArray) -> Iterator[AnyArray]:
    """Gives what the library can write to, and afterwards copies that into `out` if need be."""
    image = _with_channels("out", out)
    if isinstance(image, np.ndarray) and not image.flags.writeable:
        raise ValueError("out is read-only")
    if _is_usable_in_place(image):
        yield image
    elif isinstance(image, CudaArray):
        on_cuda = _cuda.copy_of(image)
        yield on_cuda
        _cuda.assign(image, on_cuda)
    else:
        copy = _usable_copy(image)
        yield copy
        image[...] = copy
