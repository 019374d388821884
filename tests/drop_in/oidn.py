"""Open Image Denoise's C interface through ctypes, for the original and the drop-in alike."""

import ctypes as c
import os
import re
from pathlib import Path

import numpy as np

DROP_IN = Path(os.environ["MIDFRAME_DROP_IN"])
ORIGINAL = Path(os.environ["MIDFRAME_ORIGINAL_OIDN"])
PREFIX = ORIGINAL.parent.parent
BUILD = DROP_IN.parents[2]
WEIGHTS = BUILD / "share/midframe/weights"

DEFAULT, CPU, CUDA = 0, 1, 3
NONE, UNKNOWN, INVALID_ARGUMENT, INVALID_OPERATION, OUT_OF_MEMORY, UNSUPPORTED_HARDWARE, CANCELLED = range(7)
FLOAT3, HALF3 = 3, 259
HOST, DEVICE = 1, 2
FAST, BALANCED, HIGH = 4, 5, 6

Progress = c.CFUNCTYPE(c.c_bool, c.c_void_p, c.c_double)
ErrorFunction = c.CFUNCTYPE(None, c.c_void_p, c.c_int, c.c_char_p)


def c_type(declaration):
    if re.match(r"const char\*(?!\*)", declaration):
        return c.c_char_p
    if re.search(r"\*|_id\b|Function\b|OIDN(Device|Buffer|Filter|Semaphore)\b", declaration):
        return c.c_void_p
    plain = {"void": None, "bool": c.c_bool, "float": c.c_float, "size_t": c.c_size_t}
    return plain.get(declaration.split()[0], c.c_int)


def declarations():
    """Each function's result and arguments, from the original's header."""
    header = (PREFIX / "include/OpenImageDenoise/oidn.h").read_text()
    found = re.findall(r"^OIDN_API (.+?) oidn(\w+)\((.*?)\);", header, re.MULTILINE | re.DOTALL)
    return {
        name: (c_type(result), [c_type(argument.strip()) for argument in arguments.split(",") if argument])
        for result, name, arguments in found
    }


class Library:
    """Calls go by their names without the prefix, and take str and arrays for pointers."""

    def __init__(self, path):
        self.handle = c.CDLL(str(path))
        self.signatures = declarations()

    def __getattr__(self, name):
        function = getattr(self.handle, "oidn" + name)
        function.restype, function.argtypes = self.signatures[name]

        def convert(value):
            if isinstance(value, np.ndarray):
                return value.ctypes.data
            return value.encode() if isinstance(value, str) else value

        return lambda *arguments: function(*map(convert, arguments))

    def device(self, kind=CPU):
        device = self.NewDevice(kind)
        self.CommitDevice(device)
        return device

    def error(self, device):
        return self.GetDeviceError(device, None)

    def share(self, filter_, name, pixels):
        height, width, channels = pixels.shape
        format_ = channels + (256 if pixels.dtype == "f2" else 0)
        self.SetSharedFilterImage(filter_, name, pixels, format_, width, height, 0, *pixels.strides[1::-1])

    def filter(self, device, kind="RT", **parameters):
        filter_ = self.NewFilter(device, kind)
        for name, value in parameters.items():
            if isinstance(value, np.ndarray):
                self.share(filter_, name, value)
            elif isinstance(value, bytes):
                self.SetSharedFilterData(filter_, name, value, len(value))
            else:
                (self.SetFilterFloat if isinstance(value, float) else self.SetFilterInt)(filter_, name, value)
        self.CommitFilter(filter_)
        return filter_

    def denoise(self, device, **parameters):
        main = next(parameters[name] for name in ("color", "albedo", "normal") if name in parameters)
        output = np.full_like(main, 7)
        filter_ = self.filter(device, output=output, **parameters)
        self.ExecuteFilter(filter_)
        self.ReleaseFilter(filter_)
        assert self.error(device) == NONE
        return output


def noise(width=37, height=21, channels=3, seed=1):
    return np.random.default_rng(seed).uniform(0, 1, (height, width, channels)).astype("f4")
