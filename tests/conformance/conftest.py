import library
import pytest

pytest.register_assert_rewrite("graphs")


@pytest.fixture(autouse=True)
def no_warnings():
    """Messages of Vulkan's validation layer arrive as warnings."""
    yield
    warnings = library.WARNINGS.copy()
    library.WARNINGS.clear()
    assert warnings == []
