import functools
import os
from dataclasses import dataclass
from weakref import WeakValueDictionary

from . import _core
from ._warnings import PassingOnWarnings

_KINDS = ("cpu", "discrete-gpu", "integrated-gpu", "software-gpu")


@dataclass(frozen=True)
class DeviceInfo:
    """The last three fields find a Vulkan device in another interface. Other devices have zeros and ""."""

    id: str
    name: str
    driver: str
    kind: str
    memory_bytes: int
    vendor_id: int
    uuid: bytes
    pci_address: str


def _info_from(fields: "_core.DeviceFields") -> DeviceInfo:
    id_, name, driver, kind, memory_bytes, vendor_id, uuid, pci_address = fields
    return DeviceInfo(id_, name, driver, _KINDS[kind], memory_bytes, vendor_id, uuid, pci_address)


def devices() -> list[DeviceInfo]:
    """The CPU, then every usable GPU."""
    return [_info_from(fields) for fields in _core.devices()]


class Device:
    """`id` is "auto", "cpu", "cuda[:N]", "vulkan[:N]" or "webgpu[:N]".

    Auto takes the best real GPU, else the CPU. If that GPU fails, a job finishes on smaller tiles, or with a
    warning on the CPU. For arrays in CUDA's memory, auto takes their own GPU.

    `threads` is for the CPU, where 0 means every core that the process may use.
    """

    def __init__(self, id: str = "auto", *, threads: int = 0) -> None:
        if not isinstance(id, str):
            raise TypeError(f'a device is named by its id, such as "auto" or "vulkan:0", not by {id!r}')
        self._request = id, threads
        with PassingOnWarnings():
            self._open()

    @property
    def info(self) -> DeviceInfo:
        with PassingOnWarnings():
            return _info_from(self._native().info())

    def __repr__(self) -> str:
        return f"<midframe.Device {self.info.id}: {self.info.name}>"

    def _open(self) -> None:
        self._opened = _core.Device(*self._request)
        info = _info_from(self._opened.info())
        self._is_gpu = info.kind != "cpu"
        self._process = os.getpid()
        self._cuda_number = int(info.id.removeprefix("cuda:")) if info.id.startswith("cuda:") else None
        if self._cuda_number is not None:
            _cuda_devices.setdefault(self._cuda_number, self)

    def _for_arrays(self, cuda_number: int | None) -> "Device":
        """The device that can take arrays on this CUDA device. Any can take those in host memory."""
        if cuda_number is None or cuda_number == self._cuda_number:
            return self
        if self._request[0] != "auto":
            raise TypeError(f"an array is on cuda:{cuda_number}, but the device is {self._request[0]}")
        return cuda_device(cuda_number)

    def _native(self) -> _core.Device:
        """A forked child cannot use its parent's GPU, so it opens the device again."""
        if self._is_gpu and self._process != os.getpid():
            self._open()
        return self._opened


_cuda_devices: WeakValueDictionary[int, Device] = WeakValueDictionary()


@functools.cache
def _shared_device(id: str, _process: int) -> Device:
    """A forked child may be given other cores than its parent, so it opens a device of its own."""
    return Device(id)


def cuda_device(number: int) -> Device:
    """Prefers a device that is open already."""
    return _cuda_devices.get(number) or resolve(f"cuda:{number}")


def resolve(device: Device | str) -> Device:
    return device if isinstance(device, Device) else _shared_device(device, os.getpid())
