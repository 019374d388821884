from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _core
from ._arguments import Array, ArraySource, ModelSource, Precision, as_array, number_of, open_model
from ._device import Device, resolve
from ._turn import Turn
from ._warnings import PassingOnWarnings

# In the order of mf_type.
_TYPES = [np.dtype(name) for name in ("float32", "float16", "int8", "uint8", "int32", "int64", "bool")]


@dataclass(frozen=True)
class TensorInfo:
    """A free extent appears in `shape` as its name, or as "". The shape is None where a model gives none."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | str, ...] | None


def _shown(name: bytes) -> str:
    """A name comes from a file, and need not be UTF-8."""
    return name.decode(errors="backslashreplace")


def _describe(tensors: "list[_core.TensorFields]") -> list[TensorInfo]:
    return [TensorInfo(_shown(name), _TYPES[kind], shape) for name, kind, shape, _ in tensors]


def _dense(info: TensorInfo, source: ArraySource) -> Array:
    array = as_array(info.name, source)
    converts = array.dtype.kind == info.dtype.kind or {array.dtype.kind, info.dtype.kind} == {"i", "u"}
    if not converts:
        raise TypeError(f"the input {info.name!r} holds {array.dtype}, but the model takes {info.dtype}")
    dense: Array = np.require(array, info.dtype, ["C", "ALIGNED"])
    if array.dtype != info.dtype and info.dtype.kind != "f" and not np.array_equal(dense, array):
        raise ValueError(f"the input {info.name!r} has values that do not fit in {info.dtype}")
    return dense


class Model:
    """An ONNX or VGF model on a device. It plans on the first run, and when an input's shape changes."""

    def __init__(
        self, source: ModelSource, *, device: Device | str = "auto", precision: Precision = "auto"
    ) -> None:
        self._precision = number_of("precision", precision, Precision)
        self._native = open_model(source)
        self.device = resolve(device)
        self.inputs = _describe(self._native.inputs())
        self.outputs = _describe(self._native.outputs())
        self._stored_names = [name for name, *_ in self._native.inputs()]
        # The elements of these decide a shape, so they are part of the plan.
        self._fixed = {name for name, _, _, is_fixed in self._native.inputs() if is_fixed}
        self._planned: dict[object, _core.Runner] = {}
        self._turn = Turn()

    def run(
        self, /, *arrays: ArraySource | Mapping[str, ArraySource], **named: ArraySource
    ) -> dict[str, Array]:
        """Takes the inputs in the model's order, by keyword, or as one mapping. Outputs go by name."""
        names = [info.name for info in self.inputs]
        given: list[tuple[str, Any]] = list(named.items())
        if len(arrays) == 1 and isinstance(arrays[0], Mapping):
            given += arrays[0].items()
        else:
            given += zip(names, arrays, strict=False)
        if len(arrays) > max(len(names), 1) or sorted(name for name, _ in given) != sorted(names):
            raise TypeError(f"the model takes exactly the inputs {names}")
        dense = [_dense(info, dict(given)[info.name]) for info in self.inputs]
        inputs = list(zip(self._stored_names, dense, strict=True))
        shapes = tuple((array.shape, name in self._fixed and array.tobytes()) for name, array in inputs)
        with PassingOnWarnings(), self._turn():
            device = self.device._native()
            job = device, shapes
            if job not in self._planned:
                self._planned.clear()
                self._planned[job] = _core.Runner(device, self._native, self._precision, inputs)
            runner = self._planned[job]
            outputs = [(name, np.empty(shape, _TYPES[kind])) for name, kind, shape, _ in runner.outputs()]
            runner.run(inputs, outputs)
        return {_shown(name): array for name, array in outputs}


def load(source: ModelSource, *, device: Device | str = "auto", precision: Precision = "auto") -> Model:
    """`source` is a file's path or its bytes. Auto precision is what the model declares."""
    return Model(source, device=device, precision=precision)
