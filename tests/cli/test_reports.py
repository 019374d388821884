"""`midframe inspect`, `devices` and `bench`."""

import hashlib
from pathlib import Path

import pytest
from support import WEIGHTS, one_line_error, report, run


def test_inspect_gives_the_base_networks_figures():
    path = WEIGHTS / "rt_hdr_alb_nrm.tza"
    model = report("inspect", path, "--device", "cpu")
    assert model["sha256"] == hashlib.sha256(path.read_bytes()).hexdigest()
    assert (model["standard_name"], model["topology"]) == (path.name, "unet")
    assert (model["parameters"], model["multiply_adds_per_pixel"]) == (919_811, 125_406)
    assert len(model["layers"]) == 16
    assert model["plan"]["flops"] == 2 * 125_406 * 1920 * 1080
    small = report("inspect", "rt_hdr_alb_nrm", "--device", "cpu", "--size", "64x48")
    assert 0 < small["plan"]["memory_bytes"] < model["plan"]["memory_bytes"]


def test_inspect_as_text():
    shown = run("inspect", "rt_alb_large", "--size", "64x48").stdout
    for expected in ["unet-large", "3,841,475", "305,280", "planned memory", "dec_conv1c"]:
        assert expected in shown


def test_inspect_names_a_bad_model():
    Path("pointer.tza").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "pointer.tza: this is a Git LFS pointer" in one_line_error("inspect", "pointer.tza")
    Path("text.tza").write_text("These are no weights.\n")
    assert "text.tza: " in one_line_error("inspect", "text.tza")


def test_devices_begin_with_the_cpu():
    devices = report("devices")["devices"]
    assert (devices[0]["id"], devices[0]["kind"]) == ("cpu", "cpu")
    assert [line.split()[0] for line in run("devices").stdout.splitlines()[1:]] == [d["id"] for d in devices]


def test_bench_checks_each_network():
    results = report(
        "bench", "--device", "cpu", "--network", "small,base", "large", "--size", "75x50", "--runs", 3
    )
    weights = ["rt_hdr_alb_nrm_small.tza", "rt_hdr_alb_nrm.tza", "rt_hdr_calb_cnrm_large.tza"]
    assert [result["weights"] for result in results["results"]] == weights
    for result in results["results"]:
        assert result["check"]["passed"]
        assert result["runs"] == 3
        assert 0 < result["min_ms"] <= result["p10_ms"] <= result["median_ms"] <= result["p90_ms"]
        assert result["peak_resident_bytes"] > result["image_bytes"] == 75 * 50 * 48


def test_bench_profile_accounts_for_the_whole_network():
    call = ["bench", "--device", "cpu", "--network", "small", "--size", "640x48", "--runs", 1, "--profile"]
    (result,) = report(*call)["results"]
    assert result["check"]["crop_error"] < 1e-4
    assert sum(step["flops"] for step in result["steps"]) == pytest.approx(2 * 62_136 * 640 * 48, rel=0.01)
    shown = run(*call).stdout
    for step in result["steps"]:
        assert step["name"] in shown


def test_bench_on_a_gpu_keeps_its_images_in_buffers():
    if not any(device["id"].startswith("vulkan") for device in report("devices")["devices"]):
        pytest.skip("there is no Vulkan device")
    results = report("bench", "--device", "vulkan", "--network", "small", "--size", "48x36", "--runs", 1)
    assert results["device"]["kind"] != "cpu"
    assert results["results"][0]["check"]["passed"]
