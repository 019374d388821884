"""Denoising, temporal upscaling and vision networks, on a Vulkan GPU or the CPU."""

from . import _core
from ._denoise import Denoiser, DenoiserOptions, denoise
from ._device import Device, DeviceInfo, devices
from ._model import Model, TensorInfo, load
from ._upscale import Upscaler

__version__ = _core.version()
__all__ = [
    "Denoiser",
    "DenoiserOptions",
    "Device",
    "DeviceInfo",
    "Model",
    "TensorInfo",
    "Upscaler",
    "denoise",
    "devices",
    "load",
]
