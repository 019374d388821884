import functools
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Literal, Unpack

import numpy as np

from . import _core
from ._arguments import AnyArray, ArraySource, Result, as_array, input_image, number_of, output_image
from ._cuda import number_among
from ._denoise import Denoiser, DenoiserOptions, checked_inputs
from ._depth import DISTANCE, device_depth
from ._halves import Headroom, narrowed
from ._history import WithHistory
from ._warnings import PassingOnWarnings

Temporal = Literal["causal", "window"]
View = Literal["result", "motion", "disocclusion", "blend", "mismatch"]


@dataclass
class Frame:
    """One frame of a shot. x grows right and y down, in pixels.

    depth: distance from the camera, unless `denoise_sequence` is given the planes of device depth.
    motion: times `motion_scale`, a surface's position now minus that in the last frame.
    next_motion: likewise, its position in the next frame minus that now. By default it is derived.
    jitter: by how much the whole picture is shifted, as for an `Upscaler`.
    reset: the frame begins a new shot.
    is_context: the frame only serves its neighbours, and gives no result.
    """

    color: ArraySource
    albedo: ArraySource | None = None
    normal: ArraySource | None = None
    _: KW_ONLY
    depth: ArraySource
    motion: ArraySource
    next_motion: ArraySource | None = None
    jitter: tuple[float, float] = (0, 0)
    input_scale: float | None = None
    reset: bool = False
    is_context: bool = False


class _Shot:
    """Frames of one size and kind, and the results that they are waiting for."""

    def __init__(self, native: WithHistory[_core.Denoiser], headroom: Headroom) -> None:
        self._native = native
        self.headroom = headroom
        self.waiting: deque[tuple[AnyArray, np.dtype[np.floating]]] = deque()  # Each with its colour's type.

    def run(
        self, images: list[AnyArray], spare: AnyArray, scale: float, frame: "_core.TemporalFrame | None"
    ) -> Iterator[Result]:
        oldest = self.waiting[0][0] if self.waiting else spare
        on_cuda = number_among(*images, *(frame[0] if frame else ()), oldest)
        with PassingOnWarnings(), self._native.use(on_cuda) as native, output_image(oldest) as target:
            _, has_output = native.run(images, target, scale, False, None, frame)
        if has_output and self.waiting:
            yield narrowed(*self.waiting.popleft())

    def drain(self) -> Iterator[Result]:
        for _ in range(len(self.waiting)):
            yield from self.run([], self.waiting[0][0], 0, None)


def denoise_sequence(
    frames: Iterable[Frame],
    temporal: Temporal = "window",
    *,
    motion_scale: tuple[float, float] = (1, 1),
    near: float | None = None,
    far: float | None = None,
    reversed_depth: bool = False,
    view: View = "result",
    **options: Unpack[DenoiserOptions],
) -> Iterator[Result]:
    """Denoises the frames of a shot without flicker, and yields them in order.

    temporal: "causal" uses earlier frames, and yields each before it takes the next. "window" is better and
        takes twice as long; it reads three frames ahead.
    near, far, reversed_depth: for device depth, as for an `Upscaler`.
    view: a debug view in place of the result.

    A frame's arrays may be reused once the next is asked for. Another size, or other guides, begin a new
    shot. `Denoiser` explains the other options.
    """
    mode = 1 + number_of("temporal", temporal, Temporal)
    is_window = temporal == "window"
    is_distance = near is None and far is None and not reversed_depth
    camera = DISTANCE if is_distance else device_depth(near, far, reversed_depth)
    shown = number_of("view", view, View)
    denoiser = Denoiser(**options)

    def results() -> Iterator[Result]:
        shot, kind = None, None
        for frame in frames:
            color = as_array("color", frame.color)
            images = checked_inputs(color, frame.albedo, frame.normal, frame.input_scale)
            passes = [input_image("depth", frame.depth), input_image("motion", frame.motion)]
            if is_window and frame.next_motion is not None:
                passes.append(input_image("next_motion", frame.next_motion))
            if shot is None or kind != (images[0].shape, len(images)):
                yield from shot.drain() if shot else ()
                shot, kind = None, (images[0].shape, len(images))  # Frees the old shot first.
                height, width, _ = images[0].shape
                create = functools.partial(
                    denoiser._create, width=width, height=height, guides=len(images) - 1, temporal=mode
                )
                with PassingOnWarnings():
                    device = denoiser.device._for_arrays(number_among(*images, *passes))
                    shot = _Shot(WithHistory(device, create), Headroom(denoiser._is_bounded))
            result = shot.headroom.empty_result(color.shape, images[0])
            if not frame.is_context:
                shot.waiting.append((result, images[0].dtype))
            roles = bool(frame.reset), shown, is_window and bool(frame.is_context)
            numbers = (passes, frame.jitter, motion_scale, *camera, *roles)
            yield from shot.run(images, result, frame.input_scale or 0, numbers)
        yield from shot.drain() if shot else ()

    return results()
