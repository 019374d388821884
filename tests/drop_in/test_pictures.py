"""The drop-in's results beside the original's."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import oidn
import pytest
from oidn import BALANCED, DEVICE, FAST, FLOAT3, HIGH, HOST, NONE, WEIGHTS, noise

IMAGES = {"color": noise(seed=1), "albedo": noise(seed=2), "normal": noise(seed=3) * 2 - 1}
# Both compute in fp32 and differ in the order of their sums. Other weights are off by over 0.01.
CLOSE = {"rtol": 1e-3, "atol": 1e-4}


@pytest.fixture(params=["cpu", "vulkan"])
def device(request, ours, monkeypatch, capfd):
    monkeypatch.setenv("MIDFRAME_OIDN_DEVICE", request.param)
    monkeypatch.setenv("OIDN_VERBOSE", "1")
    device = ours.device()
    monkeypatch.delenv("OIDN_VERBOSE")
    assert f"Device: {request.param}" in capfd.readouterr().out
    return device


def compare(ours, original, **parameters):
    got, wanted = (library.denoise(library.device(), **parameters) for library in (ours, original))
    np.testing.assert_allclose(got, wanted, **CLOSE, err_msg=str(parameters.keys()))


@pytest.mark.parametrize("quality", [FAST, BALANCED, HIGH])
def test_every_job_gets_the_original_weights(ours, original, quality):
    for count, flag in itertools.product([1, 2, 3], ["hdr", "srgb", "none"]):
        images = dict(list(IMAGES.items())[:count])
        compare(ours, original, quality=quality, **images, **{flag: True})
    for flags in [{"hdr": True}, {}]:
        compare(ours, original, quality=quality, cleanAux=True, **IMAGES, **flags)
    compare(ours, original, quality=quality, albedo=IMAGES["albedo"])
    compare(ours, original, quality=quality, albedo=IMAGES["albedo"], srgb=True)
    compare(ours, original, quality=quality, normal=IMAGES["normal"])
    compare(ours, original, quality=quality, kind="RTLightmap", color=IMAGES["color"] * 9)
    compare(ours, original, quality=quality, kind="RTLightmap", color=IMAGES["normal"], directional=True)


@pytest.mark.parametrize("scale", [0.0, 0.25, float("nan")])
def test_input_scales(ours, original, scale):
    compare(ours, original, color=IMAGES["color"], hdr=True, inputScale=scale)
    compare(ours, original, normal=IMAGES["normal"], quality=FAST, inputScale=scale)


def test_few_channels_user_weights_and_nan(ours, original):
    for channels in (1, 2):
        compare(ours, original, color=noise(channels=channels), albedo=noise(channels=3 - channels))
    compare(ours, original, color=IMAGES["color"], weights=(WEIGHTS / "rt_hdr_small.tza").read_bytes())
    compare(ours, original, color=np.where(noise(seed=4) < 0.01, np.nan, IMAGES["color"]), hdr=True)


def test_a_half_output_overflows_as_the_originals_does(ours, original, device):
    color = noise() * 1000
    color[4:16, 8:24] = 1e6
    got, wanted = np.zeros((2, *color.shape), "f2")
    for library, own, output in [(ours, device, got), (original, original.device(), wanted)]:
        library.ExecuteFilter(library.filter(own, color=color, output=output, hdr=True, quality=FAST))
    assert 0 < np.isinf(wanted).mean() < 1
    np.testing.assert_array_equal(np.isinf(got), np.isinf(wanted))


@pytest.mark.parametrize("scale", [0.0, 1.0])
def test_rgba_in_place_keeps_its_alpha(ours, device, scale):
    rgba = noise(channels=4).astype("f2")
    wanted = np.dstack([ours.denoise(device, color=rgba[..., :3].copy(), inputScale=scale), rgba[..., 3]])
    ours.ExecuteFilter(ours.filter(device, color=rgba[..., :3], output=rgba[..., :3], inputScale=scale))
    np.testing.assert_array_equal(rgba, wanted)


@pytest.mark.parametrize("scale", [0.0, 1.0])
def test_queued_work_on_device_storage_keeps_its_order_and_its_objects(ours, device, scale):
    frames, offset = [noise(seed=seed) for seed in (1, 2)], 64
    wanted = [ours.denoise(device, color=frame, inputScale=scale) for frame in frames]
    height, width, _ = frames[0].shape
    size = frames[0].nbytes
    buffer = ours.NewBufferWithStorage(device, offset + size, DEVICE)
    filter_ = ours.NewFilter(device, "RT")
    ours.SetFilterFloat(filter_, "inputScale", scale)
    ours.SetFilterImage(filter_, "color", buffer, FLOAT3, width, height, offset, 0, 0)
    ours.SetSharedFilterImage(
        filter_, "output", ours.GetBufferData(buffer) + 4, FLOAT3, width, height, 60, 0, 0
    )
    ours.CommitFilter(filter_)
    for frame in frames:
        ours.WriteBufferAsync(buffer, offset, size, frame)
        ours.ExecuteFilterAsync(filter_)
        ours.ReadBufferAsync(buffer, offset, size, frame)
    assert ours.error(device) == NONE
    ours.ReleaseDevice(device)
    ours.ReleaseBuffer(buffer)
    ours.ReleaseFilter(filter_)
    np.testing.assert_array_equal(frames, wanted)


@pytest.mark.parametrize("storage", [HOST, DEVICE])
def test_long_copies_keep_every_byte(ours, device, storage):
    written = np.random.default_rng(0).integers(0, 256, 13_000_001, "u1")
    read = np.zeros_like(written)
    buffer = ours.NewBufferWithStorage(device, written.size + 5, storage)
    ours.WriteBuffer(buffer, 5, written.size, written)
    if storage == HOST:  # From the buffer into itself.
        ours.WriteBuffer(buffer, 0, written.size, ours.GetBufferData(buffer) + 5)
    ours.ReadBuffer(buffer, 0 if storage == HOST else 5, read.size, read)
    ours.ReleaseBuffer(buffer)
    assert np.array_equal(read, written)


def test_edited_weights_take_effect_after_an_update(ours):
    first, second = ((WEIGHTS / name).read_bytes() for name in ("rt_ldr_small.tza", "rt_hdr_small.tza"))
    device, weights, output = ours.device(), np.frombuffer(first, "u1").copy(), noise()
    filter_ = ours.filter(device, color=IMAGES["color"], output=output)
    ours.SetSharedFilterData(filter_, "weights", weights, weights.size)
    ours.CommitFilter(filter_)
    weights[:] = np.frombuffer(second, "u1")
    ours.UpdateFilterData(filter_, "weights")
    ours.CommitFilter(filter_)
    ours.ExecuteFilter(filter_)
    np.testing.assert_array_equal(output, ours.denoise(device, color=IMAGES["color"], weights=second))


def test_threads_may_share_a_device(ours):
    device = ours.device(oidn.DEFAULT)
    with ThreadPoolExecutor(4) as pool:
        results = list(
            pool.map(lambda _: ours.denoise(device, color=IMAGES["color"], quality=FAST), range(12))
        )
    assert all(np.array_equal(result, results[0]) for result in results)
