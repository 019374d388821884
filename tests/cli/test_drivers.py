"""Broken and unusual Vulkan drivers, and the pipeline cache on disk."""

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from onnx.helper import make_node
from onnx_models import save_model
from support import DEVICES, HELPERS, IS_FULL, one_line_error, run

pytestmark = pytest.mark.skipif("vulkan" not in DEVICES, reason="this build has no Vulkan")
CALL = ["run", "model.onnx", "--input", "x.npy", "--json", "--output-dir"]


@pytest.fixture(autouse=True)
def model(in_empty_folder, monkeypatch):
    save_model([make_node("Relu", ["x"], ["y"])], {"x": ("f4", [3])}, {"y": ("f4", [3])})
    np.save("x.npy", [-1.0, 2, 3])
    monkeypatch.setenv("MIDFRAME_CACHE_DIR", "cache")


def device_and_warnings(*flags, folder="out", **options):
    result = run(*CALL, folder, *flags, **options)
    assert list(np.load(f"{folder}/y.npy")) == [0, 2, 3]
    return json.loads(result.stdout)["device"]["id"], result.stderr.splitlines()


def expect_the_cpu_with_a_warning(cause):
    device, (warning,) = device_and_warnings()
    assert device == "cpu"
    assert warning.startswith("midframe: warning: using the CPU, because Vulkan failed: ")
    assert cause in warning


def manifest(library):
    return json.dumps(
        {"file_format_version": "1.0.0", "ICD": {"library_path": library, "api_version": "1.3.0"}}
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (manifest("./removed.so"), "removed.so"),
        (manifest("libm.so.6"), "libm.so.6"),
        ('{"file_', "driver.json"),
    ],
    ids=["removed", "no driver", "cut short"],
)
def test_a_driver_that_does_not_load(content, cause, monkeypatch):
    Path("driver.json").write_text(content)
    monkeypatch.setenv("VK_DRIVER_FILES", str(Path("driver.json").resolve()))
    monkeypatch.setenv("VK_LOADER_DEBUG", "none")
    expect_the_cpu_with_a_warning(cause)
    assert cause in one_line_error(*CALL, "out", "--device", "vulkan")
    assert json.loads(run("devices", "--json").stdout)["devices"][0]["id"] == "cpu"


def test_a_software_driver_does_not_hide_a_broken_one(monkeypatch):
    if "lvp" not in os.environ.get("VK_DRIVER_FILES", ""):
        pytest.skip("this machine has a GPU")
    assert device_and_warnings() == ("cpu", [])
    Path("driver.json").write_text(manifest("./removed.so"))
    monkeypatch.setenv("VK_DRIVER_FILES", str(Path("driver.json").resolve()), prepend=":")
    expect_the_cpu_with_a_warning("removed.so")
    assert device_and_warnings("--device", "vulkan") == ("vulkan:0", [])


def test_no_driver_is_no_cause_for_a_warning(monkeypatch):
    Path("none").mkdir()
    monkeypatch.setenv("VK_DRIVER_FILES", str(Path("none").resolve()))
    assert device_and_warnings() == ("cpu", [])


@pytest.mark.parametrize("function", ["vkCreateInstance", "vkEnumeratePhysicalDevices", "vkCreateDevice"])
def test_a_gpu_that_fails_to_start(function, monkeypatch):
    monkeypatch.setenv("REAL_VULKAN_LOADER", os.environ.get("MIDFRAME_VULKAN_LOADER", "libvulkan.so.1"))
    monkeypatch.setenv("MIDFRAME_VULKAN_LOADER", str(HELPERS / "libfaulty_vulkan.so"))
    assert device_and_warnings()[0].startswith("vulkan")
    monkeypatch.setenv("VULKAN_FAULT", function)
    expect_the_cpu_with_a_warning("the device was lost")
    assert "the device was lost" in one_line_error(*CALL, "out", "--device", "vulkan")


def test_a_portability_driver_such_as_moltenvk_is_found(monkeypatch):
    if "lvp" not in os.environ.get("VK_DRIVER_FILES", ""):
        pytest.skip("this machine has a GPU")
    original = Path(os.environ["VK_DRIVER_FILES"])
    driver = json.loads(original.read_text())["ICD"]
    driver["library_path"] = str(original.parent / driver["library_path"])
    marked = {"file_format_version": "1.0.1", "ICD": driver | {"is_portability_driver": True}}
    Path("driver.json").write_text(json.dumps(marked))
    monkeypatch.setenv("VK_DRIVER_FILES", str(Path("driver.json").resolve()))
    monkeypatch.setenv("MIDFRAME_VULKAN_VALIDATION", "1")
    assert device_and_warnings("--device", "vulkan") == ("vulkan:0", [])


def test_a_mobile_driver_such_as_adrenos_opens_and_computes_in_fp16(monkeypatch):
    monkeypatch.setenv("REAL_VULKAN_LOADER", os.environ.get("MIDFRAME_VULKAN_LOADER", "libvulkan.so.1"))
    monkeypatch.setenv("MIDFRAME_VULKAN_LOADER", str(HELPERS / "libfaulty_vulkan.so"))
    monkeypatch.setenv("VULKAN_MOBILE", "1")
    monkeypatch.delenv("MIDFRAME_VULKAN_VALIDATION", raising=False)
    weights = np.full((8, 8, 3, 3), 0.5, "f4")
    save_model(
        [make_node("Conv", ["x", "w"], ["y"], pads=[1] * 4)],
        {"x": ("f4", [1, 8, 64, 64])},
        {"y": ("f4", [1, 8, 64, 64])},
        {"w": weights},
    )
    np.save("x.npy", np.ones((1, 8, 64, 64), "f4"))
    result = run(*CALL, "out", "--device", "vulkan", "--precision", "fp16", "--no-matrices")
    assert json.loads(result.stdout)["device"]["fp16"]
    assert (np.load("out/y.npy")[..., 1:-1, 1:-1] == weights[0].sum()).all()


@pytest.mark.skipif(not IS_FULL, reason="SwiftShader compiles for a minute")
def test_swiftshader_denoises(monkeypatch):
    driver = Path("/usr/lib/chromium/vk_swiftshader_icd.json")
    if not driver.exists():
        pytest.skip("Debian's Chromium, which brings it, is not installed")
    monkeypatch.setenv("VK_DRIVER_FILES", str(driver))
    job = ["--network", "small", "--size", "32x32", "--runs", "1", "--warm-up", "0"]
    report = run("bench", "--device", "vulkan", *job).stdout
    assert "SwiftShader" in report
    assert "passed" in report


def expect_a_quiet_gpu(**options):
    assert device_and_warnings("--device", "vulkan", **options)[1] == []


def test_a_damaged_cache_is_replaced():
    expect_a_quiet_gpu()
    (file,) = Path("cache").iterdir()
    whole = file.read_bytes()
    for damaged in [b"", whole[:5], whole[:-9], bytes(len(whole)), whole[::-1]]:
        file.write_bytes(damaged)
        expect_a_quiet_gpu()
        assert file.read_bytes()[:32] == whole[:32], "Vulkan's header is back"


def test_processes_may_share_a_cache_and_clear_up_after_killed_ones():
    expect_a_quiet_gpu()
    (file,) = Path("cache").iterdir()
    abandoned, in_use = file.rename(f"{file}.1.part"), Path(f"{file}.2.part")
    in_use.touch()
    os.utime(abandoned, (time.time() - 3600,) * 2)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: expect_a_quiet_gpu(folder=f"out{number}"), range(4)))
    assert sorted(Path("cache").iterdir()) == [file, in_use]
    written = file.stat()
    expect_a_quiet_gpu()
    assert file.stat().st_ino == written.st_ino, "a cache that is whole is not written again"
