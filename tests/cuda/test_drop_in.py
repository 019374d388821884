"""The drop-in's CUDA device."""

import ctypes as c
import json
import mmap
import os
import re
import subprocess
import sys
import tempfile
import threading

import numpy as np
import pytest
from cuda_driver import STAND_IN, cu, download, driver, made_by, needs_stand_in, start, upload
from oidn import (
    BUILD,
    CANCELLED,
    CPU,
    CUDA,
    DEFAULT,
    DEVICE,
    DROP_IN,
    FAST,
    FLOAT3,
    HALF3,
    HOST,
    INVALID_ARGUMENT,
    NONE,
    ORIGINAL,
    OUT_OF_MEMORY,
    PREFIX,
    UNSUPPORTED_HARDWARE,
    Library,
    Progress,
    noise,
)

MANAGED = 3
HEIGHT, WIDTH, _ = noise().shape
ours = Library(DROP_IN)


@pytest.fixture(scope="module")
def stream():
    start()
    return made_by("StreamCreate", 1)


@pytest.fixture(scope="module")
def device(stream):
    assert ours.IsCUDADeviceSupported(0)
    made = ours.NewCUDADevice(c.byref(c.c_int(0)), c.byref(c.c_void_p(stream)), 1)
    ours.CommitDevice(made)
    assert (ours.error(made), ours.GetDeviceInt(made, "type")) == (NONE, CUDA)
    yield made
    ours.ReleaseDevice(made)


@pytest.fixture(scope="module")
def wanted(device):
    """For noise(), from ordinary host memory."""
    return ours.denoise(device, color=noise(), quality=FAST)


def in_place(device, buffer, format_=FLOAT3):
    filter_ = ours.NewFilter(device, "RT")
    for name in ("color", "output"):
        ours.SetFilterImage(filter_, name, buffer, format_, WIDTH, HEIGHT, 0, 0, 0)
    ours.SetFilterInt(filter_, "quality", FAST)
    ours.CommitFilter(filter_)
    return filter_


def test_cycles_calls_give_the_originals_picture(device, stream):
    """Raw pointers into a render buffer of many passes, in place, while the stream is held up."""
    passes = noise(channels=23)
    expected, address = passes.copy(), upload(passes)
    original = Library(ORIGINAL)
    expected[..., 8:11] = original.denoise(
        original.device(),
        color=passes[..., 8:11].copy(),
        albedo=passes[..., 1:4].copy(),
        hdr=True,
        quality=FAST,
    )
    filter_ = ours.NewFilter(device, "RT")
    for name, first in ("color", 8), ("output", 8), ("albedo", 1):
        ours.SetSharedFilterImage(
            filter_, name, address, FLOAT3, WIDTH, HEIGHT, 4 * first, *passes.strides[1::-1]
        )
    ours.SetFilterBool(filter_, "hdr", True)
    ours.SetFilterInt(filter_, "quality", FAST)
    ours.CommitFilter(filter_)
    ours.ExecuteFilter(filter_)
    blocking = download(address, passes)
    np.testing.assert_allclose(blocking, expected, atol=1e-2)
    assert (np.delete(blocking, [8, 9, 10], 2) == np.delete(passes, [8, 9, 10], 2)).all()

    rendered, gate = upload(passes), threading.Event()
    hold = c.CFUNCTYPE(None, c.c_void_p)(lambda _: gate.wait() and None)
    cu("LaunchHostFunc", stream, hold, None)
    cu("MemcpyAsync", address, rendered, passes.nbytes, stream)
    ours.ExecuteFilterAsync(filter_)
    gate.set()
    assert (download(address, passes, stream) == blocking).all()

    ours.SetFilterFloat(filter_, "inputScale", 0.0)
    ours.CommitFilter(filter_)
    ours.ExecuteFilter(filter_)
    blocking[..., 8:11] = 0
    assert (download(address, passes) == blocking).all()
    ours.ReleaseFilter(filter_)
    assert ours.error(device) == NONE


@pytest.mark.parametrize("storage", [HOST, DEVICE, MANAGED])
def test_buffers_of_each_storage_are_cudas(device, wanted, storage):
    color, result = noise(), np.empty_like(wanted)
    buffer = ours.NewBufferWithStorage(device, color.nbytes, storage)
    alias = ours.NewSharedBuffer(device, ours.GetBufferData(buffer), color.nbytes)
    assert ours.GetBufferStorage(alias) == storage
    filter_ = in_place(device, alias)
    ours.WriteBufferAsync(buffer, 0, color.nbytes, color)
    ours.ExecuteFilterAsync(filter_)
    ours.ReadBufferAsync(alias, 0, color.nbytes, result)
    ours.SyncDevice(device)
    assert (result == wanted).all()
    assert (download(ours.GetBufferData(buffer), color) == wanted).all()

    cancel = Progress(lambda _, done: False)
    ours.SetFilterProgressMonitorFunction(filter_, cancel, None)
    ours.ExecuteFilterAsync(filter_)
    assert ours.error(device) == CANCELLED
    ours.ReleaseFilter(filter_)
    for each in alias, buffer:
        ours.ReleaseBuffer(each)


@needs_stand_in
def test_managed_memory_beyond_the_free_never_reaches_the_driver(device):
    """The stand-in aborts on such a request."""
    cu("MemGetInfo_v2", c.byref(free := c.c_size_t()), c.byref(total := c.c_size_t()))
    for size in free.value + 1, total.value, 1 << 40, (1 << 63) - 1, (1 << 64) - 1:
        for storage in 0, MANAGED, DEVICE:
            assert ours.NewBufferWithStorage(device, size, storage) is None
            assert ours.error(device) == OUT_OF_MEMORY
    other, half = ours.device(CUDA), free.value // 2
    buffers = [ours.NewBuffer(each, half) for each in (device, other)]
    assert None not in buffers
    for each in device, other:
        assert ours.NewBuffer(each, 2) is None, "together they exceed what is free"
        assert ours.error(each) == OUT_OF_MEMORY
    for each in buffers:
        ours.ReleaseBuffer(each)
    ours.ReleaseDevice(other)
    ours.ReleaseBuffer(ours.NewBuffer(device, free.value))
    assert ours.error(device) == NONE


@needs_stand_in
@pytest.mark.usefixtures("wanted")
def test_the_memory_bound_leaves_room_for_the_copies(device):
    """After a first filter, since that makes the device allocate its own block for small buffers."""
    side, megabytes = 2560, 300
    allocated = driver().stand_in_vulkan_bytes
    allocated.restype = c.c_uint64
    buffer = ours.NewBufferWithStorage(device, side * side * 12, DEVICE)
    filter_ = ours.NewFilter(device, "RT")
    for name in "color", "output":
        ours.SetFilterImage(filter_, name, buffer, FLOAT3, side, side, 0, 0, 0)
    ours.SetFilterInt(filter_, "quality", FAST)
    ours.SetFilterInt(filter_, "maxMemoryMB", megabytes)
    before = allocated()
    ours.CommitFilter(filter_)
    working = allocated() - before
    ours.ReleaseFilter(filter_)
    ours.ReleaseBuffer(buffer)
    assert ours.error(device) == NONE
    rounding = 1 << 20  # The bound is on the buffers' sizes, and this counts whole allocations.
    assert 0 < working <= (megabytes << 20) - 2 * side * side * 12 + rounding


@pytest.mark.parametrize("kind", [DEFAULT, CPU])
def test_other_devices_refuse_device_pointers_and_take_managed_ones(kind):
    color = noise()
    address, plain = upload(color), ours.device(kind)
    filter_, buffer = ours.NewFilter(plain, "RT"), ours.NewBuffer(plain, 4)
    for call in (
        lambda: ours.SetSharedFilterImage(filter_, "color", address, FLOAT3, WIDTH, HEIGHT, 0, 0, 0),
        lambda: ours.NewSharedBuffer(plain, address, color.nbytes),
        lambda: ours.WriteBuffer(buffer, 0, 4, address),
        lambda: ours.ReadBufferAsync(buffer, 0, 4, address),
    ):
        call()
        assert ours.GetDeviceError(plain, c.byref(message := c.c_char_p())) == INVALID_ARGUMENT
        assert b"CUDA's device memory" in message.value
    managed = made_by("MemAllocManaged", color.nbytes, 1)
    ours.SetSharedFilterImage(filter_, "color", managed, FLOAT3, WIDTH, HEIGHT, 0, 0, 0)
    assert ours.error(plain) == NONE
    ours.ReleaseFilter(filter_)
    ours.ReleaseBuffer(buffer)
    ours.ReleaseDevice(plain)
    cu("MemFree_v2", managed)


def new_file(size):
    with tempfile.TemporaryFile() as file:
        descriptor = os.dup(file.fileno())
    os.ftruncate(descriptor, size)
    return descriptor, mmap.mmap(descriptor, size)


@needs_stand_in
def test_external_memory_is_denoised_between_semaphores(device, wanted):
    """To the stand-in, a file is another interface's memory, or its timeline semaphore."""
    opaque, timeline = 1, 1 << 7
    assert ours.GetDeviceInt(device, "externalMemoryTypes") & opaque
    assert ours.GetDeviceInt(device, "externalSemaphoreTypes") & timeline
    (memory_file, memory), (semaphore_file, counter) = new_file(wanted.nbytes), new_file(8)
    assert ours.NewSharedBufferFromFD(device, 2, memory_file, wanted.nbytes) is None
    assert ours.error(device) == INVALID_ARGUMENT
    buffer = ours.NewSharedBufferFromFD(device, opaque, memory_file, wanted.nbytes)
    semaphore = c.c_void_p(ours.NewSharedSemaphoreFromFD(device, timeline, semaphore_file))
    halves = ours.NewBuffer(device, wanted.nbytes // 2)
    prefilter, filter_ = in_place(device, halves, HALF3), in_place(device, buffer)
    ours.WaitSemaphoresAsync(device, c.byref(semaphore), c.byref(c.c_uint64(5)), None, 1)
    ours.ExecuteFilterAsync(prefilter)  # The next job needs larger copies, and must not wait for this one.
    ours.ExecuteFilterAsync(filter_)
    ours.SignalSemaphoresAsync(device, c.byref(semaphore), c.byref(c.c_uint64(6)), 1)
    memory[:], counter[0] = noise().tobytes(), 5
    ours.SyncDevice(device)
    assert (counter[0], memory[:], ours.error(device)) == (6, wanted.tobytes(), NONE)
    ours.SignalSemaphoresAsync(device, c.byref(semaphore), None, 1)
    assert ours.error(device) == INVALID_ARGUMENT
    ours.ReleaseFilter(filter_)
    ours.ReleaseFilter(prefilter)
    ours.ReleaseBuffer(halves)
    ours.ReleaseSemaphore(semaphore)
    ours.ReleaseBuffer(buffer)


def test_the_original_test_program_passes():
    """Its other cases denoise frames that take a software GPU minutes."""
    cases = "[device],[error_function],[buffer_props]"
    if STAND_IN and "MIDFRAME_TEST_FULL" in os.environ:
        cases += ",[device_params],[filter_params],[buffer],[buffer_rw]"
        cases += ",[single_filter],[shared_image],[user_weights]"
    command = [PREFIX / "bin/oidnTest", "--device", "cuda", *([cases] if STAND_IN else [])]
    environment = os.environ | {"LD_PRELOAD": str(DROP_IN)}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert re.search(r"All tests passed \(\d+ assertions", result.stdout), result.stdout + result.stderr


def run_host(host, **variables):
    environment = {name: value for name, value in os.environ.items() if "VISIBLE_DEVICES" not in name}
    command = [sys.executable, "-B", __file__, host.__name__]
    environment |= variables
    result = subprocess.run(
        command, env=environment, capture_output=True, text=True, check=False, timeout=300
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout.splitlines()[-1])


def posing(gpus):
    """The software GPU poses as these."""
    loaders = str(BUILD / "helpers/libposing_vulkan.so"), str(PREFIX / "lib/libvulkan.so.1")
    return {"POSING_GPUS": gpus, "STAND_IN_VULKAN_LOADER": loaders[0], "REAL_VULKAN_LOADER": loaders[1]}


def listing_host():
    """Each GPU's name, with the bus and the UUID's first byte of a CUDA device."""
    found = []
    for number in range(ours.GetNumPhysicalDevices() - 1):
        found.append([ours.GetPhysicalDeviceString(number, "name").decode()])
        if ours.GetPhysicalDeviceInt(number, "type") == CUDA:
            uuid = ours.GetPhysicalDeviceData(number, "uuid", c.byref(size := c.c_size_t()))
            bus = ours.GetPhysicalDeviceInt(number, "pciBus")
            found[-1] += bus, c.string_at(uuid, size.value)[15]
            for device in ours.NewDeviceByUUID(uuid), ours.NewDeviceByPCIAddress(0, bus, 0, 0):
                assert ours.GetDeviceInt(device, "type") == CUDA
    assert ours.error(None) == NONE
    return found, ours.GetDeviceInt(ours.NewDevice(DEFAULT), "type") == CUDA


@needs_stand_in
def test_the_driver_says_which_gpus_are_visible():
    """CUDA's device 0 is neither the first by address nor the first in Vulkan's order."""
    farm = posing("10de:3b 10de:b1 1002:43") | {"STAND_IN_GPUS": "b1"}
    on_cuda = ["bus b1", 0xB1, 0xB1]
    assert run_host(listing_host, **farm) == [[["bus 3b (Vulkan)"], on_cuda, ["bus 43 (Vulkan)"]], False]
    farm |= {"CUDA_VISIBLE_DEVICES": "0", "OIDN_DEVICE_HIP": "0", "OIDN_DEFAULT_DEVICE": "cuda"}
    assert run_host(listing_host, **farm) == [[on_cuda], True]


def refused_host():
    assert not ours.IsCUDADeviceSupported(0)
    assert ours.error(None) == NONE
    assert ours.NewDevice(CUDA) is None
    message = c.c_char_p()
    assert ours.GetDeviceError(None, c.byref(message)) == UNSUPPORTED_HARDWARE
    return message.value.decode()


@needs_stand_in
@pytest.mark.parametrize(
    ("variables", "reason"),
    [
        ({"VK_DRIVER_FILES": "/nonexistent"}, "no Vulkan driver offers it"),
        ({"STAND_IN_GPUS": "02"}, "(stand-in 02) is used through Vulkan, but no Vulkan driver offers it"),
        ({"STAND_IN_GPUS": ""}, "CUDA sees 0"),
        ({"MIDFRAME_CUDA_DRIVER": "/nonexistent"}, "/nonexistent was not found"),
        ({"OIDN_DEVICE_CUDA": "0"}, "OIDN_DEVICE_CUDA is 0"),
    ],
)
def test_an_unsupported_device_has_a_reason(variables, reason):
    assert reason in run_host(refused_host, **variables)


def forking_host():
    """What is left of CUDA's objects in the end."""
    device = ours.device(CUDA)
    buffer = ours.NewBufferWithStorage(device, 4, DEVICE)
    if (child := os.fork()) == 0:
        ours.ReadBuffer(buffer, 0, 4, np.zeros(4, "u1"))
        has_failed = ours.error(device) != NONE
    ours.ReleaseDevice(device)
    ours.ReleaseBuffer(buffer)
    if child == 0:
        os._exit(0 if has_failed else 1)
    assert os.wait()[1] == 0
    return driver().stand_in_live_objects()


@needs_stand_in
def test_a_forked_child_gets_errors_and_the_parent_leaks_nothing():
    assert run_host(forking_host) == 0


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]]()))
