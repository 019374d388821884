"""Every command that writes, on a failing disk or in a dying process: the old file, or all of the new."""

import os
import signal
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from onnx_models import identity
from support import (
    HELPERS,
    TOOL,
    WEIGHTS,
    noisy_ramp,
    one_line_error,
    read_pfm,
    run,
    unstack,
    write_exr,
    write_pfm,
)

NOISY = noisy_ramp()[1]
CPU = ["--device", "cpu"]
FAST = [*CPU, "--quality", "fast"]
GRAPH = ["model.onnx", "--input", "in.npy", *CPU]
BENCH = ["bench", "--model", *GRAPH, "--runs", "1", "--warm-up", "0"]
WRITERS = {
    "denoise": (["denoise", "in.pfm", "-o", "out/y.exr", *FAST], "y.exr"),
    "in place": (["denoise", "out/y.pfm", "-o", "out/y.pfm", "--replace-input", *FAST], "y.pfm"),
    "oidn-denoise": (
        ["oidn-denoise", "--hdr", "out/y.pfm", "-o", "out/y.pfm", "-d", "cpu", "-q", "f"],
        "y.pfm",
    ),
    "run": (["run", *GRAPH, "--output-dir", "out"], "y.npy"),
    "picture": (["run", *GRAPH, "--picture", "out/y.png"], "y.png"),
    "bench": ([*BENCH, "--output-dir", "out"], "y.npy"),
    "import": (["models", "import", WEIGHTS / "rt_hdr_small.tza", "--directory", "out"], "rt_hdr_small.tza"),
}
FILE_SYSTEMS = ["local", "network"]


@pytest.fixture(autouse=True)
def inputs(in_empty_folder):
    write_pfm("in.pfm", NOISY)
    np.save("in.npy", NOISY)
    identity(NOISY.shape)
    Path("out").mkdir()


@pytest.fixture(params=WRITERS)
def writer(request, inputs):
    """A call, and its output, which already holds a picture."""
    call, name = WRITERS[request.param]
    write_pfm(Path("out", name), NOISY)
    return call, Path("out", name)


def on_disk(*faults):
    if "MIDFRAME_TEST_SANITIZED" in os.environ:
        pytest.skip("AddressSanitizer must be the first library")
    return os.environ | {"LD_PRELOAD": str(HELPERS / "libfaulty_disk.so"), "DISK_FAULT": " ".join(faults)}


def heed_signals():
    """A background job, or one under nohup, would pass on SIG_IGN."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


@pytest.mark.parametrize("system", FILE_SYSTEMS)
def test_a_full_disk_keeps_the_old_file(writer, system):
    call, output = writer
    for fault in ("full", "late"):
        error = one_line_error(*call, env=on_disk(system, fault))
        assert f"{output}: cannot write: No space left" in error
        assert np.array_equal(read_pfm(output), NOISY)
    run(*call, env=on_disk(system))
    assert os.listdir("out") == [output.name]
    assert output.read_bytes() != Path("in.pfm").read_bytes()


@pytest.mark.parametrize("system", FILE_SYSTEMS)
def test_an_interruption_in_mid_write_keeps_the_old_file(writer, system):
    call, output = writer
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        faults = on_disk(system, f"signal={number:d}")
        assert one_line_error(*call, env=faults, preexec_fn=heed_signals).endswith("cancelled")
        assert np.array_equal(read_pfm(output), NOISY)


@pytest.mark.parametrize("system", FILE_SYSTEMS)
def test_a_kill_in_mid_write_keeps_the_old_file(writer, system):
    call, output = writer
    run(*call, env=on_disk(system, f"signal={signal.SIGKILL:d}"), status=-signal.SIGKILL)
    assert np.array_equal(read_pfm(output), NOISY)
    others = [path for path in Path("out").iterdir() if path != output]
    assert [path.match(".midframe-*.tmp") for path in others] == [True] * (system == "network")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_replaced_file_keeps_its_owner_group_and_permissions(writer):
    call, output = writer
    os.chown(output, 4001, 4002)
    output.chmod(0o640)
    run(*call)
    assert output.read_bytes() != Path("in.pfm").read_bytes()
    status = output.stat()
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (4001, 4002, 0o640)


def test_a_replaced_file_keeps_its_access_control_list():
    # Linux's layout of user::rw-, user:4001:rw-, group::---, mask::rw-, other::---.
    entries = [(0x01, 6, -1), (0x02, 6, 4001), (0x04, 0, -1), (0x10, 6, -1), (0x20, 0, -1)]
    access_list = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    Path("out/y.exr").touch()
    try:
        os.setxattr("out/y.exr", "system.posix_acl_access", access_list)
    except OSError as error:
        pytest.skip(f"this file system has no access control lists: {error}")
    run(*WRITERS["denoise"][0])
    assert os.getxattr("out/y.exr", "system.posix_acl_access") == access_list


@pytest.mark.parametrize("name", ["denoise", "oidn-denoise", "run", "picture", "bench", "import"])
def test_missing_folders_are_made_and_dangling_links_written_through(name):
    call, file = WRITERS[name]
    call = ["in.pfm" if before == "--hdr" else word for before, word in zip(["", *call], call, strict=False)]
    os.rmdir("out")
    run(*call)
    wanted = Path("out", file).read_bytes()
    Path("out", file).unlink()
    Path("out", file).symlink_to("../store/new/real")
    run(*call)
    assert Path("out", file).is_symlink()
    assert Path("store/new/real").read_bytes() == wanted
    os.rename("out", "before")
    os.symlink("scratch/out", "out")
    run(*call)
    assert [path.read_bytes() for path in Path("scratch/out").iterdir()] == [wanted]


def test_a_job_that_fails_makes_no_folder():
    assert "absent.pfm" in one_line_error("denoise", "absent.pfm", "-o", "new/y.exr", *FAST)


def test_a_detour_through_a_missing_folder_replaces_no_input():
    assert "also an input" in one_line_error("denoise", "in.pfm", "-o", "new/../in.pfm", *FAST)
    assert np.array_equal(read_pfm("in.pfm"), NOISY)


def test_two_pictures_do_not_go_to_one_file_under_two_names():
    os.symlink("y.png", "link.png")
    assert "two pictures" in one_line_error(
        "run", *GRAPH, "--picture", "y.png", "--picture", "link.png", status=2
    )


def test_a_second_try_removes_what_a_kill_left_of_that_output_on_a_network_disk():
    for output in ("out/x.exr", "out/y.exr", "out/y.exr"):
        faults = on_disk("network", f"signal={signal.SIGKILL:d}")
        run("denoise", "in.pfm", "-o", output, *FAST, env=faults, status=-signal.SIGKILL)
    assert len(os.listdir("out")) == 3
    run("denoise", "in.pfm", "-o", "out/y.exr", *FAST, env=on_disk("network"))
    assert len(list(Path("out").glob(".*"))) == 1
    run("denoise", "in.pfm", "-o", "out/x.exr", *FAST, env=on_disk("network"))
    assert sorted(os.listdir("out")) == ["x.exr", "y.exr"]


def test_a_writer_that_another_overtakes_still_succeeds():
    call = ["denoise", "in.pfm", "-o", "out/y.pfm", *FAST]
    with subprocess.Popen([TOOL, *call], env=on_disk("network", f"signal={signal.SIGSTOP:d}")) as slow:
        try:
            os.waitid(os.P_PID, slow.pid, os.WSTOPPED)
            run(*call, env=on_disk("network"))
            assert os.listdir("out") == ["y.pfm"]
            Path("out/y.pfm").write_text("overtaken")
            while os.waitid(os.P_PID, slow.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None:
                slow.send_signal(signal.SIGCONT)
                os.waitid(os.P_PID, slow.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        finally:
            slow.kill()
    assert slow.returncode == 0
    assert read_pfm("out/y.pfm").shape == NOISY.shape


def test_a_kill_before_the_write_leaves_nothing_on_a_network_disk():
    run(*WRITERS["denoise"][0], env=on_disk("network", "early"), status=-signal.SIGKILL)
    assert os.listdir("out") == []


@pytest.mark.parametrize("system", FILE_SYSTEMS)
def test_processes_on_one_output_leave_the_whole_file_of_one(system):
    def denoise(number, output):
        run("denoise", f"{number}.exr", "-o", output, *FAST, env=on_disk(system))
        return Path(output).read_bytes()

    for number in range(3):
        write_exr(f"{number}.exr", unstack(noisy_ramp(40 + 30 * number)[1], ""))
    alone = [denoise(number, "alone.exr") for number in range(3)]
    with ThreadPoolExecutor(6) as pool:
        assert all(seen in alone for seen in pool.map(denoise, [0, 1, 2] * 2, ["out/y.exr"] * 6))
    assert os.listdir("out") == ["y.exr"]


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (["denoise", "in.pfm", "--albedo", "other.pfm", "-o", "out/y.pfm", *CPU], "y.pfm"),
        (["run", "model.onnx", "--input", "other.pfm", "--picture", "out/y.pfm", *CPU], "y.pfm"),
        (["run", "model.onnx", "--input", "other.pfm", "--output-dir", "out", *CPU], "y.npy"),
        (
            ["bench", "--model", "model.onnx", "--input", "other.pfm", *BENCH[5:], "--output-dir", "out"],
            "y.npy",
        ),
    ],
)
def test_no_output_replaces_an_input_under_another_name(call, name):
    write_pfm(Path("out", name), NOISY)
    for link in (os.symlink, os.link):
        link(Path("out", name), "other.pfm")
        assert f"out/{name}: the output is also an input" in one_line_error(*call)
        assert np.array_equal(read_pfm("other.pfm"), NOISY)
        os.remove("other.pfm")
