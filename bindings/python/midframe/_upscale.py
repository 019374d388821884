import math
import os
from pathlib import Path

from . import _core
from ._arguments import (
    ArraySource,
    ModelSource,
    Result,
    as_output,
    input_image,
    open_model,
    output_image,
)
from ._cuda import number_among
from ._depth import device_depth
from ._device import Device, resolve
from ._halves import Headroom, narrowed
from ._history import WithHistory
from ._warnings import PassingOnWarnings

_MODEL_FILE = "nss_v0_1_1_int8.vgf"


def _fetched_model() -> Path:
    path = Path(os.fsdecode(_core.weights_directory()), _MODEL_FILE)
    if not path.exists():
        raise FileNotFoundError(f"{path} is missing; get it with `midframe models fetch nss`, or pass model=")
    return path


class Upscaler:
    """Arm's Neural Super Sampling: call it on each jittered frame of a sequence, in order.

    Sizes are (width, height). `render_size` is the largest frame, and by default half of `output_size`.
    `model` is the VGF file, and by default the one that `midframe models fetch nss` downloads.
    """

    def __init__(
        self,
        output_size: tuple[int, int],
        *,
        render_size: tuple[int, int] | None = None,
        model: ModelSource | None = None,
        device: Device | str = "auto",
    ) -> None:
        width, height = self.output_size = output_size
        self.render_size = ((width + 1) // 2, (height + 1) // 2) if render_size is None else render_size
        self.device = resolve(device)
        network = open_model(_fetched_model() if model is None else model)
        sizes = self.output_size, self.render_size
        self._headroom = Headroom()
        with PassingOnWarnings():
            self._native = WithHistory(self.device, lambda on: _core.Upscaler(on, network, *sizes))

    def jitter(self, frame: int) -> tuple[float, float]:
        """The standard offset to render a frame with, counted from 0."""
        return _core.upscale_jitter(frame, self.render_size[0], self.output_size[0])

    def __call__(
        self,
        color: ArraySource,
        depth: ArraySource,
        motion: ArraySource,
        *,
        jitter: tuple[float, float],
        near: float,
        far: float,
        fov: float,
        reversed_depth: bool = False,
        motion_scale: tuple[float, float] = (1, 1),
        exposure: float | None = None,
        reset: bool = False,
        out: ArraySource | None = None,
    ) -> Result:
        """Returns linear colour as (height, width, 3). x grows right and y down, in render pixels.

        depth: device depth, from 0 at `near` to 1 at `far` unless reversed. `far` may be infinite.
        motion: times `motion_scale`, a surface's position now minus that in the last frame, without jitter.
        jitter: pixel (x, y) shows the point (x + 0.5, y + 0.5) plus this.
        fov: vertical, in degrees.
        exposure: brings the colour to about 1 for the network. By default it is measured in each frame.
        reset: forget earlier frames, as at a cut.
        out: receives the result. The default is a new array, whose type is chosen as by a `Denoiser`.
        """
        images = input_image("color", color), input_image("depth", depth), input_image("motion", motion)
        shape = (*self.output_size[::-1], 3)
        if out is not None:
            self._headroom.assume_bright()
        result = self._headroom.empty_result(shape, images[0]) if out is None else as_output(out)
        planes, flags = device_depth(near, far, reversed_depth)
        camera = planes, math.radians(fov), flags
        on_cuda = number_among(*images, result)
        with PassingOnWarnings(), self._native.use(on_cuda) as native, output_image(result) as target:
            native.run(*images, target, jitter, motion_scale, exposure or 0, *camera, bool(reset))
        return narrowed(result, images[0].dtype) if out is None else result
