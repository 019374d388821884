"""Writes inputs, and the results that others have computed for them, and prints a list of both as JSON."""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from PIL import Image

ROOT = Path(__file__).resolve().parents[3]
sys.path.append(str(ROOT / "build/python"))
sys.path.append(str(ROOT / "tests/conformance"))

import midframe  # noqa: E402
import node_cases  # noqa: E402

DATA = Path(os.environ.get("MIDFRAME_TEST_DATA", ROOT.parent / "shared/data"))
FOLDER = Path(sys.argv[1])


def stored(array):
    name = f"{len(os.listdir(FOLDER))}.bin"
    array.tofile(FOLDER / name)
    return {"url": f"/fixtures/{name}", "type": array.dtype.name, "shape": array.shape}


def case(name, model, inputs, outputs, names=()):
    shutil.copy(model, FOLDER / f"{name}.model")
    return {
        "name": name,
        "model": f"/fixtures/{name}.model",
        "names": names,
        "inputs": [stored(array) for array in inputs],
        "outputs": [stored(array) for array in outputs],
    }


def upscaler_vectors():
    for name, file in [("min8x8", "_format03"), ("noise", ""), ("scene", "")]:
        x, y = (np.load(DATA / f"nss/golden_v0_1_1/net_{name}_{role}.npy") for role in ("input", "outputs"))
        model = DATA / f"nss/nss_v0_1_1_int8{file}.vgf"
        yield case(name, model, [x[None]], y[:, None], [midframe.load(model).inputs[0].name])


def segmentation():
    model = DATA / "onnx/selfie_segmentation/model.onnx"
    picture = Image.open(DATA / "renders/spheres/albedo.png").convert("RGB").resize((256, 144))
    x = np.asarray(picture, "f4")[None] / 255
    outputs = onnxruntime.InferenceSession(model).run(None, {"input_1:0": x})
    yield case("segmentation", model, [x], outputs, ["input_1:0"])


def upscaled_sequence():
    """The CPU's results, which the native tests hold to Arm's vectors."""
    model = DATA / "nss/nss_v0_1_1_int8.vgf"
    colors, depths, motions = (
        np.load(DATA / f"nss/sequence_v0_1_1/seq_{name}.npy")[:4] for name in ("colour", "depth", "motion")
    )
    motions = motions * np.float32([32, 24])
    upscaler = midframe.Upscaler((64, 48), model=model, device="cpu")
    camera = {"near": 0.1, "far": 100, "fov": np.degrees(0.7)}
    frames = [
        upscaler(*images, jitter=upscaler.jitter(i), **camera)
        for i, images in enumerate(zip(colors, depths, motions, strict=True))
    ]
    yield case("sequence", model, [colors, depths, motions], [np.stack(frames)])


def negation():
    header = '<ir_version: 10, opset_import: ["": 18]>'
    source = "negation (float[1, 3, h, w] x) => (float[1, 3, h, w] y) { y = Neg(x) }"
    onnx.save(onnx.parser.parse_model(header + source), FOLDER / "negation.onnx")
    yield {"model": "/fixtures/negation.onnx"}


def rolls():
    """Fifty products, each of which moves the elements one place along, and so is one dispatch."""
    header = '<ir_version: 10, opset_import: ["": 18]>'
    matrix = ", ".join(str(value) for value in np.roll(np.eye(8), 1, axis=1).flat)
    nodes = " ".join(f"x{i + 1} = MatMul(x{i}, m)" for i in range(50))
    source = f"rolls (float[1, 8] x0) => (float[1, 8] x50, float[1, 8] x1) <float[8, 8] m = {{{matrix}}}>"
    onnx.save(onnx.parser.parse_model(f"{header} {source} {{ {nodes} }}"), FOLDER / "rolls.onnx")
    yield {"model": "/fixtures/rolls.onnx"}


def small_models():
    sources = {
        "sum": """(float[2] x, float[n] before) => (float[2] y, float[2] total)
            { total = Add(x, before)  y = Neg(total) }""",
        "places": "(float[2, 3] x) => (int64[2, n] y) { y = NonZero(x) }",
        "growth": """(float[1, 1] x, float[1, 1] before) => (float[1, 1] y, float[1, 1] total)
            <float[1, 1] up = {1024}, float[1, 1] down = {0.0009765625}>
            { total = Add(x, before)  big = MatMul(total, up)
              small = MatMul(big, down)  y = Sqrt(small) }""",
    }
    for name, source in sources.items():
        model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 18]> main {source}')
        onnx.save(model, FOLDER / f"{name}.onnx")
        yield {"model": f"/fixtures/{name}.onnx"}


def blur():
    """A denoiser so small that a software GPU runs a tile of it far sooner than Firefox answers."""
    header = '<ir_version: 10, opset_import: ["": 18]>'
    weights = ", ".join(str(value) for value in np.repeat(np.eye(3) / 9, 9))
    source = f"""blur (float[1, 3, h, w] x) => (float[1, 3, h, w] y) <float[3, 3, 3, 3] k = {{{weights}}}>
        {{ y = Conv<pads = [1, 1, 1, 1]>(x, k) }}"""
    onnx.save(onnx.parser.parse_model(header + source), FOLDER / "blur.onnx")
    yield {"model": "/fixtures/blur.onnx"}


def node_tests():
    """One in so many of those that pass natively and were computed as Midframe computes them."""
    passing = set((ROOT / "tests/conformance/passing_nodes.txt").read_text().split())
    cases = [each for each in node_cases.load() if each.name in passing - node_cases.MISCOMPUTED]
    for each in cases[:: int(sys.argv[3])]:
        (FOLDER / "node.onnx").write_bytes(each.model)
        fixture = case(each.name, FOLDER / "node.onnx", each.inputs.values(), each.outputs, list(each.inputs))
        yield fixture | {"rtol": each.rtol, "atol": each.atol}


print(json.dumps(list(globals()[sys.argv[2]]())))
