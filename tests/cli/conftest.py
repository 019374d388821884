import pytest

pytest.register_assert_rewrite("onnx_models", "support")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MIDFRAME_WEIGHTS_DIR", raising=False)
