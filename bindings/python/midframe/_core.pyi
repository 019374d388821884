from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from numpy.typing import NDArray

from ._cuda import CudaArray

_Array: TypeAlias = NDArray[Any] | CudaArray
_Named: TypeAlias = Sequence[tuple[bytes, _Array]]
_Pair: TypeAlias = tuple[float, float]
DeviceFields: TypeAlias = tuple[str, str, str, int, int, int, bytes, str]
TensorFields: TypeAlias = tuple[bytes, int, tuple[int | str, ...] | None, bool]
TemporalFrame: TypeAlias = tuple[Sequence[_Array], _Pair, _Pair, _Pair, int, bool, int, bool]

def version() -> str: ...
def weights_directory() -> bytes: ...
def devices() -> list[DeviceFields]: ...
def take_warnings() -> list[str]: ...
def upscale_jitter(frame: int, render_width: int, output_width: int, /) -> _Pair: ...
def balance(
    noisy: _Array,
    denoised: _Array,
    passes: Sequence[tuple[_Array, _Array | None, _Array | None, _Array | None]],
    /,
) -> float: ...

class Device:
    def __init__(self, id: str, threads: int, /) -> None: ...
    def info(self) -> DeviceFields: ...

class CudaMemory:
    def __init__(self, device: Device, bytes: int, /) -> None: ...
    def address(self) -> int: ...

def read_capsule(capsule: object, /) -> tuple[object, int, list[int], list[int], int, int]: ...
def make_capsule(
    owner: object,
    address: int,
    shape: Sequence[int],
    strides: Sequence[int],
    type: tuple[int, int],
    number: int,
    /,
) -> object: ...
def copy_array(device: Device, destination: _Array, source: _Array, /) -> None: ...

class Model:
    def __init__(self, content: bytes, is_path: bool, /) -> None: ...
    def inputs(self) -> list[TensorFields]: ...
    def outputs(self) -> list[TensorFields]: ...

class Runner:
    def __init__(
        self,
        device: Device,
        model: Model,
        precision: int,
        inputs: _Named,
        dimensions: list[tuple[bytes, int]],
        ties: list[tuple[bytes, bytes]],
        /,
    ) -> None: ...
    def outputs(self) -> list[tuple[bytes, int, tuple[int, ...], bool]]: ...
    def results(self) -> list[tuple[bytes, int, tuple[int, ...], bool]]: ...
    def run(self, inputs: _Named, outputs: _Named, /) -> None: ...
    def reset(self) -> None: ...
    def save_history(self) -> History: ...
    def restore_history(self, history: History, /) -> None: ...

class History: ...

class Denoiser:
    def __init__(
        self,
        device: Device,
        width: int,
        height: int,
        guides: int,
        content: int,
        guide_noise: int,
        quality: int,
        precision: int,
        denoises_alpha: bool,
        repairs: bool,
        max_memory_bytes: int,
        model: Model | None,
        temporal: int,
        normal_encoding: int,
    ) -> None: ...
    def run(
        self,
        inputs: Sequence[_Array],
        output: _Array,
        input_scale: float,
        is_held: bool,
        listener: Callable[[float], object] | None,
        frame: TemporalFrame | None,
    ) -> tuple[float, bool]: ...
    def save_history(self) -> History: ...
    def restore_history(self, history: History, /) -> None: ...

class Upscaler:
    def __init__(
        self, device: Device, model: Model, output: tuple[int, int], render: tuple[int, int], /
    ) -> None: ...
    def run(
        self,
        color: _Array,
        depth: _Array,
        motion: _Array,
        output: _Array,
        jitter: _Pair,
        motion_scale: _Pair,
        exposure: float,
        planes: _Pair,
        fov: float,
        depth_flags: int,
        reset: bool,
        /,
    ) -> None: ...
    def save_history(self) -> History: ...
    def restore_history(self, history: History, /) -> None: ...
