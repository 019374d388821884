import midframe
import numpy as np
import onnxruntime
import orbit
import pytest
import support
from numpy.testing import assert_allclose, assert_array_equal
from onnx_models import parsed, selection

SCALED = parsed(
    "(float[n, 3] x, float scale) => (float[n, 3] y, bool[n, 3] over)"
    "{ y = Mul(x, scale) over = Greater(y, scale) }"
)


def test_a_trained_model_agrees_with_onnx_runtime():
    (path,) = support.shared_file("onnx/selfie_segmentation").glob("*.onnx")
    model = midframe.load(path, device="cpu")
    picture = np.random.default_rng(1).uniform(0, 1, (1, 3, 144, 256)).astype("f4").transpose(0, 2, 3, 1)
    (wanted,) = onnxruntime.InferenceSession(path).run(None, {model.inputs[0].name: picture.copy()})
    assert_allclose(model.run(picture)[model.outputs[0].name], wanted, atol=1e-4)


def test_inputs_go_by_order_or_by_name_and_shapes_may_change():
    model = midframe.load(SCALED, device="cpu")
    assert [(info.name, info.dtype, info.shape) for info in model.inputs] == [
        ("x", "f4", ("n", 3)),
        ("scale", "f4", ()),
    ]
    for rows in (2, 5):
        x = np.arange(3.0 * rows).reshape(3, rows).T
        for outputs in (model.run(x, 2.0), model.run(x, scale=2.0), model.run({"scale": 2.0, "x": x})):
            assert_array_equal(outputs["y"], 2 * x.astype("f4"), strict=True)
            assert_array_equal(outputs["over"], x > 1, strict=True)


@pytest.mark.parametrize("device", support.DEVICES)
def test_a_length_that_depends_on_the_data_is_as_in_onnx_runtime(device):
    model = midframe.load(selection(), device=device, dimensions={"places": 4})
    session = onnxruntime.InferenceSession(selection())
    x = np.arange(24, dtype="f4").reshape(1, 6, 4)
    with pytest.raises(ValueError, match="raise the bound 'places', which is 4"):
        model.run(x, np.ones(6))
    for score in np.float32([[0, 1, 0, 0, 1, 0], [0] * 6, [1, 1, 0, 0, 1, 1]]):
        outputs = model.run(x, score)
        assert list(outputs) == ["kept", "places"]
        for got, wanted in zip(outputs.values(), session.run(None, {"x": x, "score": score}), strict=True):
            assert_array_equal(got, wanted, strict=True)
    with pytest.raises(ValueError, match="no input has a dimension named 'place'"):
        midframe.load(selection(), device=device, dimensions={"place": 4}).run(x, score)


def test_names_need_not_be_utf8():
    content = parsed("(float[2] x__) => (float[2] y__) { y__ = Neg(x__) }").replace(b"__", b"\xff\xfe")
    model = midframe.load(bytearray(content), device="cpu")
    assert_array_equal(model.run({model.inputs[0].name: [1.0, 2.0]})[r"y\xff\xfe"], [-1, -2])


@pytest.mark.parametrize(
    ("kind", "fitting", "excess"),
    [
        ("float16", [65504, -np.inf], [70000.0, np.inf]),
        ("float", [0.5, np.nan], [0, -1e39]),
        ("int8", [-128, 127], [0, 128]),
        ("uint8", [0, 255], [0, -1]),
    ],
)
def test_values_that_do_not_fit_an_input_are_refused(kind, fitting, excess):
    model = midframe.load(parsed(f"({kind}[2] x) => ({kind}[2] y) {{ y = Identity(x) }}"), device="cpu")
    assert_array_equal(model.run(np.array(fitting))["y"], fitting)
    with pytest.raises(ValueError, match="'x' has values that do not fit"):
        model.run(np.array(excess))


def test_an_input_that_decides_a_shape_may_change():
    model = midframe.load(
        parsed("(int32[6] x, int64[2] to) => (int32[a, b] y) { y = Reshape(x, to) }"), device="cpu"
    )
    for shape in ([2, 3], [3, 2]):
        assert_array_equal(model.run(np.arange(6), shape)["y"], np.arange(6).reshape(shape))
    with pytest.raises(ValueError, match="do not fit in int32"):
        model.run(np.arange(6) << 40, [2, 3])


@pytest.mark.parametrize(
    ("source", "inputs", "error", "cause"),
    [
        (SCALED, [np.ones((2, 3))], TypeError, "exactly the inputs"),
        (SCALED, [np.ones((2, 3)), 1.0, 1.0], TypeError, "exactly the inputs"),
        (SCALED, [np.ones((2, 3), "u1"), 1.0], TypeError, "uint8"),
        (SCALED, [np.ones((2, 4)), 1.0], ValueError, "'x'"),
        (SCALED[:-9], [], ValueError, "."),
        ("absent.onnx", [], FileNotFoundError, "absent"),
        (parsed("(float[2, 2] x) => (float y) { y = Det(x) }"), [np.eye(2)], NotImplementedError, "Det"),
    ],
    ids=range(7),
)
def test_errors(source, inputs, error, cause):
    with pytest.raises(error, match=cause):
        midframe.load(source, device="cpu").run(*inputs)


@pytest.mark.parametrize("is_reversed", [False, True])
def test_the_upscaler_reaches_the_quality_of_its_reference(is_reversed):
    near, far, results = orbit.NEAR, orbit.FAR, {}
    upscaler = midframe.Upscaler((640, 360), model=orbit.model(), device="cpu")
    for frame in range(1, 21):
        channels = orbit.channels_of(frame)
        depth = (far / (far - near) * (1 - near / channels["ViewLayer.Depth.Z"])).clip(0, 1)
        results[frame] = upscaler(
            support.stack(channels, "ViewLayer.Combined."),
            1 - depth if is_reversed else depth,
            support.stack(channels, "ViewLayer.Vector.", "XY"),
            jitter=upscaler.jitter(frame - 1),
            near=near,
            far=far,
            fov=40,
            reversed_depth=is_reversed,
            motion_scale=(-1, 1),
        )
    assert orbit.score(results.get) == pytest.approx(28.23, abs=0.1)
