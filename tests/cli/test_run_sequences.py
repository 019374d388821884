"""`midframe run` on sequences, with state, and where a run must not pass in silence."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx_models import identity, matting_by_hand, overflowing, recurrent_matting, selection
from PIL import Image
from support import one_line_error, read_pfm, report, run

CODES = np.random.default_rng(1).integers(0, 256, (4, 16, 24, 3), "u1")
FRAMES = (CODES / np.float32(255)).transpose(0, 3, 1, 2)[:, None]
STATE = ["--state", "r1o=r1i", "--state", "r2o=r2i", "--input", "downsample_ratio=0.5", "--device", "cpu"]
MATTING = ["run", "matting.onnx", "--input", "src=in.####.png", *STATE]


@pytest.fixture
def shot():
    Path("matting.onnx").write_bytes(recurrent_matting())
    for number, codes in enumerate(CODES, 1):
        Image.fromarray(codes).save(f"in.{number:04}.png")


def test_a_sequence_with_state_follows_onnx_runtime(shot):
    frames = report(*MATTING, "--output-dir", "out", "--picture", "pha=pha.%d.pfm", "--cuts", "3")["frames"]
    assert [frame["frame"] for frame in frames] == [1, 2, 3, 4]
    assert sorted(path.name for path in Path("out").iterdir()) == [f"pha.000{n}.npy" for n in (1, 2, 3, 4)]
    for number, wanted in enumerate(matting_by_hand(FRAMES[:2]) + matting_by_hand(FRAMES[2:]), 1):
        assert_allclose(np.load(f"out/pha.{number:04}.npy"), wanted["pha"], atol=1e-5)
        assert_allclose(read_pfm(f"pha.{number}.pfm").squeeze(), wanted["pha"].squeeze(), atol=1e-5)


def test_a_later_call_goes_on_from_a_written_state(shot):
    run(*MATTING, "--frames", "1-2", "--output-dir", "out/##", "--write-state")
    start = ["--input", "r1i=out/02/r1o.npy", "--input", "r2i=out/02/r2o.npy"]
    run(*MATTING, "--frames", "3-4", "--output-dir", "out/##", *start)
    assert_allclose(np.load("out/04/pha.npy"), matting_by_hand(FRAMES)[3]["pha"], atol=1e-5)


def test_a_frame_of_another_size_starts_the_state_afresh(shot):
    Image.fromarray(CODES[2, :8]).save("in.0003.png")
    assert "frame 3 changes the shape of the state" in run(*MATTING, "--output-dir", "out").stderr
    assert_allclose(
        np.load("out/pha.0003.npy"), matting_by_hand([FRAMES[2, ..., :8, :]])[0]["pha"], atol=1e-5
    )


def test_a_bad_frame_stops_only_a_sequence_with_state(shot):
    Path("in.0002.png").write_text("damaged")
    assert "3 of 4 frames were not written" in run(*MATTING, "--output-dir", "a", status=1).stderr
    call = ["run", identity([1, 3, 16, 24]), "--input", "in.####.png", "--device", "cpu"]
    assert "1 of 4 frames were not written" in run(*call, "--output-dir", "b", status=1).stderr
    assert_array_equal(np.load("b/y.0004.npy"), FRAMES[3])


def test_no_frame_replaces_another_or_an_input(shot):
    assert "needs a pattern" in one_line_error(*MATTING, "--picture", "pha=pha.png", status=2)
    Path("in.0011.png").write_bytes(before := Path("in.0001.png").read_bytes())
    assert "--replace-input" in run(*MATTING, "--picture", "pha=in.001#.png", status=1).stderr
    assert Path("in.0011.png").read_bytes() == before
    assert "no input" in one_line_error(*MATTING, "--state", "pha=r3i", "--output-dir", "out", status=2)
    call = ["run", "matting.onnx", "--input", "src=in.0001.png", *STATE, "--output-dir", "out"]
    assert "needs a pattern" in one_line_error(*call, "--frames", "1-2", status=2)


def test_inspect_and_bench_take_state(shot):
    assert (
        "planned as [1, 8, 8, 12]; state" in run("inspect", "matting.onnx", "--size", "24x16", *STATE).stdout
    )
    assert (
        "passed" in run("bench", "--model", "matting.onnx", "--size", "24x16", *STATE, "--runs", "2").stdout
    )


def test_a_length_that_depends_on_the_data_is_written_and_shown():
    Path("model.onnx").write_bytes(selection())
    np.save("x.npy", x := np.arange(24, dtype="f4").reshape(1, 6, 4))
    flags = ["--input", "x=x.npy", "--dimension", "places=4", "--device", "cpu"]
    call = ["run", "model.onnx", *flags, "--output-dir", "out"]
    assert "raise the bound 'places'" in one_line_error(*call, "--input", "score=1,1,1,1,1,0")
    for score, rows in [("0,1,0,0,1,0", [1, 4]), ("0,0,0,0,0,0", [])]:
        run(*call, "--input", f"score={score}")
        assert sorted(path.name for path in Path("out").iterdir()) == ["kept.npy", "places.npy"]
        assert_array_equal(np.load("out/kept.npy"), x[:, rows], strict=True)
    assert "planned as [1, up to 4, 4]" in run("inspect", "model.onnx", *flags).stdout
    kept = report("inspect", "model.onnx", *flags)["plan"]["outputs"][0]
    assert kept["counts"] == [{"axis": 1, "output": "kept.count"}]
    run("bench", "--model", "model.onnx", *flags, "--input", "score=0,1,0,0,1,0", "--runs", "1")


def test_an_overflow_is_an_error_and_writes_nothing():
    Path("model.onnx").write_bytes(overflowing())
    np.save("x.npy", np.full((1, 4, 4, 4), 7, "f4"))
    call = ["run", "model.onnx", "--input", "x.npy", "--output-dir", "out", "--device", "cpu"]
    assert "fp16 overflowed, first in the step 'big'" in one_line_error(*call, "--precision", "fp16")
