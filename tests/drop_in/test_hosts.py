"""The drop-in in a host's process. Each host is a function that runs in a Python of its own."""

import ctypes as c
import json
import os
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import oidn
import pytest
from oidn import BUILD, CANCELLED, DEFAULT, DEVICE, DROP_IN, FAST, FLOAT3, NONE, ORIGINAL, Library, noise

POSING = BUILD / "helpers/libposing_vulkan.so"
# Both compute in fp32, but for a GPU's fp16.
CLOSE = {"atol": 1e-2}


def run_host(host, *arguments, library=DROP_IN, gpus=None, **variables):
    """Returns what `host` does. `gpus` is for posing_vulkan.c."""
    environment = {name: value for name, value in os.environ.items() if "VISIBLE_DEVICES" not in name}
    if gpus:
        real = os.environ.get("MIDFRAME_VULKAN_LOADER", "libvulkan.so.1")
        environment |= {
            "MIDFRAME_VULKAN_LOADER": str(POSING),
            "REAL_VULKAN_LOADER": real,
            "POSING_GPUS": gpus,
        }
    command = [sys.executable, "-B", __file__, host.__name__, library, json.dumps(arguments)]
    result = subprocess.run(
        command, env=environment | variables, capture_output=True, text=True, timeout=300, check=False
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout.splitlines()[-1])


def strict_host(library):
    libm = c.CDLL("libm.so.6")
    traps, upward = 0x0D, 0x800  # Invalid, division by zero and overflow, on x86.
    color, outputs, states = noise(), np.zeros((3, *noise().shape), "f4"), set()
    color[3, 3] = np.nan, np.inf, 3e38

    def note_state(*_):
        states.add((libm.fegetexcept(), libm.fegetround()))
        return True

    progress, listener = oidn.Progress(note_state), oidn.ErrorFunction(note_state)

    def denoise(output, execute):
        device = library.device(DEFAULT)
        library.SetDeviceErrorFunction(device, listener, None)
        filter_ = library.filter(device, color=color, output=output, hdr=True, quality=FAST)
        library.SetFilterProgressMonitorFunction(filter_, progress, None)
        execute(filter_)
        library.SyncDevice(device)
        assert library.error(device) == NONE
        library.NewFilter(device, "Blur")
        library.ReleaseFilter(filter_)
        library.ReleaseDevice(device)
        note_state()

    libm.fesetround(upward)
    libm.feenableexcept(traps)
    denoise(outputs[0], library.ExecuteFilter)
    denoise(outputs[1], library.ExecuteFilterAsync)
    libm.fedisableexcept(traps)
    libm.fesetround(0)
    assert states == {(traps, upward)}
    denoise(outputs[2], library.ExecuteFilter)
    assert (outputs == outputs[2]).all()


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the host's constants are x86's")
@pytest.mark.parametrize("device", ["cpu", "vulkan"])
def test_traps_and_rounding_change_nothing_and_stay_the_hosts(device):
    run_host(strict_host, MIDFRAME_OIDN_DEVICE=device)


def forking_host(library, releases):
    device, output = library.device(DEFAULT), noise()
    color = noise(seed=2)
    filter_ = library.filter(device, color=color, output=output, quality=FAST)
    library.ExecuteFilterAsync(filter_)
    library.SyncDevice(device)
    wanted = output.copy()
    has_begun, may_go = threading.Event(), threading.Event()
    pause = oidn.Progress(lambda _, done: done == 0 or has_begun.set() or may_go.wait())
    library.SetFilterProgressMonitorFunction(filter_, pause, None)
    library.ExecuteFilterAsync(filter_)
    has_begun.wait()
    library.SetFilterProgressMonitorFunction(filter_, None, None)
    if os.fork() == 0:
        signal.alarm(60)
        library.SyncDevice(device)
        assert library.error(device) == CANCELLED, "the queued job is the parent's"
    else:
        may_go.set()
        assert os.wait()[1] == 0
        library.SyncDevice(device)
    for execute in (library.ExecuteFilter, library.ExecuteFilterAsync):
        output[:] = 0
        execute(filter_)
        library.SyncDevice(device)
        assert library.error(device) == NONE
        np.testing.assert_allclose(output, wanted, **CLOSE)
    if releases:
        library.ReleaseFilter(filter_)
        library.ReleaseDevice(device)


@pytest.mark.parametrize("releases", [True, False])
@pytest.mark.parametrize("device", ["cpu", "vulkan"])
def test_a_forked_child_goes_on_and_exits(device, releases):
    run_host(forking_host, releases, MIDFRAME_OIDN_DEVICE=device)


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


def host_with_many_filters(library):
    """What twelve filters of growing sizes add to the process, when each has run in place."""
    device, image = library.device(), noise(512, 400)
    before = resident_bytes()
    for number in range(12):
        part = image[: 224 + 16 * number]
        library.ExecuteFilter(library.filter(device, color=part, output=part, quality=FAST))
    assert library.error(device) == NONE
    return resident_bytes() - before


@pytest.mark.skipif("MIDFRAME_TEST_SANITIZED" in os.environ, reason="the sanitizers keep freed memory")
def test_twelve_filters_take_about_what_the_originals_do():
    ours, original = (
        run_host(host_with_many_filters, library=path, OIDN_NUM_THREADS="2") for path in (DROP_IN, ORIGINAL)
    )
    assert ours < 2 * original


def host_with_many_gpu_filters(library):
    """The GPU's memory with one filter, with twelve, and with only the first again."""
    allocated_bytes = c.CDLL(str(POSING)).allocated_bytes
    allocated_bytes.restype = c.c_uint64
    device, image = library.device(DEFAULT), noise(1024, 1024)
    small, output = noise(), noise()
    first = library.filter(device, color=small, output=output, quality=FAST)
    library.ExecuteFilter(first)
    wanted, alone = output.copy(), allocated_bytes()
    others, sizes = [], []
    for number in range(11):
        part = image[: 1014 + number]
        others.append(library.filter(device, color=part, output=part, quality=FAST))
        sizes.append(allocated_bytes() - alone)
    for going in ([], others):
        for filter_ in going:
            library.ReleaseFilter(filter_)
        output[:] = 0
        library.ExecuteFilter(first)
        assert (output == wanted).all(), "the memory has moved"
    assert library.error(device) == NONE
    return sizes[0], sizes[-1], allocated_bytes() - alone


def test_filters_share_a_gpus_memory_and_give_it_back():
    one, eleven, none = run_host(host_with_many_gpu_filters, gpus="10de:01")
    assert eleven < 1.5 * one
    assert none < 0.2 * one


def host_that_uses_pointers(library):
    device, color = library.device(DEFAULT), noise()
    height, width, _ = color.shape
    buffer = library.NewBufferWithStorage(device, color.nbytes, DEVICE)
    filter_ = library.NewFilter(device, "RT")
    for name in ("color", "output"):
        library.SetFilterImage(filter_, name, buffer, FLOAT3, width, height, 0, 0, 0)
    library.SetFilterInt(filter_, "quality", FAST)
    library.CommitFilter(filter_)
    library.WriteBufferAsync(buffer, 0, color.nbytes, color)
    library.ExecuteFilterAsync(filter_)
    address = library.GetBufferData(buffer)
    library.SyncDevice(device)
    pixels = np.ctypeslib.as_array(c.cast(address, c.POINTER(c.c_float)), color.shape)
    first = pixels.tolist()
    pixels[:] = noise(seed=2)
    library.ExecuteFilter(filter_)
    library.ReadBuffer(buffer, 0, color.nbytes, color)
    assert (pixels == color).all()
    assert library.error(device) == NONE
    return first, color.tolist()


def test_a_device_buffers_pointer_is_read_and_written(original):
    got = run_host(host_that_uses_pointers, gpus="10de:01")
    np.testing.assert_allclose(got, host_that_uses_pointers(original), **CLOSE)


def host_that_forks_with_a_device_buffer(library):
    device = library.device(DEFAULT)
    buffer = library.NewBufferWithStorage(device, 4, DEVICE)
    if os.fork() != 0:
        assert os.wait()[1] == 0
        return
    address = library.GetBufferData(buffer)
    assert library.error(device) != NONE
    c.memmove(address, b"abcd", 4)
    library.ReadBuffer(buffer, 0, 4, read := np.zeros(4, "u1"))
    assert (read.tobytes(), library.error(device)) == (b"abcd", NONE)


def test_the_pointer_works_where_the_content_is_out_of_reach():
    run_host(host_that_forks_with_a_device_buffer, gpus="10de:01")


def host_on_a_farm(library, cases):
    """For each set of variables, the device that a new process is given and the GPUs that it is offered."""
    answers = []
    for variables in cases:
        reading, writing = os.pipe()
        if os.fork() == 0:
            os.environ.update(variables, OIDN_VERBOSE="1")
            os.dup2(writing, 1)
            library.device(DEFAULT)
            for number in range(library.GetNumPhysicalDevices()):
                os.write(1, b"Offered: %s\n" % library.GetPhysicalDeviceString(number, "name"))
            os._exit(0)
        os.close(writing)
        with open(reading) as pipe:
            text = pipe.read()
        given = re.search(r"Device: (?:\S+, bus )?(\w+)", text)[1]
        answers.append([given, " ".join(re.findall(r"Offered: bus (\w+)", text))])
    return answers


# In Vulkan's order: two of NVIDIA's, two of AMD's, one of Intel's and one of Arm's.
FARM = "10de:b1 10de:3b 1002:c2 1002:43 8086:05 13b5:77"
NO_CUDA, NO_HIP, NO_SYCL = ({f"OIDN_DEVICE_{name}": "0"} for name in ("CUDA", "HIP", "SYCL"))
# The first is the default. The makers' interfaces number their GPUs by bus.
OFFERED = [
    ({}, "b1 3b c2 43 05 77"),
    (NO_CUDA, "43 c2 05"),
    (NO_CUDA | NO_HIP | {"OIDN_DEVICE_SYCL": "false"}, ""),
    ({"CUDA_VISIBLE_DEVICES": ""} | NO_SYCL, ""),
    ({"CUDA_VISIBLE_DEVICES": "1"}, "b1 c2 05"),
    ({"CUDA_VISIBLE_DEVICES": "0,-1,1", "HIP_VISIBLE_DEVICES": "1,0"}, "3b c2 43 05"),
    ({"CUDA_VISIBLE_DEVICES": "GPU-B1B1B1B1-B1,0", "MIDFRAME_OIDN_DEVICE": "auto"}, "b1"),
    ({"ROCR_VISIBLE_DEVICES": "1", "HIP_VISIBLE_DEVICES": "0", "ZE_AFFINITY_MASK": "1"} | NO_CUDA, "c2"),
    ({"ONEAPI_DEVICE_SELECTOR": "*:cpu"} | NO_CUDA | NO_HIP, ""),
    (
        {"ONEAPI_DEVICE_SELECTOR": "level_zero:*;!opencl:*", "ZE_AFFINITY_MASK": "0.1"} | NO_CUDA | NO_HIP,
        "05",
    ),
]


def test_the_makers_variables_choose_among_the_gpus():
    cases = [variables for variables, _ in OFFERED] + [{"OIDN_DEFAULT_DEVICE": "HIP"}]
    wanted = [[gpus[:2] or "cpu", gpus] for _, gpus in OFFERED] + [["c2", OFFERED[0][1]]]
    assert run_host(host_on_a_farm, cases, gpus=FARM) == wanted


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](Library(sys.argv[2]), *json.loads(sys.argv[3]))))
