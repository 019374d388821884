"""The same calls go to the original and to the drop-in, which must answer alike."""

import ctypes as c
import itertools
import os
import subprocess
import threading

import numpy as np
import oidn
import pytest
from oidn import CANCELLED, CPU, FLOAT3, INVALID_ARGUMENT, NONE, WEIGHTS, noise

HUGE = 2**64 - 1


class Recorder:
    """Notes each call's result, and the errors that it left on the device and beside it."""

    def __init__(self, library):
        self.library, self.log = library, []
        self.device = library.device()

    def __getattr__(self, name):
        def call(*arguments):
            result = getattr(self.library, name)(*arguments)
            is_pointer = self.library.signatures[name][0] in (c.c_void_p, c.c_char_p)
            errors = self.library.error(self.device), self.library.error(None)
            self.log.append((len(self.log), name, bool(result) if is_pointer else repr(result), errors))
            return result

        return call


def null_handles(o):
    for name, (_, arguments) in o.library.signatures.items():
        if "Supported" not in name and not name.endswith(
            ("CUDADevice", "HIPDevice", "SYCLDevice", "MetalDevice")
        ):
            getattr(o, name)(*[None if kind in (c.c_void_p, c.c_char_p) else 0 for kind in arguments])


def device_rules(o):
    o.device = device = o.NewDevice(CPU)
    names = "type version versionMajor versionMinor versionPatch systemMemorySupported managedMemorySupported"
    for name in [*names.split(), "externalMemoryTypes", "externalSemaphoreTypes", "verbose", "numThreads"]:
        o.GetDeviceInt(device, name)
        o.GetDeviceBool(device, name)
    o.GetDeviceBool(device, "setAffinity")
    o.GetDeviceInt(device, "colour")
    o.SetDeviceInt(device, "colour", 1)
    o.SetDeviceInt(device, None, 1)
    o.SetDeviceInt(device, "numThreads", 1)
    for _ in range(3):
        o.NewBuffer(device, 4)
        o.NewSharedBuffer(device, noise(), 4)
        o.NewFilter(device, "RT")
        o.SyncDevice(device)
        o.CommitDevice(device)
        o.GetDeviceInt(device, "numThreads")
    o.SetDeviceInt(device, "verbose", 0)
    o.NewFilter(device, "RT")
    o.CommitDevice(device)


def absent_hardware(o):
    for kind in (2, 3, 4, 5):
        o.NewDevice(kind)
    number, null = np.zeros(1, "i4"), np.zeros(16, "u8")
    o.NewCUDADevice(number, null, 1)
    o.NewHIPDevice(number, null, 1)
    o.NewMetalDevice(null, 1)
    o.NewSYCLDevice(null, 1)
    o.IsCPUDeviceSupported()
    o.IsCUDADeviceSupported(0)
    o.IsHIPDeviceSupported(0)
    o.NewDeviceByID(-1)
    o.NewDeviceByID(99)
    o.NewDeviceByUUID(null)
    o.NewDeviceByLUID(null)
    o.NewDeviceByPCIAddress(1, 2, 3, 4)
    for name, kind in itertools.product(
        ["type", "name", "uuid", "uuidSupported", "pciBus"], ["Int", "String"]
    ):
        getattr(o, "GetPhysicalDevice" + kind)(0, name)
    o.NewSharedBufferFromFD(o.device, 1, 0, 16)
    o.NewSharedBufferFromWin32Handle(o.device, 4, null, None, 16)
    o.NewSharedBufferFromMetal(o.device, null)
    o.NewSharedSemaphoreFromFD(o.device, 1, 0)
    o.NewSharedSemaphoreFromWin32Handle(o.device, 2, null, None)
    for count in (-1, 0, 1):
        o.SignalSemaphoresAsync(o.device, null, null, count)
        o.WaitSemaphoresAsync(o.device, null, null, None, count)
    o.ExecuteSYCLFilterAsync(o.NewFilter(o.device, "RT"), None, 0, None)


def buffers(o):
    host = np.zeros(64, "u1")
    for storage in range(-1, 5):
        o.GetBufferStorage(o.NewBufferWithStorage(o.device, 16, storage))
    o.NewBuffer(o.device, 2**62)
    o.NewSharedBuffer(o.device, None, 0)
    o.GetBufferStorage(o.NewSharedBuffer(o.device, host, 64))
    buffer = o.NewBuffer(o.device, 16)
    ranges = [(0, 16), (16, 0), (17, 0), (1, 16), (HUGE, 2), (2, HUGE)]
    for (offset, size), pointer in itertools.product(ranges, [host, None]):
        for name in ("ReadBuffer", "WriteBuffer", "ReadBufferAsync", "WriteBufferAsync"):
            getattr(o, name)(buffer, offset, size, pointer)
    o.SyncDevice(o.device)


def image_layouts(o):
    filter_, buffer, host = o.NewFilter(o.device, "RT"), o.NewBuffer(o.device, 480), noise()
    layouts = [(kind, 2, 2, 0, 0, 0) for kind in (-1, 0, 4, 5, 256, 257, 260, 261)]
    layouts += [(FLOAT3, *size, 0, 0, 0) for size in [(8, 5), (8, 6), (0, 0), (65537, 1), (65536, 65536)]]
    layouts += [(FLOAT3, 4, 4, offset, 0, 0) for offset in (288, 289, HUGE)]
    strides = [(11, 0), (16, 0), (16, 60), (16, 64), (0, 47), (HUGE, 0), (0, HUGE), (2**62, 0)]
    layouts += [(FLOAT3, 4, 4, 0, *pair) for pair in strides] + [(FLOAT3, 0, 0, 4, 0, 0)]
    for layout in layouts:
        o.SetFilterImage(filter_, "color", buffer, *layout)
        o.SetSharedFilterImage(filter_, "color", host, *layout)
        o.SetSharedFilterImage(filter_, "color", None, *layout)
    o.SetFilterImage(filter_, "color", o.NewBuffer(o.library.device(), 480), FLOAT3, 2, 2, 0, 0, 0)


def parameters(o):
    names = "hdr srgb cleanAux directional quality maxMemoryMB inputScale hdrScale tileAlignment tileOverlap"
    for kind in ("RT", "RTLightmap"):
        filter_ = o.NewFilter(o.device, kind)
        for name, value in itertools.product([*names.split(), "alignment", "overlap", "x"], [5, 0, 1]):
            o.GetFilterInt(filter_, name)
            o.GetFilterFloat(filter_, name)
            o.SetFilterInt(filter_, name, value)
            o.SetFilterFloat(filter_, name, value)
            o.GetFilterBool(filter_, name)


def combinations(o):
    """With no pixels, a commit only applies its rules."""
    host = noise()
    names = ["color", "albedo", "normal", "output", "hdr", "srgb", "cleanAux"]
    for kind, *chosen in itertools.product(["RT", "RTLightmap"], *[[False, True]] * len(names)):
        filter_ = o.library.NewFilter(o.device, kind)
        for name in itertools.compress(names, chosen):
            o.SetSharedFilterImage(filter_, name, host, FLOAT3, 0, 0, 0, 0, 0)
            o.SetFilterBool(filter_, name, True)
        o.CommitFilter(filter_)
        o.ExecuteFilter(filter_)
        o.ReleaseFilter(filter_)


def commit_rules(o):
    image, two = noise(), noise(channels=2)
    filter_ = o.library.filter(o.device, color=image, output=image)
    good, other = ((WEIGHTS / name).read_bytes() for name in ("rt_ldr_small.tza", "rt_ldr_alb_small.tza"))
    changes = [
        lambda: o.SetFilterInt(filter_, "x", 1),
        lambda: o.SetFilterInt(filter_, "quality", 9),
        lambda: o.SetFilterFloat(filter_, "inputScale", 2),
        lambda: o.UnsetFilterImage(filter_, "albedo"),
        lambda: o.UpdateFilterData(filter_, "weights"),
        lambda: o.SetFilterProgressMonitorFunction(filter_, None, None),
        lambda: o.library.share(filter_, "output", two),
        lambda: o.library.share(filter_, "color", two),
        lambda: o.library.share(filter_, "albedo", noise(width=5)),
        lambda: o.library.share(filter_, "albedo", noise(channels=4)),
        lambda: o.UnsetFilterImage(filter_, "albedo"),
        lambda: o.SetSharedFilterData(filter_, "weights", good, 1000),
        lambda: o.SetSharedFilterData(filter_, "weights", other, len(other)),
        lambda: o.SetSharedFilterData(filter_, "weights", good, len(good)),
        lambda: o.UnsetFilterData(filter_, "weights"),
        lambda: o.UnsetFilterImage(filter_, "color"),
        lambda: o.library.share(filter_, "normal", two),
    ]
    for change in changes:
        change()
        o.ExecuteFilter(filter_)
        o.CommitFilter(filter_)
        o.ExecuteFilter(filter_)
    o.GetFilterInt(filter_, "tileAlignment")
    o.GetFilterInt(filter_, "tileOverlap")


@pytest.mark.parametrize(
    "script",
    [
        null_handles,
        device_rules,
        absent_hardware,
        buffers,
        image_layouts,
        parameters,
        combinations,
        commit_rules,
    ],
)
def test_it_answers_as_the_original_does(ours, original, script):
    got, wanted = Recorder(ours), Recorder(original)
    script(got)
    script(wanted)
    assert "\n".join(f"{a}, not {b}" for a, b in zip(got.log, wanted.log, strict=True) if a != b) == ""


@pytest.mark.skipif("MIDFRAME_TEST_SANITIZED" in os.environ, reason="that build is not sealed")
def test_it_exports_the_same_functions_and_nothing_else(alone):
    def exports(path):
        listing = subprocess.check_output(
            ["x86_64-conda-linux-gnu-nm", "-D", "--defined-only", path], text=True
        )
        return {line.split()[-1] for line in listing.splitlines()}

    assert exports(alone) == {name for name in exports(oidn.ORIGINAL) if name.startswith("oidn")}
    assert len(exports(alone)) == 70


def test_each_thread_keeps_its_first_error_and_the_callback_hears_all(ours):
    device, heard, elsewhere = ours.device(), [], []
    callback = oidn.ErrorFunction(lambda _, code, __: heard.append((code, ours.GetDeviceInt(device, "type"))))
    ours.SetDeviceErrorFunction(device, callback, None)
    ours.GetDeviceInt(device, "first")
    ours.CommitDevice(device)
    thread = threading.Thread(target=lambda: elsewhere.append(ours.error(device)))
    thread.start()
    thread.join()
    message = c.c_char_p()
    assert ours.GetDeviceError(device, c.byref(message)) == INVALID_ARGUMENT
    assert b"first" in message.value
    assert (ours.GetDeviceError(device, c.byref(message)), message.value) == (NONE, None)
    assert (heard, elsewhere) == ([(INVALID_ARGUMENT, CPU), (oidn.INVALID_OPERATION, CPU)], [NONE])


def test_queued_work_returns_early_and_fails_at_the_next_sync(ours):
    device, image, may_go = ours.device(), noise(), threading.Event()
    filter_ = ours.filter(device, color=image, output=image)
    cancel_when_told = oidn.Progress(lambda *_: not may_go.wait(60))
    ours.SetFilterProgressMonitorFunction(filter_, cancel_when_told, None)
    ours.ExecuteFilterAsync(filter_)
    ours.SetFilterFloat(filter_, "inputScale", 2)
    ours.CommitFilter(filter_)
    assert ours.error(device) == NONE
    may_go.set()
    ours.SyncDevice(device)
    assert ours.error(device) == CANCELLED
    ours.SyncDevice(device)
    assert ours.error(device) == NONE


def test_the_environment_overrides_parameters(ours, monkeypatch, capfd):
    monkeypatch.setenv("OIDN_NUM_THREADS", "1")
    monkeypatch.setenv("OIDN_VERBOSE", "1")
    device = ours.NewDevice(CPU)
    ours.SetDeviceInt(device, "numThreads", 2)
    ours.SetDeviceInt(device, "verbose", 0)
    ours.SetDeviceInt(device, "colour", 0)
    ours.CommitDevice(device)
    ours.CommitDevice(device)
    assert ours.GetDeviceInt(device, "numThreads") == 1
    out, err = capfd.readouterr()
    assert "Device: cpu" in out
    assert [line.split(":")[0] for line in err.splitlines()] == ["Warning", "Error"]
    monkeypatch.setenv("OIDN_DEVICE_CPU", "0")
    assert (ours.NewDevice(CPU), ours.error(None)) == (None, oidn.UNSUPPORTED_HARDWARE)
