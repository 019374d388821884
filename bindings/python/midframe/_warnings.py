"""Hands the library's warnings to the code whose call caused them."""

import contextlib
import sys
import warnings
from types import FrameType

from . import _core


def _caller_level() -> int:
    """The stack level of the first frame outside this package, counted from the function that asks."""
    level = 1
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_globals.get("__name__", "").startswith(("midframe.", "contextlib")):
        level, frame = level + 1, frame.f_back
    return level


def warn(message: str) -> None:
    warnings.warn(message, RuntimeWarning, stacklevel=_caller_level())


class PassingOnWarnings:
    """On leaving, issues those of this thread. None is raised in place of an exception that is on its way."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        for message in _core.take_warnings():
            with contextlib.suppress(RuntimeWarning) if error else contextlib.nullcontext():
                warn(message)
