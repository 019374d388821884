"""Each render in a file is denoised as it would be alone, and data passes are left as they are."""

import shlex

import numpy as np
import pytest
from image_files import multi_view, quickly, read_parts, result_of, text_attribute, write_parts
from support import noisy_ramp, one_line_error, read_exr, run, stack, unstack, write_exr, write_pfm

CLEAN, NOISY = noisy_ramp()
DIRECTIONS = (CLEAN - 0.35) / np.linalg.norm(CLEAN - 0.35, axis=2, keepdims=True)
# A beauty, an albedo and a normal, for each of two cameras.
SHOTS = [(NOISY, CLEAN, DIRECTIONS), (NOISY[::-1], CLEAN[::-1, :, ::-1], -DIRECTIONS)]


def layers(shot, beauty, albedo, normal):
    return unstack(shot[0], beauty) | unstack(shot[1], albedo) | unstack(shot[2], normal, "XYZ")


def alone(shot):
    write_exr("alone.exr", layers(shot, "", "albedo.", "N."))
    return result_of("alone.exr")


def beauty_with(names):
    return unstack(NOISY, "") | {k: v for name in names for k, v in unstack(NOISY, name + ".").items()}


def warnings_of(*flags):
    return run("denoise", "in.exr", "-o", "out.exr", "--device", "cpu", "--quality", "fast", *flags).stderr


def changed(*flags):
    quickly("in.exr", "out.exr", *flags)
    old, new = read_exr("in.exr")[0], read_exr("out.exr")[0]
    return {name.rpartition(".")[0] for name in old if old[name].tobytes() != new[name].tobytes()}


@pytest.mark.parametrize(
    ("first", "second", "more"),
    [
        (["", "albedo.", "N."], ["camR.", "albedo.camR.", "N.camR."], [multi_view("camL", "camR")]),
        (["", "albedo.", "N."], ["b.", "b.albedo.", "b.N."], [multi_view("a", "b")]),
        (["", "albedo.", "N."], ["C.2.", "albedo.C.2.", "N.C.2."], [multi_view("C", "C.2")]),
        (
            ["V.Combined.RenderView.", "V.albedo.RenderView.", "V.N.RenderView."],
            ["V.Combined.RenderView.001.", "V.albedo.RenderView.001.", "V.N.RenderView.001."],
            [multi_view("RenderView", "RenderView.001")],
        ),
        (["C.C.", "albedo.C.", "N.C."], ["C.L.", "albedo.L.", "N.L."], [multi_view("C", "L")]),
        (["fg.", "fg.albedo.", "fg.N."], ["bg.", "bg.albedo.", "bg.N."], []),
        (["", "albedo.", "N."], ["bg.", "bg.albedo.", "bg.N."], []),
        (["A.Noisy Image.", "A.albedo.", "A.N."], ["B.Combined.", "B.albedo.", "B.N."], []),
        (["A_Combined.", "A_albedo.", "A_N."], ["A_2_Combined.", "A_2_albedo.", "A_2_N."], []),
    ],
)
def test_renders_in_one_part(first, second, more):
    write_exr("in.exr", layers(SHOTS[0], *first) | layers(SHOTS[1], *second), more=more)
    assert warnings_of() == ""
    for shot, names in zip(SHOTS, [first, second], strict=True):
        assert np.array_equal(stack(read_exr("out.exr")[0], names[0]), alone(shot))


@pytest.mark.parametrize(
    ("albedo", "normal"),
    [
        ("Diffuse filter (beauty)", "Normal (shading)"),
        ("Diffuse filter (info)", "Normal (smooth)"),
        ("albedo", "__Nworld"),
        ("base-color", "world-normal"),
        ("aov_albedo", "aov_normal"),
    ],
)
def test_other_spellings_of_guides(albedo, normal):
    write_exr("in.exr", layers(SHOTS[0], "", albedo + ".", normal + "."))
    assert np.array_equal(result_of("in.exr"), alone(SHOTS[0]))


@pytest.mark.parametrize("flags", [[], ["--albedo-layer", "albedo"], ["--albedo", "in.exr"]])
def test_a_part_for_each_pass_and_view(flags):
    parts = {}
    for shot, view in zip(SHOTS, ["one", "two"], strict=True):
        for pixels, name in zip(shot, ["V.Combined", "V.albedo", "V.N"], strict=True):
            parts[f"{name}-{view}"] = (unstack(pixels, name + "."), [text_attribute("view", view)])
    write_parts("in.exr", parts)
    assert warnings_of(*flags) == ""
    for shot, view in zip(SHOTS, ["one", "two"], strict=True):
        assert np.array_equal(stack(read_parts("out.exr")["V.Combined-" + view], "V.Combined."), alone(shot))


def test_a_view_layer_without_guides_is_denoised_without():
    write_exr("in.exr", layers(SHOTS[0], "A.Combined.", "A.albedo.", "A.N.") | unstack(NOISY, "B.Combined."))
    write_pfm("plain.pfm", NOISY)
    assert warnings_of() == ""
    assert np.array_equal(stack(read_exr("out.exr")[0], "B.Combined."), result_of("plain.pfm"))


def test_a_layer_that_may_be_a_render_is_named():
    write_exr("in.exr", unstack(NOISY, "") | unstack(NOISY, "hero.") | unstack(NOISY, "specular."))
    assert 'not denoised: "hero";' in warnings_of()


def test_the_advice_for_unknown_layers_denoises_them_beside_the_beauty():
    names = ["V.Combined.", "V.Combined_key light.", "V.hero."]
    write_exr("in.exr", unstack(NOISY, names[0]) | unstack(NOISY, names[1]) | unstack(NOISY, names[2]))
    write_pfm("plain.pfm", NOISY)
    advice = shlex.split(warnings_of().split("; add ")[1])[:2]
    for name in names[1:]:
        assert np.array_equal(stack(read_exr("out.exr")[0], name), NOISY)
    assert warnings_of(*advice) == ""
    for name in names:
        assert np.array_equal(stack(read_exr("out.exr")[0], name), result_of("plain.pfm"))


def test_light_groups_and_a_background_are_named():
    names = ["Background", "Combined_key_light", "Combined_env", "RGBA_light1", "C_lights"]
    write_exr("in.exr", beauty_with([*names, "Combined_mask", "CShading_Shadows", "RGBA_denoised"]))
    assert set(warnings_of().split('"')[1::2]) == set(names)


def test_blenders_passes_answer_to_both_of_their_names():
    names = ["V.Combined", "V.Diffuse Direct", "V.Glossy Indirect", "V.TransDir", "V.Diffuse Color"]
    write_exr("in.exr", {key: value for name in names for key, value in unstack(NOISY, name + ".").items()})
    assert changed("--passes", "*Dir,*Ind") == set(names[:4])
    assert changed("--passes", "*Direct") == {
        "V.Combined",
        "V.Diffuse Direct",
        "V.Glossy Indirect",
        "V.TransDir",
    }
    assert quickly("in.exr", "out.exr", "--albedo-layer", "DiffCol")["albedo"] == '"V.Diffuse Color"'


def test_normals_that_a_float_file_holds_in_0_to_1_are_unpacked():
    guides = unstack(CLEAN, "CShading_SourceColor.") | unstack(
        DIRECTIONS / 2 + 0.5, "CGeometry_NormalsShading."
    )
    write_exr("in.exr", unstack(NOISY, "") | guides)
    np.testing.assert_allclose(result_of("in.exr"), alone(SHOTS[0]), rtol=1e-4)


def test_data_passes_are_neither_filtered_nor_stored_lossily():
    data = unstack(NOISY, "things00.") | unstack(NOISY, "position.") | unstack(NOISY, "drift.", "XYZ")
    more = [text_attribute("cryptomatte/1a2b3c4/name", "things")]
    write_exr("in.exr", unstack(NOISY, "") | unstack(NOISY, "diffuse.") | data, more=more)
    assert changed("--passes", "*") == {"", "diffuse"}
    for compression in ["dwaa", "pxr24"]:
        assert changed("--compression", compression) == {""}
    assert "zip is used" in warnings_of("--compression", "dwab")


def test_a_wildcard_spares_data_under_the_names_that_users_give_it():
    names = "hitdist camdist Zback Ncam Nw Nref idpass uvpass PPass wpp xyz mvs fwd bwd instance clown label"
    more = ["raycount", "cpuTime", "AA_inv_density", "clown_face", "compass"]
    write_exr("in.exr", beauty_with([*names.split(), *more]))
    assert changed("--passes", "*") == {"", "clown_face", "compass"}


def test_a_layer_of_an_unknown_name_is_stored_lossily_only_if_it_is_denoised():
    write_exr("in.exr", beauty_with(["things"]))
    assert changed("--compression", "dwaa") == {""}
    assert "zip is used" not in warnings_of("--compression", "dwaa", "--passes", "things")


@pytest.mark.parametrize("name", ["shot_010_sample_scene", "motion_test", "vector_logo"])
def test_an_only_part_is_no_data_for_one_word_of_its_name(name):
    write_exr("in.exr", unstack(NOISY, ""), more=[text_attribute("name", name)])
    assert warnings_of("--compression", "dwaa") == ""
    assert changed() == {""}


@pytest.mark.parametrize("name", ["depth", "motionvectors", "World_Position"])
def test_an_only_part_with_just_the_name_of_data_is_no_beauty(name):
    write_exr("in.exr", unstack(NOISY, ""), more=[text_attribute("name", name)])
    assert "known as a beauty" in one_line_error("denoise", "in.exr", "-o", "out.exr", "--device", "cpu")


@pytest.mark.parametrize(
    ("prefix", "attribute"),
    [("things00.", ("cryptomatte/0/name", "things")), ("", ("colorInteropID", "data"))],
)
def test_data_alone_is_no_beauty(prefix, attribute):
    write_exr("in.exr", unstack(NOISY, prefix), more=[text_attribute(*attribute)])
    assert "known as a beauty" in one_line_error("denoise", "in.exr", "-o", "out.exr", "--device", "cpu")


def test_a_lightmap_that_its_baker_marks_as_data_is_denoised():
    write_exr("in.exr", unstack(NOISY, ""), more=[text_attribute("colorInteropID", "data")])
    assert changed("--content", "lightmap") == {""}
