import functools
import os
import warnings
from dataclasses import dataclass

from . import _core

_KINDS = ("cpu", "discrete-gpu", "integrated-gpu", "software-gpu")


@dataclass(frozen=True)
class DeviceInfo:
    id: str
    name: str
    driver: str
    kind: str
    memory_bytes: int


def _info_from(fields: "_core.DeviceFields") -> DeviceInfo:
    id_, name, driver, kind, memory_bytes = fields
    return DeviceInfo(id_, name, driver, _KINDS[kind], memory_bytes)


def devices() -> list[DeviceInfo]:
    """The CPU, then every usable GPU."""
    return [_info_from(fields) for fields in _core.devices()]


class Device:
    """`id` is "auto", "cpu", "vulkan[:N]" or "webgpu[:N]". Auto takes the best real GPU, else the CPU.

    `threads` is for the CPU, where 0 means every core that the process may use.
    """

    def __init__(self, id: str = "auto", *, threads: int = 0) -> None:
        self._native = _core.Device(id, threads)
        self.info = _info_from(self._native.info())
        self._pass_on_warnings()

    def __repr__(self) -> str:
        return f"<midframe.Device {self.info.id}: {self.info.name}>"

    def _pass_on_warnings(self) -> None:
        for message in self._native.take_warnings():
            warnings.warn(message, RuntimeWarning, stacklevel=3)


@functools.cache
def _shared_device(id: str, _process: int) -> Device:
    """A forked child has none of its parent's threads, so it opens a device of its own."""
    return Device(id)


def resolve(device: Device | str) -> Device:
    return device if isinstance(device, Device) else _shared_device(device, os.getpid())
