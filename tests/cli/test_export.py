"""`./dev export` where a download fails. PyTorch and the hub are stand-ins."""

import runpy
import sys
from pathlib import Path
from unittest.mock import MagicMock

import pytest

SCRIPT = Path(__file__).parents[2] / "tools/export/from_transformers.py"


def load_offline(network, weights, attention):
    if weights == "real":
        raise OSError("no connection")


def test_only_the_tests_get_a_miniature_that_was_not_asked_for(monkeypatch):
    for name in ("torch", "transformers", "transformers.masking_utils"):
        monkeypatch.setitem(sys.modules, name, MagicMock())
    monkeypatch.setitem(
        sys.modules, "networks", MagicMock(NETWORKS={"net": MagicMock()}, load_model=load_offline)
    )
    main = runpy.run_path(str(SCRIPT))["main"]
    written = []
    main.__globals__["write_onnx"] = lambda recipe, *_: written.append(recipe.weights)
    main.__globals__["test_recipes"] = lambda: [main.__globals__["Recipe"]("net")]

    def export(*words):
        monkeypatch.setattr(sys, "argv", ["export", "--output-dir", ".", *words])
        main()

    with pytest.raises(SystemExit, match="did not download: no connection"):
        export("net")
    assert not written
    export("net", "--weights", "miniature")
    export("--for-tests")
    assert written == ["miniature", "miniature"]
