import shutil

import pytest
from oidn import DROP_IN, ORIGINAL, Library


@pytest.fixture(scope="session")
def alone(tmp_path_factory):
    """The drop-in by itself in an empty folder."""
    return shutil.copy(DROP_IN, tmp_path_factory.mktemp("alone"))


@pytest.fixture(scope="session")
def ours(alone):
    return Library(alone)


@pytest.fixture(scope="session")
def original():
    return Library(ORIGINAL)


@pytest.fixture(autouse=True)
def without_settings(monkeypatch):
    monkeypatch.setenv("MIDFRAME_WEIGHTS_DIR", "/nonexistent")
    monkeypatch.delenv("MIDFRAME_OIDN_DEVICE", raising=False)
