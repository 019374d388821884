"""The farm recipes under the real schedulers, with the wheel's command. The cluster stays on loopback."""

import contextlib
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support import EXAMPLE, ROOT, denoise

RECIPES = ROOT / "examples/farm"
COUNT = 48


@pytest.fixture
def wanted():
    for folder in ("in put", "out"):
        os.mkdir(folder)
    for frame in range(1, COUNT + 1):
        Path(f"in put/shot.{frame:04}.exr").write_bytes(EXAMPLE.read_bytes())
    denoise(EXAMPLE, "wanted.exr")
    return Path("wanted.exr").read_bytes()


def finished_frames(wanted):
    """Also checks that each is whole."""
    files = sorted(Path("out").glob("shot.*"))
    assert all(file.read_bytes() == wanted for file in files)
    return [int(file.name.split(".")[1]) for file in files]


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_the_job_template_runs(user, wanted):
    values = {"InputFolder": Path("in put").resolve(), "OutputFolder": Path("out").resolve()}
    values |= {"Pattern": "shot.####.exr", "Frames": "1-5,10-14:2", "ChunkSize": 3, "Device": "cpu"}
    command = [
        "openjd",
        "run",
        RECIPES / "denoise.yaml",
        *(f"-p{name}={value}" for name, value in values.items()),
    ]
    user.run(*command)
    assert finished_frames(wanted) == [1, 2, 3, 4, 5, 10, 12, 14]
    Path("out/shot.0012.exr").unlink()
    Path("in put/shot.0012.exr").write_bytes(b"damaged")
    assert b"shot.0012.exr: is not an EXR" in user.run(*command, status=1)


def test_a_dask_cluster_finishes_when_one_of_two_workers_is_killed(user, wanted):
    with contextlib.ExitStack() as cluster:

        def kill(process):
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

        def start(*command):
            process = subprocess.Popen(["python", *command], env=user.environment, start_new_session=True)
            cluster.callback(kill, process)
            return process

        def is_denoising(worker):
            return any(file.read_text() for file in Path(f"/proc/{worker.pid}/task").glob("*/children"))

        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        start("-m", "dask", "scheduler", "--port", "0", "--scheduler-file", "cluster.json", *local)
        wait_for(lambda: Path("cluster.json").exists() and Path("cluster.json").read_text().endswith("}"))
        address = json.loads(Path("cluster.json").read_text())["address"]
        workers = [
            start("-m", "dask", "worker", address, "--nthreads", "1", "--no-nanny", *local) for _ in range(2)
        ]
        user.run(
            "python", "-c", f"import distributed; distributed.Client({address!r}).wait_for_workers(2, 300)"
        )
        files = ["in put/shot.####.exr", "-o", "out/shot.####.exr", "--device", "cpu", "--threads", "1"]
        job = start(RECIPES / "denoise_with_dask.py", address, "1", str(COUNT), *files)
        wait_for(lambda: len(os.listdir("out")) >= COUNT // 2 and is_denoising(workers[0]))
        kill(workers[0])
        assert len(finished_frames(wanted)) < COUNT
        assert job.wait(300) == 0
    assert finished_frames(wanted) == list(range(1, COUNT + 1))
