"""After Vulkan's device is lost, no stream stalls and no call passes old pixels off as a result.

Each host is a process of its own, whose first job succeeds and whose later ones are lost.
"""

import ctypes as c
import json
import os
import subprocess
import sys
import threading

import numpy as np
import pytest
from cuda_driver import STAND_IN, cu, download, made_by, start, upload
from oidn import CUDA, DROP_IN, FAST, FLOAT3, NONE, UNKNOWN, ErrorFunction, Library, noise

# For stand_in_vulkan.cpp, and for cli/faulty_vulkan.c, which also works in front of a real GPU's driver.
KINDS = ["stuck", "raised", "dead", "gone", "deaf", "highest", "silent"]
LOSSES = {kind: {"STAND_IN_LOSS": kind} for kind in KINDS}
LOSSES["dropped"] = {"VULKAN_LOSE_AT": "1", "VULKAN_LOSE_LATE": "1"}
LOSSES["unsignalled"] = LOSSES["dropped"] | {"VULKAN_LOSE_SIGNALS": "1"}
LOSSES["refused"] = {"VULKAN_LOSE_AT": "1"}


def run_host(host, loss, *arguments):
    if "STAND_IN_LOSS" in LOSSES[loss] and not STAND_IN:
        pytest.skip("it needs the stand-in for CUDA")
    loader = "STAND_IN_VULKAN_LOADER" if STAND_IN else "MIDFRAME_VULKAN_LOADER"
    variables = {loader: os.environ["MIDFRAME_FAULTY_VULKAN"], "REAL_VULKAN_LOADER": "libvulkan.so.1"}
    if STAND_IN:
        variables["VULKAN_IDLE"] = "1"  # No result is judged, and a software GPU is slow.
    command = [sys.executable, "-B", __file__, host.__name__, loss, *arguments]
    result = subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, check=False, timeout=300
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout.splitlines()[-1])


class Renderer:
    """It has one filter that works in place, and one whose output holds the frame before."""

    def __init__(self, loss):
        start()
        self.ours, self.heard, self.stream = Library(DROP_IN), [], made_by("StreamCreate", 1)
        self.device = self.ours.NewCUDADevice(c.byref(c.c_int(0)), c.byref(c.c_void_p(self.stream)), 1)
        self.listener = ErrorFunction(lambda _, code, text: self.heard.append([code, b"was lost" in text]))
        self.ours.SetDeviceErrorFunction(self.device, self.listener, None)
        self.ours.CommitDevice(self.device)
        assert self.ours.GetDeviceInt(self.device, "type") == CUDA
        self.color, self.output = upload(noise()), upload(noise())
        self.in_place, self.apart = self.filter_to(self.color), self.filter_to(self.output)
        self.ours.ExecuteFilterAsync(self.apart)
        assert self.content_of(self.output) == "other pixels"
        assert self.ours.error(self.device) == NONE
        os.environ.update(LOSSES[loss])

    def filter_to(self, output):
        filter_, (height, width, _) = self.ours.NewFilter(self.device, "RT"), noise().shape
        for name, address in ("color", self.color), ("output", output):
            self.ours.SetSharedFilterImage(filter_, name, address, FLOAT3, width, height, 0, 0, 0)
        self.ours.SetFilterInt(filter_, "quality", FAST)
        self.ours.CommitFilter(filter_)
        return filter_

    def content_of(self, address):
        """It waits with CUDA's calls alone."""
        pixels = download(address, noise(), self.stream)
        return (
            "NaN" if np.isnan(pixels).all() else "the input" if (pixels == noise()).all() else "other pixels"
        )

    def release(self):
        for filter_ in self.in_place, self.apart:
            self.ours.ReleaseFilter(filter_)
        self.ours.ReleaseDevice(self.device)


def self_waiting_host(loss):
    host = Renderer(loss)
    host.ours.ExecuteFilterAsync(host.apart)
    assert host.heard == []
    if loss == "gone":  # See "Limits" in docs/cuda.md.
        cu("StreamSynchronize", host.stream)
    found = [host.content_of(host.output), host.ours.error(host.device), host.ours.error(host.device)]
    host.release()
    return [*found, host.heard]


@pytest.mark.parametrize("loss", [loss for loss in LOSSES if loss != "refused"])
def test_a_host_that_waits_for_its_stream_finds_nan_and_one_error(loss):
    assert run_host(self_waiting_host, loss) == ["NaN", UNKNOWN, NONE, [[UNKNOWN, True]]]


def calling_host(loss, first):
    host, pixels = Renderer(loss), np.zeros_like(noise())
    buffer = host.ours.NewSharedBuffer(host.device, host.color, pixels.nbytes)
    calls = {
        "sync": lambda: host.ours.SyncDevice(host.device),
        "read": lambda: host.ours.ReadBuffer(buffer, 0, pixels.nbytes, pixels),
        "execute": lambda: host.ours.ExecuteFilter(host.in_place),
        "enqueue": lambda: host.ours.ExecuteFilterAsync(host.in_place),
    }
    for name in "enqueue", first, "enqueue", "read":
        calls[name]()
    host.ours.ReleaseBuffer(buffer)
    host.release()
    return host.heard, bool((pixels == noise()).all())


@pytest.mark.parametrize(("loss", "first"), [("dropped", "sync"), ("dead", "read"), ("silent", "execute")])
def test_every_later_call_fails_and_an_input_that_was_to_be_replaced_can_be_read(loss, first):
    assert run_host(calling_host, loss, first) == [[[UNKNOWN, True]] * 3, True]


def busy_host(loss):
    """It is still rendering when the loss is noticed."""
    host, gate = Renderer(loss), threading.Event()
    hold = c.CFUNCTYPE(None, c.c_void_p)(lambda _: gate.wait() and None)
    cu("LaunchHostFunc", host.stream, hold, None)
    host.ours.ExecuteFilterAsync(host.apart)
    while host.ours.error(host.device) == NONE:
        gate.wait(0.01)
    gate.set()
    return host.content_of(host.output)


def test_a_stream_that_comes_to_its_job_after_the_loss_goes_on():
    assert run_host(busy_host, "dropped") == "NaN"


def python_host(loss):
    import midframe

    start()
    pixels = noise()
    color = midframe.CudaArray(pixels.shape, pixels.strides, pixels.dtype, 0, upload(pixels), None)
    denoiser = midframe.Denoiser(device="cuda", content="ldr", quality="fast", repair=False)
    earlier = denoiser(color)
    wanted = earlier.numpy()
    os.environ.update(LOSSES[loss])
    for out in color, None:
        with pytest.raises(RuntimeError, match="was lost"):
            denoiser(color, out=out)
    return bool((earlier.numpy() == wanted).all() and (color.numpy() == pixels).all())


@pytest.mark.parametrize("loss", ["dropped", "refused"])
def test_python_raises_and_keeps_its_arrays(loss):
    assert run_host(python_host, loss)


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
