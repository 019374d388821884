"""Whole networks on real pictures, against ONNX Runtime. `./dev test --full` adds the exported ones."""

import functools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx_models import input_flags, relative_error, run_model
from PIL import Image
from support import (
    DEVICES,
    EXAMPLE,
    IS_FULL,
    ROOT,
    WEIGHTS,
    denoise,
    read_exr,
    read_pfm,
    shared_file,
    stack,
    to_srgb,
    write_pfm,
)

TOLERANCES = {"fp32": 1e-4, "fp16": 2e-2}
NETWORKS = [
    "dinov2-small",
    "resnet-50",
    "depth-anything-v2",
    "sam-encoder",
    "sam-decoder",
    "sam2-encoder",
    "sam2-decoder",
    "owlv2",
]
# The folder also has the benchmark's models.
EXPORTS = [
    model
    for name in NETWORKS * IS_FULL
    for model in sorted(Path(os.environ["MIDFRAME_EXPORTS"]).glob(f"{name}*.onnx"))
]
# Neither square nor the size that the position table was trained for.
FREE_EXTENTS = {"height": 224, "width": 308}


def session_of(model):
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level = 3
    # Where version 1.26 folds the If in a traced SAM 2, its results change from run to run, and may be NaN.
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    settings.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(model, settings, ["CPUExecutionProvider"])


def outputs_of(session, inputs):
    return dict(
        zip([output.name for output in session.get_outputs()], session.run(None, inputs), strict=True)
    )


def terrace():
    channels, _ = read_exr(shared_file("renders/cycles/reference_256spp.exr"))
    return Image.fromarray(np.round(to_srgb(stack(channels, "")) * 255).astype("u1"))


def spheres():
    return Image.open(shared_file("renders/spheres/reference.png")).convert("RGB")


def planes(picture, height, width):
    return (
        np.asarray(picture.resize((width, height)), "f4").reshape(1, height, width, -1).transpose(0, 3, 1, 2)
        / 255
    )


def normalised(pixels):
    return (pixels - np.float32([[[0.485]], [[0.456]], [[0.406]]])) / np.float32(
        [[[0.229]], [[0.224]], [[0.225]]]
    )


def assert_matches(model, inputs, expected, device, precision="fp32"):
    actual = run_model(model, *input_flags(inputs), "--precision", precision, device=device)
    errors = {name: relative_error(actual[name], values) for name, values in expected.items()}
    print(f"relative error of {model} on {device} in {precision}: {max(errors.values()):.1e}")
    assert all(error <= TOLERANCES[precision] for error in errors.values()), errors


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("picture", [terrace, spheres] if IS_FULL else [terrace])
@pytest.mark.parametrize(
    ("name", "prepare"),
    [
        ("espcn_x3", lambda picture: planes(picture.convert("L"), 224, 224)),
        ("style_transfer", lambda picture: planes(picture, 960, 540)),
        ("selfie_segmentation", lambda picture: planes(picture, 144, 256).transpose(0, 2, 3, 1)),
    ],
)
def test_a_float_model(name, prepare, picture, device):
    if name == "style_transfer" and device != "cpu" and not IS_FULL:
        pytest.skip("only in ./dev test --full: its size is fixed, and slow on a software GPU")
    model = shared_file(f"onnx/{name}/model.onnx")
    session = session_of(model)
    inputs = {session.get_inputs()[0].name: prepare(picture())}
    assert_matches(model, inputs, outputs_of(session, inputs), device)


@pytest.mark.parametrize("device", DEVICES)
def test_the_int8_model(device):
    folder = shared_file("onnx/shufflenet_v2_int8")
    given, expected = (
        onnx.numpy_helper.to_array(onnx.load_tensor(folder / f"upstream_{end}_0.pb"))
        for end in ("input", "output")
    )
    model = folder / "model.onnx"
    assert (
        run_model(model, *input_flags({"input": given}), device=device)["output"].argmax()
        == expected.argmax()
    )
    # With AVX2 and no VNNI, ONNX Runtime's sums saturate unless it is told so. The authors' did too.
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level = 3
    settings.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(model, settings, ["CPUExecutionProvider"])
    for picture in (terrace, spheres):
        inputs = {"input": normalised(planes(picture(), 224, 224))}
        assert_matches(model, inputs, outputs_of(session, inputs), device)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("weights", ["rt_ldr_alb_nrm_small"] + ["rt_hdr_calb_cnrm_large"] * IS_FULL)
def test_the_denoisers_unet_as_onnx(weights, device):
    subprocess.run(
        [sys.executable, "-B", ROOT / "tools/export/unet.py", WEIGHTS / f"{weights}.tza", "unet.onnx"],
        check=True,
    )
    channels = {name: samples[40:88, 80:144] for name, samples in read_exr(EXAMPLE)[0].items()}
    colour = to_srgb(stack(channels, "ViewLayer.Combined."))
    albedo = stack(channels, "ViewLayer.Denoising Albedo.").clip(0, 1)
    normal = stack(channels, "ViewLayer.Denoising Normal.", "XYZ").clip(-1, 1)
    inputs = {"input": np.dstack([colour, albedo, normal / 2 + 0.5]).transpose(2, 0, 1)[None].astype("f4")}
    expected = outputs_of(session_of("unet.onnx"), inputs)

    for name, pixels in {"colour": colour, "albedo": albedo, "normal": normal}.items():
        write_pfm(f"{name}.pfm", pixels)
    guides = ["--albedo", "albedo.pfm", "--normal", "normal.pfm"]
    denoise("colour.pfm", "out.pfm", *guides, "--content", "srgb", "--weights", weights)
    exported = expected["output"][0].transpose(1, 2, 0).clip(0, 1)
    assert relative_error(exported, read_pfm("out.pfm")) < 1e-4, "the export is not the denoiser's network"
    denoise("colour.pfm", "out.pfm", *guides, "--content", "srgb", "--weights", "unet.onnx")
    assert relative_error(read_pfm("out.pfm"), exported) < 1e-4
    for precision in TOLERANCES:
        assert_matches("unet.onnx", inputs, expected, device, precision)


@functools.lru_cache(2)
def exported_case(model):
    """A mask decoder gets what its encoder makes of the picture, and one click of each kind."""
    session = session_of(model)
    shapes = {
        each.name: [FREE_EXTENTS.get(extent, extent) for extent in each.shape]
        for each in session.get_inputs()
    }
    if "pixel_values" in shapes:
        inputs = {"pixel_values": normalised(planes(terrace(), *shapes["pixel_values"][2:]))}
    else:
        encoder_inputs, features = exported_case(model.with_name(model.name.replace("decoder", "encoder")))
        side = encoder_inputs["pixel_values"].shape[3]
        inputs = features | {
            "input_points": np.float32([[[[0.5, 0.55], [0.1, 0.9]]]]) * side,
            "input_labels": np.int64([[[1, 0]]]),
        }
    if "input_ids" in shapes:
        tokens = np.zeros(shapes["input_ids"], "i8")
        tokens[0, :5], tokens[1, :3] = [98, 7, 31, 12, 99], [98, 55, 99]
        inputs |= {"input_ids": tokens, "attention_mask": (tokens > 0).astype("i8")}
    return inputs, outputs_of(session, inputs)


@pytest.mark.skipif(not IS_FULL, reason="only in ./dev test --full")
def test_every_network_was_exported():
    assert [name for name in NETWORKS if not any(model.name.startswith(name) for model in EXPORTS)] == []


@pytest.mark.parametrize("precision", TOLERANCES)
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("model", EXPORTS, ids=[model.stem for model in EXPORTS])
def test_an_exported_network(model, device, precision):
    inputs, expected = exported_case(model)
    assert all(values.size == 1 or values.std() > 0 for values in expected.values()), (
        "a flat output proves little"
    )
    try:
        assert_matches(model, inputs, expected, device, precision)
    except AssertionError as refusal:
        # In fp32, SAM 2's encoder has a value of 151 MB.
        if model.stem == "sam2-encoder" and "can bind at most 134217728" in str(refusal):
            pytest.skip("this device binds only 128 MiB")
        raise


@pytest.mark.skipif(not IS_FULL, reason="only in ./dev test --full")
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", ["detr", "faster-rcnn", "fcos", "retinanet"])
def test_a_detector_with_its_post_processing(name, device):
    model = Path(os.environ["MIDFRAME_EXPORTS"]) / f"detectors/{name}.onnx"
    session = session_of(model)
    inputs = {"image": planes(terrace(), *session.get_inputs()[0].shape[2:])}
    if name == "detr":
        inputs["threshold"] = np.array(0.002, "f4")
    expected = outputs_of(session, inputs)
    assert len(expected["labels"]) > 3, "so few boxes prove little"
    assert_matches(model, inputs, expected, device)
