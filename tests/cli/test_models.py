"""`midframe models`, and the build step that does the same. Downloads go to a server on loopback."""

import contextlib
import hashlib
import http.server
import os
import shutil
import ssl
import subprocess
import threading
import time
from pathlib import Path

import pytest
from support import HELPERS, ROOT, TOOL, WEIGHTS, one_line_error, report, run, shared_file

NAME = "rt_hdr_small.tza"
CONTENT = (WEIGHTS / NAME).read_bytes()
STATUSES = {"absent": 404, "moved": 302, "down": 503, "busy": 429, "closed": 429}
PAUSES = {"busy": 1, "closed": 86400}
CERTIFICATE_VARIABLES = ["CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR"]


class Mirror(http.server.BaseHTTPRequestHandler):
    """The first piece of the path chooses how it behaves, once the server's `troubles` are used up."""

    def do_GET(self):
        _, manner, name = self.path.split("/")
        self.server.requested.append(name)
        self.server.times.append(time.monotonic())
        if self.server.troubles:
            manner = self.server.troubles.pop(0)
        if manner == "hang up":
            return
        whole = (self.server.folder / name).read_bytes()
        body = {"cut": whole[:1000], "short": whole[:1000], "long": whole * 2, "wrong": whole[::-1]}.get(
            manner, whole
        )
        self.send_response(STATUSES.get(manner, 200))
        if manner in PAUSES:
            self.send_header("Retry-After", PAUSES[manner])
        self.send_header("Location", "/good/" + name)
        self.send_header("Content-Length", len(whole if manner == "cut" else body))
        self.end_headers()
        with contextlib.suppress(ConnectionError):  # A client need not read the body of an error.
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serve(tls=None):
    with http.server.HTTPServer(("127.0.0.1", 0), Mirror) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.requested, server.times, server.troubles = [], [], []
        server.folder = WEIGHTS
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def mirror(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serve() as server:
        yield server


@pytest.fixture
def studio_mirror(monkeypatch):
    """Its certificate is from an authority of its own, which is in authorities/studio.pem."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for variable in CERTIFICATE_VARIABLES:
        monkeypatch.delenv(variable, raising=False)
    os.mkdir("authorities")
    new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc"
    for command in [
        f"{new} -subj /CN=Studio -keyout studio.key -out authorities/studio.pem",
        f"{new} -subj /CN=Mirror -keyout mirror.key -out mirror.pem -CA authorities/studio.pem"
        " -CAkey studio.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
        "rehash authorities",
    ]:
        subprocess.run(["openssl", *command.split()], capture_output=True, check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("mirror.pem", "mirror.key")
    with serve(tls) as server:
        yield server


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
    assert len(mirror.requested) == (5 if manner == "cut" else 1)


def gather_as_the_build_does(
    directory, url, user_source="", library="", listing=ROOT / "data/oidn-weights.txt"
):
    values = {"DIRECTORY": Path(directory).resolve(), "USER_SOURCE": user_source, "OIDN_LIBRARY": library}
    values |= {"LIST": listing, "CARVER": HELPERS / "midframe_carve_weights"}
    definitions = [f"-D{key}={value}" for key, value in (values | {"BASE_URL": url}).items()]
    command = ["cmake", *definitions, "-P", ROOT / "cmake/GatherWeights.cmake"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("manner", ["absent", "wrong"])
def test_a_download_that_fails_in_the_build_leaves_nothing_behind(mirror, manner):
    mirror.troubles = ["cut"]
    result = gather_as_the_build_does("store", f"{mirror.url}/{manner}")
    assert result.returncode != 0
    assert f"/{manner}/{mirror.requested[0]}" in result.stderr
    assert list(Path().rglob("*")) == [Path("store")]
    assert len(mirror.requested) == 2


@pytest.fixture(params=["command", "build"])
def fetch(request):
    """Downloads NAME from an address. Returns what went wrong, if anything."""

    def from_address(url):
        if request.param == "command":
            call = [TOOL, "models", "fetch", NAME, "--directory", "store", "--base-url", url]
            result = subprocess.run(call, capture_output=True, text=True, check=False)
        else:
            Path("list.txt").write_text(f"{hashlib.sha256(CONTENT).hexdigest()} {len(CONTENT)} {NAME}\n")
            result = gather_as_the_build_does("store", url, listing="list.txt")
        if result.returncode != 0:
            assert result.stderr
            assert not list(Path().glob("store/*")) + list(Path().glob("store.*"))
            return result.stderr
        assert Path("store", NAME).read_bytes() == CONTENT
        return None

    return from_address


def test_a_download_outlasts_passing_troubles_and_pauses_as_asked(mirror, fetch):
    mirror.troubles = ["down", "moved", "busy"]
    assert fetch(mirror.url + "/good") is None
    assert len(mirror.requested) == 4
    assert mirror.times[3] - mirror.times[2] >= PAUSES["busy"]


def test_a_download_that_broke_off_starts_afresh(mirror, fetch):
    mirror.troubles = ["hang up", "cut"]
    assert fetch(mirror.url + "/good") is None


def test_a_download_does_not_wait_for_a_day(mirror, fetch):
    assert fetch(mirror.url + "/closed")
    assert len(mirror.requested) == 1


def test_a_download_refuses_an_unknown_authority(studio_mirror, fetch):
    assert "certificate" in fetch(studio_mirror.url + "/good")
    assert studio_mirror.requested == []


@pytest.mark.parametrize("variable", CERTIFICATE_VARIABLES)
def test_a_download_trusts_the_authority_that_a_variable_names(studio_mirror, fetch, monkeypatch, variable):
    folder = Path("authorities").resolve()
    monkeypatch.setenv(
        variable, f"{Path.cwd()}:{folder}" if variable == "SSL_CERT_DIR" else str(folder / "studio.pem")
    )
    assert fetch(studio_mirror.url + "/good") is None


@pytest.mark.parametrize("variable", CERTIFICATE_VARIABLES[:2])
def test_a_mistyped_bundle_is_named(studio_mirror, fetch, monkeypatch, variable):
    monkeypatch.setenv(variable, "authorities/stduio.pem")
    assert "stduio.pem" in fetch(studio_mirror.url + "/good")


def test_the_systems_authorities_come_before_the_toolchains(studio_mirror):
    bundle = "/etc/ssl/certs/ca-certificates.crt"
    if not os.path.exists(bundle):
        pytest.skip("this system keeps its authorities elsewhere")
    call = ["models", "fetch", NAME, "--directory", "store", "--base-url", studio_mirror.url + "/good"]
    assert f"those in {bundle}" in one_line_error(*call)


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
