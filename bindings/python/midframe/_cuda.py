"""Arrays in CUDA's memory. Every job on them blocks, so none has work pending when a caller sees it."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _core
from ._device import cuda_device

# DLPack's numbers.
CUDA, CUDA_MANAGED = 2, 13
_LEGACY_DEFAULT_STREAM = 1
_TYPE_CODES = {"i": 0, "u": 1, "f": 2, "b": 6}


def _dense_strides(shape: tuple[int, ...], itemsize: int) -> tuple[int, ...]:
    return tuple(itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


@dataclass(frozen=True, eq=False, repr=False)
class CudaArray:
    """A result that stays on the GPU. `torch.from_dlpack` and its kin take it without a copy."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype[Any]
    device_number: int
    _address: int
    _owner: object

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    def numpy(self) -> NDArray[Any]:
        """Copies it to the host."""
        result = np.empty(self.shape, self.dtype)
        _core.copy_array(cuda_device(self.device_number)._native(), result, dense(self))
        return result

    def __repr__(self) -> str:
        return f"<midframe.CudaArray {self.dtype} {self.shape} on cuda:{self.device_number}>"

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        raise TypeError("the array is in CUDA's memory; its numpy() copies it to the host")

    def __dlpack_device__(self) -> tuple[int, int]:
        return CUDA, self.device_number

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        if dl_device is not None and tuple(dl_device) != self.__dlpack_device__():
            raise BufferError(f"the array is on cuda:{self.device_number}; its numpy() copies it to the host")
        array = copy_of(self) if copy else self
        kind = _TYPE_CODES[array.dtype.kind], 8 * array.itemsize
        return _core.make_capsule(array, array._address, array.shape, array.strides, kind, self.device_number)

    @property
    def __cuda_array_interface__(self) -> dict[str, object]:
        data = self._address, False
        return {
            "version": 3,
            "shape": self.shape,
            "strides": self.strides,
            "typestr": self.dtype.str,
            "data": data,
        }


def view_of(name: str, source: Any) -> CudaArray:
    """Asks the source's library to make the stream that jobs use wait for its own pending work."""
    owner, address, shape, strides, code, bits = _core.read_capsule(
        source.__dlpack__(stream=_LEGACY_DEFAULT_STREAM)
    )
    kind = next((kind for kind, known in _TYPE_CODES.items() if known == code), None)
    if kind is None or bits % 8:
        raise TypeError(f"{name} has a type that Midframe lacks, such as bfloat16; convert it to float32")
    dtype = np.dtype(f"{kind}{bits // 8}")
    return CudaArray(tuple(shape), tuple(strides), dtype, source.__dlpack_device__()[1], address, owner)


def empty(shape: tuple[int, ...], dtype: np.dtype[Any], number: int) -> CudaArray:
    memory = _core.CudaMemory(cuda_device(number)._native(), math.prod(shape) * dtype.itemsize)
    return CudaArray(shape, _dense_strides(shape, dtype.itemsize), dtype, number, memory.address(), memory)


def assign(destination: CudaArray, source: CudaArray) -> None:
    _core.copy_array(cuda_device(source.device_number)._native(), destination, source)


def copy_of(array: CudaArray) -> CudaArray:
    result = empty(array.shape, array.dtype, array.device_number)
    assign(result, array)
    return result


def dense(array: CudaArray) -> CudaArray:
    wanted = _dense_strides(array.shape, array.itemsize)
    axes = zip(array.shape, array.strides, wanted, strict=True)
    return array if all(count == 1 or has == needs for count, has, needs in axes) else copy_of(array)


def start_of(array: CudaArray, shape: tuple[int, ...]) -> CudaArray:
    """The first elements of a dense array, in another shape."""
    return replace(array, shape=shape, strides=_dense_strides(shape, array.itemsize))


def with_last_axis(array: CudaArray) -> CudaArray:
    return replace(array, shape=(*array.shape, 1), strides=(*array.strides, array.itemsize))


def number_among(*arrays: object) -> int | None:
    """The CUDA device of the first array that is on one."""
    return next((array.device_number for array in arrays if isinstance(array, CudaArray)), None)
