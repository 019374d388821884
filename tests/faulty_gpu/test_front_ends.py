"""The command, Python and the drop-in finish their jobs on a GPU that fails; see cli/faulty_vulkan.c."""

import ctypes
import json
import os
import warnings

import midframe
import numpy as np
import oidn
import orbit
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx.helper import make_node
from onnx_models import save_model
from support import one_line_error, read_pfm, run, write_exr, write_pfm

os.environ["REAL_VULKAN_LOADER"] = os.environ.get("MIDFRAME_VULKAN_LOADER", "libvulkan.so.1")
os.environ["MIDFRAME_VULKAN_LOADER"] = os.environ["MIDFRAME_FAULTY_VULKAN"]
os.environ["VULKAN_VENDOR"] = str(0x10DE)  # NVIDIA, for CUDA_VISIBLE_DEVICES.

FAULTS = {
    "could not compile": ("VULKAN_FAULT", "vkCreateComputePipelines"),
    "out of device memory": ("VULKAN_FREE_BYTES", "1000"),
    "can bind at most": ("VULKAN_BINDING_BYTES", "4096"),
    "the device was lost": ("VULKAN_LOSE_AT", "1"),
}
NOISY = oidn.noise(64, 48)


@pytest.fixture(autouse=True)
def idle_gpu(tmp_path, monkeypatch):
    """It computes nothing, so a right result can only be the CPU's."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VULKAN_IDLE", "1")
    monkeypatch.setenv("MIDFRAME_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("MIDFRAME_OIDN_DEVICE", raising=False)


@pytest.fixture(params=FAULTS)
def cause(request, monkeypatch):
    monkeypatch.setenv(*FAULTS[request.param])
    return request.param


@pytest.fixture(scope="module")
def expected():
    original = oidn.Library(oidn.ORIGINAL)
    return original.denoise(original.device(), color=NOISY, hdr=1, quality=oidn.FAST)


def expect_the_cpu(lines, cause):
    assert any("using the CPU" in line and cause in line for line in lines), lines


def test_the_command_denoises(cause, expected):
    write_pfm("in.pfm", NOISY)
    call = ["denoise", "in.pfm", "-o", "out.pfm", "--quality", "fast", "--no-matrices", "--no-cache"]
    assert cause in one_line_error(*call, "--device", "vulkan")
    result = run(*call, "--json")
    expect_the_cpu(result.stderr.splitlines(), cause)
    assert json.loads(result.stdout)["device"]["id"] == "cpu"
    assert_allclose(read_pfm("out.pfm"), expected, atol=1e-3)


def test_the_command_finishes_a_sequence_whose_gpu_is_lost(expected, monkeypatch):
    for frame in range(1, 5):
        write_pfm(f"in.{frame}.pfm", NOISY)
    # The weights take one submission, and each frame three.
    monkeypatch.setenv("VULKAN_LOSE_AT", "6")
    result = run("denoise", "in.#.pfm", "-o", "out.#.pfm", "--frames", "1-4", "--quality", "fast",
                 "--no-matrices")  # fmt: skip
    assert result.stderr.count("using the CPU") == 1
    for frame in range(2, 5):
        assert_allclose(read_pfm(f"out.{frame}.pfm"), expected, atol=1e-3)


def test_the_command_runs_a_graph(cause):
    save_model([make_node("Neg", ["x"], ["y"])], {"x": ("f4", NOISY.shape)}, {"y": ("f4", NOISY.shape)})
    np.save("x.npy", NOISY)
    result = run("run", "model.onnx", "--input", "x.npy", "--output-dir", "out", "--no-matrices", "--json")
    expect_the_cpu(result.stderr.splitlines(), cause)
    assert json.loads(result.stdout)["device"]["id"] == "cpu"
    assert_array_equal(np.load("out/y.npy"), -NOISY)


def test_the_command_upscales(monkeypatch):
    for frame in (1, 2):
        write_exr(
            f"in.{frame}.exr", {name: all[:32, :48].copy() for name, all in orbit.channels_of(frame).items()}
        )
    call = [
        "upscale",
        "in.#.exr",
        "--frames",
        "1-2",
        "--model",
        orbit.model(),
        *orbit.CAMERA,
        "--no-matrices",
    ]
    run(*call, "-o", "cpu.#.pfm", "--device", "cpu")
    monkeypatch.setenv("VULKAN_LOSE_AT", "3")
    result = run(*call, "-o", "out.#.pfm", "--json")
    expect_the_cpu(result.stderr.splitlines(), "the device was lost")
    assert json.loads(result.stdout)["device"]["id"] == "cpu"
    assert_array_equal(read_pfm("out.2.pfm"), read_pfm("cpu.2.pfm"))


def test_python_denoises_in_place(cause, expected, monkeypatch):
    pixels = NOISY.copy()
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always")
        with monkeypatch.context() as while_opening:
            while_opening.delenv("VULKAN_FREE_BYTES", raising=False)
            device = midframe.Device()
        assert device.info.id == "vulkan:0"
        midframe.denoise(pixels, out=pixels, quality="fast", device=device)
    expect_the_cpu([str(warning.message) for warning in heard], cause)
    assert_allclose(pixels, expected, atol=1e-3)


def test_python_goes_on_after_a_loss(monkeypatch):
    path = save_model([make_node("Neg", ["x"], ["y"])], {"x": ("f4", [3])}, {"y": ("f4", [3])})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # An idle GPU fails the trial of its matrix units.
        model = midframe.load(path, device=midframe.Device())
    model.run([1.0, 2.0, 3.0])
    monkeypatch.setenv("VULKAN_LOSE_AT", "1")
    with pytest.warns(RuntimeWarning, match="using the CPU"):
        assert list(model.run([1.0, 2.0, 3.0])["y"]) == [-1, -2, -3]


# With the second, the drop-in and not the library chooses among the GPUs.
@pytest.mark.parametrize("variables", [{}, {"CUDA_VISIBLE_DEVICES": "0"}], ids=["any", "limited"])
def test_the_drop_in_denoises_on_its_default_device(cause, variables, expected, capfd, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    ours = oidn.Library(oidn.DROP_IN)
    device = ours.device(oidn.DEFAULT)
    assert_allclose(ours.denoise(device, color=NOISY, hdr=1, quality=oidn.FAST), expected, atol=1e-3)
    ours.ReleaseDevice(device)
    expect_the_cpu(capfd.readouterr().err.splitlines(), cause)


@pytest.mark.parametrize("uses_pointer", [False, True])
def test_the_drop_in_finishes_in_a_device_buffer_after_a_loss(uses_pointer, expected, monkeypatch):
    ours = oidn.Library(oidn.DROP_IN)
    device = ours.device(oidn.DEFAULT)
    buffer = ours.NewBufferWithStorage(device, NOISY.nbytes, oidn.DEVICE)
    if uses_pointer:
        ctypes.memmove(ours.GetBufferData(buffer), NOISY.ctypes.data, NOISY.nbytes)
    else:
        ours.WriteBuffer(buffer, 0, NOISY.nbytes, NOISY)
    filter_ = ours.NewFilter(device, "RT")
    for name in ("color", "output"):
        ours.SetFilterImage(filter_, name, buffer, oidn.FLOAT3, 64, 48, 0, 0, 0)
    ours.SetFilterBool(filter_, "hdr", True)
    ours.SetFilterInt(filter_, "quality", oidn.FAST)
    ours.CommitFilter(filter_)
    monkeypatch.setenv("VULKAN_LOSE_AT", "1")
    ours.ExecuteFilterAsync(filter_)
    ours.SyncDevice(device)
    ours.ReadBuffer(buffer, 0, NOISY.nbytes, result := np.zeros_like(NOISY))
    assert ours.error(device) == oidn.NONE
    assert_allclose(result, expected, atol=1e-3)
    ours.ReleaseFilter(filter_)
    ours.ReleaseBuffer(buffer)
    ours.ReleaseDevice(device)


def test_a_forked_child_goes_on_with_a_drop_in_that_has_left_its_gpu(expected, monkeypatch):
    monkeypatch.setenv("VULKAN_LOSE_AT", "2")
    ours, output = oidn.Library(oidn.DROP_IN), np.zeros_like(NOISY)
    device = ours.device(oidn.DEFAULT)
    filter_ = ours.filter(device, color=NOISY, output=output, hdr=1, quality=oidn.FAST)
    ours.ExecuteFilter(filter_)
    if (child := os.fork()) == 0:
        output[:] = 0
        ours.ExecuteFilter(filter_)
        os._exit(0 if np.allclose(output, expected, atol=1e-3) else 1)
    assert os.waitpid(child, 0)[1] == 0
    ours.ReleaseFilter(filter_)
    ours.ReleaseDevice(device)
