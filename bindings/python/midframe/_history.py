"""Carries the history of an upscaler, a shot or a model on a GPU over a fork, or to a CUDA device."""

import contextlib
import os
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

from . import _core
from ._device import Device
from ._turn import Turn

Native = TypeVar("Native", _core.Denoiser, _core.Runner, _core.Upscaler)

_everyone: "set[weakref.ref[WithHistory[Any]]]" = set()
# Several threads may fork at once.
_forking = threading.local()


class WithHistory(Generic[Native]):
    """A child cannot use its parent's GPU, so it makes the object again and gives it the parent's history."""

    def __init__(self, device: Device, create: Callable[[_core.Device], Native]) -> None:
        self._device = device
        self._create: Callable[[_core.Device], Native] = create
        self._made_on = device._native()
        self._native: Native = create(self._made_on)
        self._inherited: _core.History | Exception | None = None
        self._turn = Turn()
        if device._is_gpu:
            _everyone.add(weakref.ref(self, _everyone.discard))

    @contextlib.contextmanager
    def use(self, cuda_number: int | None = None) -> Iterator[Native]:
        """For arrays on a CUDA device it moves there, and stays, since that takes host arrays too."""
        with self._turn():
            if (wanted := self._device._for_arrays(cuda_number)) is not self._device:
                self._device, self._inherited = wanted, self._inherited or self._native.save_history()
            device = self._device._native()
            if device is not self._made_on:
                if not isinstance(self._inherited, _core.History):
                    raise RuntimeError("the history could not be read before the fork") from self._inherited
                native = self._create(device)
                native.restore_history(self._inherited)
                self._made_on, self._native, self._inherited = device, native, None
            yield self._native

    def _history(self) -> _core.History | Exception:
        with self._turn():
            try:
                return self._inherited or self._native.save_history()
            except (RuntimeError, MemoryError) as error:
                return error


def _save() -> None:
    alive = (reference() for reference in _everyone.copy())
    _forking.histories = [(each, each._history()) for each in alive if each is not None]


def _forget() -> None:
    _forking.histories = []


def _inherit() -> None:
    for each, history in getattr(_forking, "histories", []):
        each._inherited = history
    _forget()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_save, after_in_parent=_forget, after_in_child=_inherit)
