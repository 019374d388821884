"""`midframe models`, and the build step that does the same. Downloads go to a server on loopback."""

import hashlib
import http.server
import os
import shutil
import subprocess
import threading
from pathlib import Path

import pytest
from support import HELPERS, ROOT, WEIGHTS, one_line_error, report, run, shared_file

NAME = "rt_hdr_small.tza"
CONTENT = (WEIGHTS / NAME).read_bytes()


class Mirror(http.server.BaseHTTPRequestHandler):
    """The first piece of the path chooses how it behaves."""

    def do_GET(self):
        _, manner, name = self.path.split("/")
        self.server.requested.append(name)
        whole = (self.server.folder / name).read_bytes()
        body = {"cut": whole[:1000], "short": whole[:1000], "long": whole * 2, "wrong": whole[::-1]}.get(
            manner, whole
        )
        self.send_response({"absent": 404, "moved": 302}.get(manner, 200))
        self.send_header("Location", "/good/" + name)
        self.send_header("Content-Length", len(whole if manner == "cut" else body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.requested = []
        server.folder = WEIGHTS
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def named(entries, key, value):
    return [entry["name"] for entry in entries["weights"] if entry[key] == value]


def test_the_build_left_every_file_where_the_library_looks():
    listing = report("models", "list")
    assert Path(listing["directory"]).samefile(WEIGHTS)
    assert len(named(listing, "state", "present")) == 23
    for line in (ROOT / "data/oidn-weights.txt").read_text().splitlines():
        digest, _, name = line.split()
        assert hashlib.sha256((WEIGHTS / name).read_bytes()).hexdigest() == digest


def test_a_damaged_file_is_listed_so_and_mended_by_import():
    Path("store").mkdir()
    Path("store", NAME).write_bytes(CONTENT[::-1])
    listing = report("models", "list", "--directory", "store")
    assert (named(listing, "state", "damaged"), named(listing, "state", "present")) == ([NAME], [])
    Path("any name.bin").write_bytes(CONTENT)
    assert named(report("models", "import", "any name.bin", "--directory", "store"), "added", True) == [NAME]
    assert Path("store", NAME).read_bytes() == CONTENT


def test_import_finds_weights_inside_the_core_library():
    signature = CONTENT[:4]
    other = (WEIGHTS / "rt_ldr_small.tza").read_bytes()
    Path("libOpenImageDenoise.so.2").write_bytes(b"\x7fELF")
    Path("libOpenImageDenoise_core.so.2.5").write_bytes(
        signature + CONTENT + CONTENT[:99] + other + signature
    )
    result = report("models", "import", "libOpenImageDenoise.so.2", "--directory", "store")
    assert named(result, "state", "present") == [NAME, "rt_ldr_small.tza"]


def test_a_bad_file_in_a_folder_is_reported_and_the_rest_imported():
    Path("clone/deeper").mkdir(parents=True)
    Path("clone/deeper", NAME).write_bytes(CONTENT)
    Path("clone/my_own.tza").write_bytes(CONTENT[::-1])
    Path("clone/rt_alb.tza").write_text("version https://git-lfs.github.com/spec/v1\n")
    Path("clone/rt_hdr.tza").write_bytes(CONTENT[:-1])
    pointer, damaged = run("models", "import", "clone", "--directory", "store", status=1).stderr.splitlines()
    assert "rt_alb.tza: is a Git LFS pointer" in pointer
    assert "rt_hdr.tza: does not have the SHA-256" in damaged
    assert os.listdir("store") == [NAME]


def test_a_source_with_no_weights_is_an_error():
    Path("empty").mkdir()
    assert "empty: holds none" in one_line_error("models", "import", "empty", "--directory", "store")
    assert "absent: cannot read" in one_line_error("models", "import", "absent", "--directory", "store")


def test_fetch_follows_redirects_and_downloads_only_what_is_missing(mirror):
    run("models", "fetch", "rt_hdr_small", "--directory", "store", "--base-url", mirror.url + "/moved")
    assert Path("store", NAME).read_bytes() == CONTENT
    mirror.requested.clear()
    result = report("models", "fetch", "--directory", "store", "--base-url", mirror.url + "/good/")
    assert len(named(result, "state", "present")) == 23
    assert len(mirror.requested) == 22


@pytest.mark.parametrize(
    ("manner", "cause"),
    [
        ("absent", "404"),
        ("cut", "bytes"),
        ("short", "has 1000 bytes"),
        ("long", "more than"),
        ("wrong", "SHA-256"),
    ],
)
def test_a_failed_download_leaves_nothing_behind(mirror, manner, cause):
    error = one_line_error(
        "models", "fetch", NAME, "--directory", "store", "--base-url", f"{mirror.url}/{manner}"
    )
    assert error.startswith(f"midframe: {mirror.url}/{manner}/{NAME}: ")
    assert cause in error


def gather_as_the_build_does(directory, url, user_source="", library=""):
    values = {"DIRECTORY": Path(directory).resolve(), "USER_SOURCE": user_source, "OIDN_LIBRARY": library}
    values |= {"LIST": ROOT / "data/oidn-weights.txt", "CARVER": HELPERS / "midframe_carve_weights"}
    definitions = [f"-D{key}={value}" for key, value in (values | {"BASE_URL": url}).items()]
    command = ["cmake", *definitions, "-P", ROOT / "cmake/GatherWeights.cmake"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("manner", ["absent", "cut", "wrong"])
def test_a_download_that_fails_in_the_build_leaves_nothing_behind(mirror, manner):
    result = gather_as_the_build_does("store", f"{mirror.url}/{manner}")
    assert result.returncode != 0
    assert f"/{manner}/{mirror.requested[0]}" in result.stderr
    assert list(Path().rglob("*")) == [Path("store")]


def test_the_build_tries_each_source_until_nothing_is_missing(mirror):
    def provide(directory, user_source, library):
        gather_as_the_build_does(directory, mirror.url + "/good", user_source, library).check_returncode()
        assert len(os.listdir(directory)) == 23

    provide("first", WEIGHTS, "")
    assert mirror.requested == []
    shutil.move(Path("first", NAME), "library")
    Path("first/rt_hdr.tza").unlink()
    provide("second", "first", "library")
    assert mirror.requested == ["rt_hdr.tza"]


def test_the_upscalers_model_is_fetched_only_by_name_and_checked(mirror):
    source = shared_file("nss/nss_v0_1_1_int8.vgf")
    mirror.folder = source.parent
    assert report("models", "list", "--directory", "store")["upscaler"]["state"] == "missing"
    call = ["models", "fetch", "nss", "--directory", "store", "--base-url"]
    assert "SHA-256" in one_line_error(*call, mirror.url + "/wrong")
    assert "licence" in run(*call, mirror.url + "/good").stdout
    assert os.listdir("store") == [source.name]
    assert Path("store", source.name).read_bytes() == source.read_bytes()
    assert report("models", "import", source.parent, "--directory", "copy")["upscaler"]["added"]
