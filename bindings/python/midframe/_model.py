import contextlib
import math
import operator
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _core, _cuda
from ._arguments import (
    AnyArray,
    ArraySource,
    ModelSource,
    Precision,
    Result,
    as_array,
    empty,
    number_of,
    open_model,
)
from ._device import Device, resolve
from ._history import WithHistory
from ._turn import Turn
from ._warnings import PassingOnWarnings, warn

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


def _fits(array: Any, narrowed: Any) -> bool:
    """Floats may be rounded, but not to infinity."""
    if narrowed.dtype.kind == "f":
        return np.array_equal(np.isinf(narrowed), np.isinf(array))
    return np.array_equal(narrowed, array)


def _dense(info: TensorInfo, source: ArraySource, is_fixed: bool) -> AnyArray:
    array = as_array(info.name, source)
    if isinstance(array, _cuda.CudaArray):
        if is_fixed:  # Planning reads its few elements.
            array = array.numpy()
        elif array.dtype == info.dtype:
            return _cuda.dense(array)
        else:
            raise TypeError(
                f"the input {info.name!r} holds {array.dtype} in CUDA's memory; convert it to {info.dtype}"
            )
    converts = array.dtype.kind == info.dtype.kind or {array.dtype.kind, info.dtype.kind} == {"i", "u"}
    if not converts:
        raise TypeError(f"the input {info.name!r} holds {array.dtype}, but the model takes {info.dtype}")
    with np.errstate(over="ignore"):
        dense: AnyArray = np.require(array, info.dtype, ["C", "ALIGNED"])
    if not np.can_cast(array.dtype, info.dtype) and not _fits(array, dense):
        raise ValueError(f"the input {info.name!r} has values that do not fit in {info.dtype}")
    return dense


def _stored_name(name: str, tensors: "list[_core.TensorFields]", role: str) -> bytes:
    names = {_shown(stored): stored for stored, *_ in tensors}
    if name not in names:
        raise ValueError(f"the model has no {role} {name!r}; it has {list(names)}")
    return names[name]


def _start_of(array: Result, shape: tuple[int, ...]) -> Result:
    """A run writes an output densely, at the start of the room for its bound."""
    if shape == array.shape:
        return array
    if isinstance(array, _cuda.CudaArray):
        return _cuda.start_of(array, shape)
    return array.reshape(-1)[: math.prod(shape)].reshape(shape).copy()


class Model:
    """An ONNX or VGF model on a device. It plans on the first run, and when an input's shape changes."""

    def __init__(
        self,
        source: ModelSource,
        *,
        device: Device | str = "auto",
        precision: Precision = "auto",
        state: Mapping[str, str] | None = None,
        outputs: Iterable[str] | None = None,
        dimensions: Mapping[str, int] | None = None,
    ) -> None:
        self._precision = number_of("precision", precision, Precision)
        self._native = open_model(source)
        self.device = resolve(device)
        takes, gives = self._native.inputs(), self._native.outputs()
        self.inputs = _describe(takes)
        self.outputs = _describe(gives)
        self._stored_names = [name for name, *_ in takes]
        # The elements of these decide a shape, so they are part of the plan.
        self._fixed = {name for name, _, _, is_fixed in takes if is_fixed}
        self._dimensions = [(name.encode(), operator.index(n)) for name, n in (dimensions or {}).items()]
        self._ties = {
            _stored_name(source, gives, "output"): _stored_name(target, takes, "input")
            for source, target in (state or {}).items()
        }
        if outputs is None:
            self._returned = {name for name, *_ in gives} - set(self._ties) or set(self._ties)
        else:
            listed = [outputs] if isinstance(outputs, str) else outputs
            self._returned = {_stored_name(name, gives, "output") for name in listed}
        self._planned: dict[object, _core.Runner] = {}
        self._with_state: dict[object, WithHistory[_core.Runner]] = {}
        self._has_state = False
        self._turn = Turn()

    def run(
        self, /, *arrays: ArraySource | Mapping[str, ArraySource], **named: ArraySource
    ) -> dict[str, Result]:
        """Takes the inputs in the model's order, by keyword, or as one mapping. Outputs go by name.

        A state's input has no place in that order. If it is given by name, it replaces the state.
        Where any input is in CUDA's memory, the outputs are too.
        """
        inputs = self._read_inputs(arrays, named)
        on_cuda = _cuda.number_among(*(array for _, array in inputs))
        with PassingOnWarnings(), self._turn(), self._runner_for(inputs, on_cuda) as runner:
            outputs = [
                (name, empty(shape, _TYPES[kind], on_cuda))
                for name, kind, shape, _ in runner.outputs()
                if name in self._returned
            ]
            runner.run(inputs, outputs)
            self._has_state = bool(self._ties)
            shapes = {name: shape for name, _, shape, _ in runner.results()}
        return {_shown(name): _start_of(array, shapes[name]) for name, array in outputs}

    def reset(self) -> None:
        """For a cut: the next run finds zeros in every state."""
        with PassingOnWarnings(), self._turn():
            for kept in self._with_state.values():
                with kept.use() as runner:
                    runner.reset()
            self._has_state = False

    def _read_inputs(
        self, arrays: tuple[Any, ...], named: dict[str, ArraySource]
    ) -> list[tuple[bytes, AnyArray]]:
        tied = [_shown(name) for name in self._ties.values()]
        names = [info.name for info in self.inputs if info.name not in tied]
        given: list[tuple[str, Any]] = list(named.items())
        if len(arrays) == 1 and isinstance(arrays[0], Mapping):
            given += arrays[0].items()
            arrays = ()
        given += zip(names, arrays, strict=False)
        by_name = dict(given)
        is_repeated = len(by_name) != len(given)
        if len(arrays) > len(names) or is_repeated or by_name.keys() - tied != set(names):
            raise TypeError(f"the model takes exactly the inputs {names}")
        return [
            (name, _dense(info, by_name[info.name], name in self._fixed))
            for name, info in zip(self._stored_names, self.inputs, strict=True)
            if info.name in by_name
        ]

    @contextlib.contextmanager
    def _runner_for(
        self, inputs: list[tuple[bytes, AnyArray]], on_cuda: int | None
    ) -> Iterator[_core.Runner]:
        shapes = tuple(
            (array.shape, name in self._fixed and np.asarray(array).tobytes())
            for name, array in inputs
            if name not in self._ties.values()
        )
        if self._ties:
            with self._state_for(shapes, inputs, on_cuda).use(on_cuda) as runner:
                yield runner
            return
        device = self.device._for_arrays(on_cuda)._native()
        job = device, shapes
        if job not in self._planned:
            self._planned.clear()
            self._planned[job] = _core.Runner(
                device, self._native, self._precision, inputs, self._dimensions, []
            )
        yield self._planned[job]

    def _state_for(
        self, shapes: object, inputs: list[tuple[bytes, AnyArray]], on_cuda: int | None
    ) -> WithHistory[_core.Runner]:
        if shapes in self._with_state:
            return self._with_state[shapes]
        # The runner is made again after a fork, when the caller's arrays may have changed.
        examples = [
            (name, np.array(array) if name in self._fixed else np.empty(array.shape, array.dtype))
            for name, array in inputs
        ]
        arguments = self._native, self._precision, examples, self._dimensions, list(self._ties.items())
        made = WithHistory(self.device._for_arrays(on_cuda), lambda device: _core.Runner(device, *arguments))
        if self._has_state:
            self._carry_state(next(iter(self._with_state.values())), made)
        self._with_state = {shapes: made}
        return made

    def _carry_state(self, old: WithHistory[_core.Runner], new: WithHistory[_core.Runner]) -> None:
        with old.use() as source, new.use() as target:
            try:
                target.restore_history(source.save_history())
            except ValueError:
                warn("these inputs change the shape of the model's state, so it starts afresh")


def load(
    source: ModelSource,
    *,
    device: Device | str = "auto",
    precision: Precision = "auto",
    state: Mapping[str, str] | None = None,
    outputs: Iterable[str] | None = None,
    dimensions: Mapping[str, int] | None = None,
) -> Model:
    """`source` is a file's path or its bytes. Auto precision is what the model declares.

    `state` maps outputs to the inputs that they feed in the next run. They stay on the device.
    `outputs` are those that a run returns: by default all but the state's, or those if there are no others.
    `dimensions` gives upper bounds, by name, for values whose length depends on the data.
    """
    return Model(
        source, device=device, precision=precision, state=state, outputs=outputs, dimensions=dimensions
    )
