import dataclasses

import midframe
import numpy as np
import pytest
import support
from numpy.testing import assert_allclose, assert_array_equal

OPTIONS = {"quality": "fast", "device": "cpu"}


def frames(count, height=24):
    """A still ramp with new noise in each frame."""
    clean = support.noisy_ramp(40, height)[0]
    random = np.random.default_rng(1)
    for _ in range(count):
        color = clean * random.exponential(1, (height, 40, 1)).astype("f4")
        yield midframe.Frame(
            color, depth=np.full((height, 40), 5, "f4"), motion=np.zeros((height, 40, 2), "f4")
        )


@pytest.mark.parametrize("mode", ["causal", "window"])
def test_equals_the_command(mode, tmp_path):
    for number, frame in enumerate(frames(6)):
        channels = support.unstack(frame.color, "") | support.unstack(frame.motion, "Vector.", "XY")
        support.write_exr(tmp_path / f"in.{number}.exr", channels | {"Depth.Z": frame.depth})
    flags = ["--temporal", mode, "--quality", "fast", "--device", "cpu"]
    support.run("denoise", tmp_path / "in.#.exr", "-o", tmp_path / "out.#.pfm", *flags)
    results = list(midframe.denoise_sequence(frames(6), mode, **OPTIONS))
    assert_array_equal(results, [support.read_pfm(tmp_path / f"out.{number}.pfm") for number in range(6)])


@pytest.mark.parametrize(("mode", "ahead"), [("causal", 0), ("window", 3)])
def test_reads_no_further_ahead_than_it_must(mode, ahead):
    source = frames(8)
    next(midframe.denoise_sequence(source, mode, **OPTIONS))
    assert len(list(source)) == 7 - ahead


@pytest.mark.parametrize("mode", ["causal", "window"])
def test_context_gives_no_result_and_another_size_begins_a_shot(mode):
    whole = list(midframe.denoise_sequence(frames(5), mode, **OPTIONS))
    marked = [dataclasses.replace(frame, is_context=number != 3) for number, frame in enumerate(frames(5))]
    results = list(midframe.denoise_sequence([*marked, *frames(2, height=16)], mode, **OPTIONS))
    assert [result.shape[0] for result in results] == [24, 16, 16]
    assert_array_equal(results[0], whole[3])


def test_a_lone_frame_keeps_its_alpha_and_its_range():
    frame = next(frames(1))
    frame.color = np.dstack([frame.color * 1e12, np.random.default_rng(2).uniform(0, 1, (24, 40))]).astype(
        "f4"
    )
    alone = midframe.denoise(frame.color, alpha="denoise", **OPTIONS)
    for mode in ("causal", "window"):
        (result,) = midframe.denoise_sequence([frame], mode, alpha="denoise", **OPTIONS)
        assert_allclose(result, alone, rtol=5e-3)
        assert_array_equal(result[..., 3], alone[..., 3])


def test_only_positive_infinity_is_an_infinite_far_plane():
    def result(far):
        (frame,) = frames(1)
        frame.depth /= 10
        return list(midframe.denoise_sequence([frame], near=0.1, far=far, **OPTIONS))

    assert_allclose(result(np.inf), result(1e6), rtol=1e-3)
    with pytest.raises(ValueError, match="0 < near < far"):
        result(-np.inf)


def test_wrong_options_are_refused_at_once():
    with pytest.raises(ValueError, match="causal, window"):
        midframe.denoise_sequence([], "off")
    with pytest.raises(ValueError, match="both near and far"):
        midframe.denoise_sequence([], near=0.1)


@pytest.mark.parametrize("prefilter", [False, True])
def test_encoded_normals_give_the_same_picture(prefilter):
    frame = next(frames(1))
    normal = np.random.default_rng(3).normal(size=(24, 40, 3))
    normal /= np.linalg.norm(normal, axis=2, keepdims=True)
    flat = normal[..., :2] / np.abs(normal).sum(2, keepdims=True)
    folded = np.where(normal[..., 2:] < 0, (1 - np.abs(flat[..., ::-1])) * np.sign(flat), flat)
    frame.albedo, frame.normal = np.full((24, 40, 3), 0.5), normal

    def both(frame, **options):
        options |= OPTIONS | {"prefilter": prefilter}
        return [
            midframe.denoise(frame.color, frame.albedo, frame.normal, **options),
            *midframe.denoise_sequence([frame], **options),
        ]

    expected = both(frame)
    for encoding, stored in {
        "unorm": normal / 2 + 0.5,
        "octahedral": folded,
        "octahedral-unorm": folded / 2 + 0.5,
    }.items():
        assert_allclose(
            both(dataclasses.replace(frame, normal=stored), normal_encoding=encoding), expected, rtol=2e-3
        )


def test_light_passes_add_up():
    random = np.random.default_rng(4)
    direct, indirect = random.exponential(1, (2, 24, 40, 3)).astype("f4")
    color, emission = np.full((24, 40, 3), 0.5, "f4"), np.full((24, 40, 3), 0.1, "f4")
    color[:, :8] = 0
    noisy = (direct + indirect) * color + emission
    beauty = midframe.denoise(noisy, color, **OPTIONS)
    albedo = midframe.light_pass_albedo(color)
    lights = [midframe.denoise(light, albedo, **OPTIONS) for light in (direct, indirect)]
    passes = [midframe.LightPass(direct, lights[0], color), midframe.LightPass(indirect, lights[1], color)]
    before = beauty.copy()
    midframe.balance_light_passes(noisy, beauty, [*passes, midframe.LightPass(emission)])
    assert_allclose(sum(lights) * color + emission, beauty, rtol=1e-5)
    assert_array_equal(beauty[:, 8:], before[:, 8:])
    with pytest.raises(ValueError, match="pass 0: the noisy image is 40x3"):
        midframe.balance_light_passes(noisy, beauty, [midframe.LightPass(emission[:3])])


def test_light_passes_add_up_with_a_denoised_color():
    random = np.random.default_rng(5)
    light = random.exponential(1, (24, 40, 3)).astype("f4")
    color = random.uniform(0.3, 0.7, light.shape).astype("f4")
    beauty, clean, smooth = (np.full_like(light, value) for value in (0.6, 1, 0.5))
    midframe.balance_light_passes(light * color, beauty, [midframe.LightPass(light, clean, color, smooth)])
    assert_allclose(clean, 1.2, rtol=1e-6)
    with pytest.raises(ValueError, match="denoised_color, but no color"):
        midframe.balance_light_passes(
            light, beauty, [midframe.LightPass(light, clean, denoised_color=smooth)]
        )


def test_a_half_pass_that_cannot_grow_still_adds_up():
    light, color = np.full((8, 8, 3), 50000, "f2"), np.full((8, 8, 3), 1 / 64, "f2")
    noisy = light.astype("f4") * color
    beauty, clean = 2 * noisy, light.copy()
    assert midframe.balance_light_passes(noisy, beauty, [midframe.LightPass(light, clean, color)]) > 0.3
    assert_allclose(clean.astype("f4") * color, beauty, rtol=1e-3)
