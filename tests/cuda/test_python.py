"""The Python package on arrays in CUDA's memory."""

import midframe
import numpy as np
import onnx.parser
import pytest
from cuda_driver import STAND_IN, download, driver, upload
from numpy.testing import assert_array_equal
from oidn import noise

FAST = {"content": "ldr", "quality": "fast", "repair": False}


class Foreign:
    """Another library's array, of which only DLPack is known. `view` picks a part of `whole`."""

    def __init__(self, whole, view=lambda array: array):
        self.whole, self.address, self.streams = whole, upload(whole), []
        part = view(whole)
        start = self.address + part.ctypes.data - whole.ctypes.data
        self._exporter = midframe.CudaArray(part.shape, part.strides, part.dtype, 0, start, None)

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, *, stream=None):
        self.streams.append(stream)
        return self._exporter.__dlpack__()

    def read(self):
        return download(self.address, self.whole)


def bytes_over_bus():
    return driver().stand_in_bytes_over_bus() if STAND_IN else 0


@pytest.fixture(scope="module")
def denoiser():
    return midframe.Denoiser(device="cuda", **FAST)


def test_an_image_stays_on_the_gpu(denoiser):
    color = Foreign(noise())
    before = bytes_over_bus()
    result = midframe.denoise(color, **FAST)
    assert bytes_over_bus() == before
    assert color.streams == [1], "the producer is told to order the default stream after its work"
    assert (result.__dlpack_device__(), result.shape, result.dtype) == ((2, 0), (21, 37, 3), "f4")
    assert_array_equal(download(result.__cuda_array_interface__["data"][0], noise()), denoiser(noise()))
    with pytest.raises(TypeError, match="numpy"):
        np.asarray(result)


@pytest.mark.parametrize(
    ("whole", "view"),
    [
        (noise(channels=7), lambda array: array[2:, ::-1, 1:4]),
        (noise(21, 3, 37).astype("f2"), lambda array: array.transpose(1, 2, 0)),
        (noise(), lambda array: array[..., 1]),
    ],
    ids=["a part", "planes", "grey"],
)
def test_any_strides_are_read_and_written(denoiser, whole, view):
    image, wanted = Foreign(whole, view), whole.copy()
    denoiser(view(wanted), out=view(wanted))
    assert_array_equal(denoiser(image).numpy(), view(wanted))
    denoiser(image, out=image)
    assert_array_equal(image.read(), wanted)


def test_halves_give_floats_where_the_result_may_not_fit(denoiser):
    color = Foreign(noise().astype("f2"))
    assert denoiser(color).dtype == "f2"
    assert midframe.denoise(color, **{**FAST, "content": "hdr"}).dtype == "f4"


def test_host_and_cuda_arrays_mix(denoiser):
    out = np.empty_like(noise())
    assert denoiser(Foreign(noise()), out=out) is out
    assert_array_equal(out, denoiser(noise()))


def test_a_model_gives_cuda_arrays():
    text = "(float[2, N] x, int64[1] shape) => (float[M] y) { r = Relu(x)\n y = Reshape(r, shape) }"
    model = onnx.parser.parse_model('<ir_version: 10, opset_import: ["" : 21]> main ' + text)
    values = np.arange(-4, 6, dtype="f4").reshape(5, 2)
    outputs = midframe.load(model.SerializeToString()).run(
        Foreign(values, np.transpose), Foreign(np.array([10]))
    )
    assert_array_equal(outputs["y"].numpy(), values.T.clip(0).ravel())


def test_a_model_takes_its_state_along_to_the_gpu():
    text = "(float[2] x, float[2] before) => (float[2] total) { total = Add(x, before) }"
    content = onnx.parser.parse_model('<ir_version: 10, opset_import: ["" : 21]> main ' + text)
    model = midframe.load(content.SerializeToString(), state={"total": "before"})
    x = np.float32([1, 2])
    model.run(x)
    for count in (2, 3):
        assert_array_equal(model.run(Foreign(x))["total"].numpy(), count * x)


def test_a_cuda_array_has_its_true_shape():
    text = "(float[2, 3] x) => (int64[2, n] y) { y = NonZero(x) }"
    content = onnx.parser.parse_model('<ir_version: 10, opset_import: ["" : 21]> main ' + text)
    model = midframe.load(content.SerializeToString())
    for x in (np.float32([[0, 1, 0], [1, 0, 1]]), np.zeros((2, 3), "f4")):
        assert_array_equal(model.run(Foreign(x))["y"].numpy(), np.array(x.nonzero()), strict=True)


def test_an_overflow_in_a_large_cuda_array_is_found():
    text = """(float[70000, 1] x) => (float[70000, 1] y) <float[1, 1] up = {1024}, float[1, 1] down = {0.125}>
        { big = MatMul(x, up)  y = MatMul(big, down) }"""
    content = onnx.parser.parse_model('<ir_version: 10, opset_import: ["" : 21]> main ' + text)
    model = midframe.load(content.SerializeToString(), precision="fp16")
    x = np.ones((70000, 1), "f4")
    assert_array_equal(model.run(Foreign(x))["y"].numpy(), 128 * x)
    x[-1] = 64
    with pytest.raises(OverflowError, match="'big'"):
        model.run(Foreign(x))


def test_a_shot_takes_its_history_along_to_the_gpu():
    passes = {"depth": np.ones((21, 37), "f4"), "motion": np.zeros((21, 37, 2), "f4")}
    colors = [noise() + noise(seed=seed) / 20 for seed in (2, 3)]
    frames = [midframe.Frame(colors[0], **passes), midframe.Frame(Foreign(colors[1]), **passes)]
    *_, got = midframe.denoise_sequence(frames, "causal", **FAST)
    frames[1].color = colors[1]
    *_, wanted = midframe.denoise_sequence(frames, "causal", device="cpu", **FAST)
    (alone,) = midframe.denoise_sequence(frames[1:], "causal", device="cpu", **FAST)
    assert np.abs(got.numpy() - wanted).mean() < np.abs(alone - wanted).mean() / 4


def test_what_cannot_be_done_says_why(denoiser):
    with pytest.raises(TypeError, match="on cuda:0, but the device is cpu"):
        midframe.denoise(Foreign(noise()), device="cpu")
    with pytest.raises(TypeError, match="convert it to float32"):
        denoiser(Foreign(noise().astype("f8")))
    with pytest.raises(TypeError, match="host memory"):
        midframe.balance_light_passes(Foreign(noise()), noise(), [])
    with pytest.raises(NotImplementedError, match="no device cuda:99"):
        midframe.Device("cuda:99")


@pytest.mark.skipif(bool(STAND_IN), reason="PyTorch needs a real GPU")
def test_pytorch_tensors_never_reach_the_host(denoiser):
    torch = pytest.importorskip("torch")
    planes = torch.from_numpy(noise()).permute(2, 0, 1).contiguous().cuda()
    denoiser(planes.permute(1, 2, 0))
    activities = [torch.profiler.ProfilerActivity.CUDA]
    with torch.profiler.profile(activities=activities) as profile, torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)  # The image is not there yet when the call is made.
        result = torch.from_dlpack(denoiser(planes.clone().permute(1, 2, 0)))
    names = " ".join(event.name for event in profile.events())
    assert "copy_elements" in names
    assert "DtoH" not in names
    assert "HtoD" not in names
    assert_array_equal(result.cpu().numpy(), denoiser(noise()))

    zeros = np.zeros((21, 37, 2), "f4")
    on_host = [midframe.Frame(noise(seed=seed), depth=zeros + 1, motion=zeros) for seed in range(5)]
    on_gpu = [
        midframe.Frame(torch.from_numpy(each.color).cuda(), depth=zeros + 1, motion=zeros) for each in on_host
    ]
    shots = (midframe.denoise_sequence(frames, device="cuda", **FAST) for frames in (on_host, on_gpu))
    for wanted, got in zip(*shots, strict=True):
        assert_array_equal(torch.from_dlpack(got).cpu().numpy(), wanted)
