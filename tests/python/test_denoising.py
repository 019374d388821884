import multiprocessing
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import midframe
import numpy as np
import pytest
import support
from numpy.testing import assert_allclose, assert_array_equal

RGBA, ALBEDO, NORMAL = np.random.default_rng(1).uniform(0, 1, (3, 24, 40, 4)).astype("f4")
COLOR = RGBA[..., :3].copy()
fast = midframe.Denoiser(quality="fast", device="cpu")


class Foreign:
    """An array that offers nothing but DLPack."""

    def __init__(self, array, device=(1, 0)):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, lambda: device


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({}, ""),
        ({"quality": "balanced", "prefilter": True}, "--quality balanced --prefilter"),
        (
            {"content": "srgb", "clean_aux": True, "alpha": "denoise"},
            "--content srgb --clean-aux --alpha denoise",
        ),
        (
            {"weights": support.WEIGHTS / "rt_hdr_alb_nrm_small.tza", "input_scale": 5},
            "--quality fast --input-scale 5",
        ),
        ({"max_memory_bytes": 0}, "--max-memory 0"),
    ],
)
def test_it_agrees_with_the_command(tmp_path, options, flags):
    channels = (
        support.unstack(RGBA, "", "RGBA") | support.unstack(ALBEDO, "albedo.") | support.unstack(NORMAL, "N.")
    )
    support.write_exr(tmp_path / "in.exr", channels)
    command = [sys.executable, "-m", "midframe", "denoise", "in.exr", "-o", "out.exr", "--device", "cpu"]
    subprocess.run(command + flags.split(), cwd=tmp_path, check=True)
    wanted = support.stack(support.read_exr(tmp_path / "out.exr")[0], "", "RGBA")
    assert_array_equal(midframe.denoise(RGBA, albedo=ALBEDO, normal=NORMAL, device="cpu", **options), wanted)


def layouts():
    record = np.zeros(COLOR.shape[:2], [("flag", "u1"), ("color", "f4", 3)])
    record["color"] = COLOR
    return {
        "flipped": COLOR.copy()[::-1, ::-1],
        "stepped": RGBA.copy()[::2, 1::3, :3],
        "transposed": COLOR.copy().transpose(1, 0, 2),
        "planar": np.asfortranarray(COLOR),
        "bgr": COLOR.copy()[..., ::-1],
        "grey": COLOR.copy()[..., 1],
        "one row": COLOR.copy()[3][None],
        "unaligned": record["color"],
        "double": COLOR.astype("f8"),
        "big-endian": COLOR.astype(">f4"),
    }


@pytest.mark.parametrize("name", layouts())
def test_any_layout_is_read_and_written(name):
    view = layouts()[name]
    wanted = fast(view.astype("f4", order="C"))
    assert wanted.shape == view.shape
    assert_array_equal(fast(view), wanted)
    assert fast(view, out=view) is view
    assert_array_equal(view, wanted)


def test_other_kinds_of_array():
    wanted, output = fast(COLOR), np.empty_like(COLOR)
    fast(Foreign(COLOR), out=Foreign(output))
    assert_array_equal(output, wanted)
    assert_array_equal(fast(COLOR.tolist()), wanted)
    assert_array_equal(fast(np.frombuffer(COLOR.tobytes(), "f4").reshape(COLOR.shape)), wanted)
    assert_array_equal(
        fast(COLOR, np.broadcast_to(np.float32(1), COLOR.shape)), fast(COLOR, np.ones_like(COLOR))
    )
    half = fast(COLOR.astype("f2"))
    assert half.dtype == "f2"
    assert_allclose(half, wanted, atol=2e-3)


def test_a_gpu_gives_the_same_picture():
    assert midframe.devices()[0].kind == "cpu"
    device = midframe.Device("vulkan")
    assert device.info in midframe.devices()
    assert device.info.vendor_id != 0
    assert len(device.info.uuid) == 16
    assert_allclose(
        midframe.denoise(COLOR[::-1], quality="fast", device=device), fast(COLOR[::-1]), atol=1e-2
    )


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: fast(COLOR.astype("u1")), TypeError, "uint8"),
        (lambda: fast(None), TypeError, "color"),
        (lambda: fast(Foreign(COLOR, device=(10, 0))), TypeError, "GPU"),
        (lambda: fast(COLOR.transpose(2, 0, 1)), ValueError, r"\(3, 24, 40\)"),
        (lambda: fast(COLOR[:0]), ValueError, "shape"),
        (lambda: fast(COLOR, ALBEDO[1:]), ValueError, "albedo image is 40x23"),
        (lambda: fast(COLOR, normal=NORMAL), ValueError, "albedo"),
        (lambda: fast(COLOR, out=COLOR[..., 0].copy()), ValueError, "channels"),
        (lambda: fast(COLOR, out=np.broadcast_to(COLOR, COLOR.shape)), ValueError, "read-only"),
        (lambda: fast(COLOR, input_scale=0), ValueError, "input_scale"),
        (lambda: midframe.denoise(COLOR, quality="best"), ValueError, "high, balanced, fast"),
        (lambda: midframe.denoise(COLOR, qualty="fast"), TypeError, "qualty"),
        (lambda: midframe.denoise(COLOR, weights="absent.tza"), FileNotFoundError, "absent.tza"),
        (lambda: midframe.denoise(COLOR, weights=b"\xd7\x41\x02\x00"), ValueError, "truncated"),
        (lambda: fast(COLOR, out=COLOR.tolist()), TypeError, "out is a list"),
        (lambda: midframe.denoise(COLOR, device="gpu"), ValueError, "gpu"),
        (lambda: midframe.denoise(COLOR, device=midframe.devices()[0]), TypeError, "named by its id"),
        (lambda: midframe.Device("vulkan:99"), NotImplementedError, "vulkan:99"),
    ],
)
def test_errors(call, error, cause):
    with pytest.raises(error, match=cause):
        call()


def test_a_repair_is_a_warning():
    with pytest.warns(RuntimeWarning, match="repaired 1 NaN"):
        assert np.isfinite(fast(np.where(COLOR.max() == COLOR, np.nan, COLOR))).all()


def test_the_held_exposure_is_that_of_the_first_frame_with_light():
    denoiser = midframe.Denoiser(quality="fast", device="cpu")
    for grey in (0, 0.36, 0.72):
        denoiser(np.full((16, 16, 3), grey, "f4"), input_scale=denoiser.last_input_scale)
    assert denoiser.last_input_scale == pytest.approx(0.18 / 0.36, rel=1e-4)


def test_a_held_exposure_is_taken_again_after_a_fade_in():
    denoiser = midframe.Denoiser(quality="fast", device="cpu")
    scales = []
    for gain, image in ((1e-6, COLOR), (1e-4, COLOR[:16]), (1, COLOR), (2, COLOR)):
        result = denoiser(image * gain, input_scale=denoiser.last_input_scale)
        scales.append(denoiser.last_input_scale)
        if gain == 1:
            assert_array_equal(result, fast(COLOR))
    assert scales == pytest.approx(fast.last_input_scale * np.array([1e6, 1e6, 1, 1]), rel=1e-4)
    for _ in range(2):
        denoiser(COLOR, input_scale=2**20)
        assert denoiser.last_input_scale == 2**20, "a scale of the caller's own is fixed"


def test_progress_runs_from_0_to_1_and_cancels_by_raising():
    heard = []
    wanted = fast(COLOR, progress=heard.append)
    assert (heard[0], heard[-1], heard) == (0, 1, sorted(heard))
    with pytest.raises(ZeroDivisionError):
        fast(COLOR, progress=lambda done: 1 / done)
    assert_array_equal(fast(COLOR, input_scale=fast.last_input_scale), wanted)


def test_another_thread_runs_meanwhile_and_its_ctrl_c_stops_the_job():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job would have SIG_IGN.
    image = np.ones((4000, 4000), "f2")
    output = np.full_like(image, -1)

    def interrupt_once_begun():
        while output[0, 0] < 0:
            threading.Event().wait(0.001)
        signal.raise_signal(signal.SIGINT)

    threading.Thread(target=interrupt_once_begun, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        midframe.denoise(image, out=output, quality="fast", device=midframe.Device("cpu", threads=1))
    assert output[-1, -1] == -1


def test_threads_and_forked_children():
    images = [COLOR[:size] for size in (9, 24, 9, 17)]
    wanted = [midframe.denoise(image, quality="fast", device="cpu") for image in images]
    with ThreadPoolExecutor(4) as threads, multiprocessing.get_context("fork").Pool(1) as children:
        forked = [
            children.apply_async(midframe.denoise, [image], {"quality": "fast", "device": "cpu"}).get(120)
            for image in images
        ]
        for results in (list(threads.map(fast, images)), forked):
            assert all(map(np.array_equal, results, wanted))
