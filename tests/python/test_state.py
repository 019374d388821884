"""Outputs that feed the next run, against ONNX Runtime in a loop."""

import subprocess
import sys

import midframe
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx_models import matting_by_hand, parsed, recurrent_matting
from support import DEVICES

STATE = {"r1o": "r1i", "r2o": "r2i"}
FRAMES = np.random.default_rng(1).uniform(0, 1, (4, 1, 3, 16, 24)).astype("f4")
SUM = parsed("(float[n] x, float[n] before) => (float[n] total) { total = Add(x, before) }")


@pytest.mark.parametrize("device", DEVICES)
def test_a_recurrent_network_follows_onnx_runtime_over_a_cut(device):
    model = midframe.load(recurrent_matting(), device=device, state=STATE)
    for shot in (FRAMES[:3], FRAMES[2:]):
        for frame, wanted in zip(shot, matting_by_hand(shot), strict=True):
            outputs = model.run(frame, [0.5])
            assert list(outputs) == ["pha"]
            assert_allclose(outputs["pha"], wanted["pha"], atol=1e-5)
        model.reset()


def test_a_state_can_be_read_and_given():
    model = midframe.load(recurrent_matting(), device="cpu", state=STATE, outputs=["pha", "r2o"])
    start = {
        "r1i": np.full((1, 1, 1, 1), 0.5, "f4"),
        "r2i": np.arange(96, dtype="f4").reshape(1, 4, 4, 6) / 96,
    }
    for i, wanted in enumerate(matting_by_hand(FRAMES, **start)):
        outputs = model.run(FRAMES[i], [0.5], **({} if i else start))
        for name in ("pha", "r2o"):
            assert_allclose(outputs[name], wanted[name], atol=1e-5)
    with pytest.raises(ValueError, match=r"'r2i' must be float32 \[1, 4, 4, 6\]"):
        model.run(FRAMES[0], [0.5], r2i=np.zeros((1, 4, 3, 6), "f4"))


def test_such_a_network_can_also_be_looped_by_hand():
    zero = np.zeros((1, 1, 1, 1), "f4")
    outputs = midframe.load(recurrent_matting(), device="cpu").run(FRAMES[0], zero, zero, [0.5])
    assert_allclose(outputs["r1o"], matting_by_hand(FRAMES[:1])[0]["r1o"], atol=1e-5)


def test_a_new_plan_keeps_the_state_or_says_that_it_cannot():
    pooled = "(float[n] x, float[1] before) => (float[1] total) { s = ReduceSum(x)  total = Add(s, before) }"
    model = midframe.load(parsed(pooled), device="cpu", state={"total": "before"})
    assert [model.run(np.ones(n))["total"][0] for n in (2, 3, 2)] == [2, 5, 7]

    model = midframe.load(SUM, device="cpu", state={"total": "before"})
    model.run([1.0, 2.0])
    with pytest.warns(RuntimeWarning, match="starts afresh"):
        assert_array_equal(model.run([1.0, 2.0, 3.0])["total"], [1, 2, 3])


def test_a_state_is_not_given_by_position():
    model = parsed("(float[1] before) => (float[1] total) { total = Exp(before) }")
    with pytest.raises(TypeError, match="exactly the inputs"):
        midframe.load(model, device="cpu", state={"total": "before"}).run([5.0])


def test_a_delay_line_settles():
    text = """(float[2] x, float[a] i1, float[b] i2) => (float[2] y, float[2] o1, float[c] o2)
        { o1 = Identity(x)  o2 = Identity(i1)  y = Add(x, i2) }"""
    model = midframe.load(parsed(text), device="cpu", state={"o1": "i1", "o2": "i2"})
    assert [model.run([n, -n])["y"][0] for n in (1.0, 10.0, 100.0, 1000.0)] == [1, 10, 101, 1010]


@pytest.mark.parametrize(
    ("nodes", "state", "words"),
    [
        ("o = Neg(i)", {"p": "i"}, "no output 'p'"),
        ("o = Neg(i)", {"o": "j"}, "no input 'j'"),
        ("o = Neg(i)", {"o": "i", "y": "i"}, "tied twice"),
        ("o = Concat<axis = 0>(i, x)", {"o": "i"}, "its shape changes with each run"),
        ("o = Cast<to = 6>(i)", {"o": "i"}, "'o' cannot feed the input 'i': it is int32"),
    ],
)
def test_a_tie_that_cannot_work_is_refused(nodes, state, words):
    kind = "int32" if "Cast" in nodes else "float"
    model = parsed(f"(float[2] x, float[n] i) => (float[2] y, {kind}[m] o) {{ y = Neg(x)  {nodes} }}")
    with pytest.raises(ValueError, match=words):
        midframe.load(model, device="cpu", state=state).run([1.0, 2.0])


def test_a_forked_child_goes_on_from_the_state_on_a_gpu():
    script = f"""if True:
        import os, midframe
        model = midframe.load({SUM!r}, device="vulkan", state={{"total": "before"}})
        model.run([2.0])
        if os.fork() != 0:
            os.wait()
        print(model.run([3.0])["total"][0], flush=True)
    """
    result = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=300, check=True
    )
    assert result.stdout.split() == ["5.0", "5.0"]
