"""Values that real renders have and clean test pictures lack."""

import midframe
import numpy as np
import orbit
import pytest
from support import DEVICES, psnr, read_exr, shared_file, stack, to_srgb

REC2020_TO_REC709 = np.float32(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
)


@pytest.fixture(scope="module")
def render():
    """A piece of a real render, without negative values, and its reference."""

    def piece(name):
        channels = read_exr(shared_file(f"renders/cycles/{name}.exr"))[0]
        prefix = "" if "R" in channels else "ViewLayer.Combined."
        return stack(channels, prefix)[104:232, 128:320].astype("f4")

    return piece("noisy_4spp"), piece("reference_256spp")


def denoised(color, device="cpu", **options):
    return midframe.denoise(color, quality="fast", device=device, **options)


def quality(color, reference):
    return psnr(to_srgb(color.clip(0, 1)), to_srgb(reference.clip(0, 1)))


def test_a_render_with_wide_colors_is_denoised_as_well_as_in_its_own_primaries(render):
    noisy, reference = render
    widen = (REC2020_TO_REC709 @ REC2020_TO_REC709).T  # Twice, as this render's colours are mild.
    kept, clamped = (denoised(noisy @ widen, repair=on) @ np.linalg.inv(widen) for on in (True, False))
    assert quality(kept, reference) > quality(denoised(noisy), reference) - 0.2 > quality(clamped, reference)


@pytest.mark.parametrize("lobe", [0.02, 0.08])
def test_the_ringing_of_a_pixel_filter_costs_no_more_than_clamping_it(render, lobe):
    def sharpened(pixels):
        for axis in (0, 1):
            pixels = (1 + 2 * lobe) * pixels - lobe * (np.roll(pixels, 1, axis) + np.roll(pixels, -1, axis))
        return pixels

    noisy, reference = map(sharpened, render)
    assert (noisy < 0).any(2).mean() > 0.005
    assert quality(denoised(noisy), reference) > quality(denoised(noisy, repair=False), reference) - 0.1


@pytest.mark.parametrize("pixel", [(-0.5, 1, 1), (-6, 5, 1), (-10, 5, 1)])
def test_a_stray_negative_pixel_does_not_harm_the_rest(render, pixel):
    noisy, reference = render[0].copy(), render[1]
    noisy[60, 90] = pixel
    assert quality(denoised(noisy), reference) > quality(denoised(noisy, repair=False), reference) - 0.1


def test_a_small_wide_color_survives():
    picture = np.full((48, 48, 3), 0.3, "f4")
    picture[12:20, 12:20] = -0.3, 0.6, 0
    np.testing.assert_allclose(denoised(picture)[14:18, 14:18], picture[14:18, 14:18], atol=0.05)


@pytest.mark.parametrize("side", [2, 3])
def test_a_tiny_lamp_keeps_its_wide_color(side):
    picture = np.full((48, 48, 3), 0.05, "f4")
    lamp = np.s_[20 : 20 + side, 20 : 20 + side]
    picture[lamp] = -1, 4, -0.3
    color = denoised(picture)[lamp].mean((0, 1))
    np.testing.assert_allclose(color / color[1], [-0.25, 1, -0.075], rtol=0.1)


def test_the_upscaler_finds_its_exposure():
    def upscaled(gain):
        channels = {name: samples[80:112, 130:178] for name, samples in orbit.channels_of(1).items()}
        color = stack(channels, "ViewLayer.Combined.").astype("f4") * gain
        upscaler = midframe.Upscaler((96, 64), model=orbit.model(), device="cpu")
        still = np.zeros((32, 48, 2), "f4")
        for frame in range(2):
            jitter = upscaler.jitter(frame)
            result = upscaler(color, still[..., 0] + 0.5, still, jitter=jitter, near=0.1, far=100, fov=40)
        return orbit.tone_mapped(result / gain)

    # Only the rounding of the exposure differs, which may move the network's integers by a step.
    assert np.abs(upscaled(2**20) - upscaled(1)).mean() < 1e-3


def lamp(peak):
    """A disc with hard edges, which the networks overshoot."""
    y, x = np.mgrid[:32, :48]
    return np.where(np.hypot(x - 24, y - 16)[..., None] < 9, peak, peak / 50).repeat(3, 2).astype("f2")


STILL = np.zeros((32, 48, 2), "f4")


def upscaled_frames(colors, **options):
    upscaler = midframe.Upscaler((96, 64), model=orbit.model(), device="cpu")
    camera = {"near": 0.1, "far": 100, "fov": 40, **options}
    return [
        upscaler(color, STILL[..., 0] + 0.5, STILL, jitter=upscaler.jitter(frame), **camera)
        for frame, color in enumerate(colors)
    ]


def denoised_frames(colors, temporal):
    frames = (midframe.Frame(color, depth=STILL[..., 0] + 1, motion=STILL) for color in colors)
    return list(midframe.denoise_sequence(frames, temporal, quality="fast", device="cpu"))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "process",
    [
        lambda colors: [denoised(color) for color in colors],
        lambda colors: denoised_frames(colors, "causal"),
        lambda colors: denoised_frames(colors, "window"),
        upscaled_frames,
    ],
    ids=["alone", "causal", "window", "upscaler"],
)
def test_halves_give_halves_unless_the_result_does_not_fit(process):
    # The float frame leaves a history that no half can hold.
    colors = [lamp(100), lamp(5000), lamp(65504), lamp(65504), lamp(65504).astype("f4") * 2, lamp(65504)]
    exact = process([color.astype("f4") for color in colors])
    types = []
    for color, result, wanted in zip(colors, process(colors), exact, strict=True):
        assert result.dtype == (color.dtype if wanted.max() <= 65504 else "f4")
        np.testing.assert_allclose(result, wanted, rtol=1e-3)
        types.append((color.dtype.name, result.dtype.name))
    assert {("float16", "float16"), ("float16", "float32")} <= set(types)


@pytest.mark.parametrize("device", DEVICES[:2])
def test_a_half_output_that_the_caller_gives_saturates_with_a_warning(device):
    color = lamp(65504).astype("f4") * 4
    exact = denoised(color, device)
    count = (exact > 65504).any(2).sum()
    out = np.full((32, 96, 4), 65504, "f2")[::-1, ::2]  # The alpha and the gaps are not results.
    with pytest.warns(RuntimeWarning, match=f"stops at 65504 in {count} pixels"):
        denoised(color, device, out=out)
    np.testing.assert_allclose(out[..., :3], exact.clip(0, 65504), rtol=1e-3)
    with pytest.warns(RuntimeWarning, match="stops at 65504"):
        upscaled_frames([color], out=np.empty((64, 96, 3), "f2"))
