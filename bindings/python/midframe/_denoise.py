import functools
from collections.abc import Callable
from typing import Literal, TypedDict, Unpack

from . import _core
from ._arguments import (
    AnyArray,
    ArraySource,
    ModelSource,
    Precision,
    Result,
    as_array,
    as_output,
    input_image,
    number_of,
    open_model,
    output_image,
)
from ._cuda import number_among
from ._device import Device, resolve
from ._halves import Headroom, narrowed
from ._turn import Turn
from ._warnings import PassingOnWarnings

Content = Literal["hdr", "ldr", "srgb", "albedo", "albedo-srgb", "normal", "lightmap", "lightmap-directional"]
Quality = Literal["high", "balanced", "fast"]
Alpha = Literal["keep", "denoise"]
NormalEncoding = Literal["signed", "unorm", "octahedral", "octahedral-unorm"]
Progress = Callable[[float], object]


class DenoiserOptions(TypedDict, total=False):
    """The keywords of `Denoiser`."""

    content: Content
    quality: Quality
    clean_aux: bool
    prefilter: bool
    alpha: Alpha
    repair: bool
    normal_encoding: NormalEncoding
    weights: ModelSource | None
    max_memory_bytes: int | None
    precision: Precision
    device: Device | str


def checked_inputs(
    color: AnyArray, albedo: ArraySource | None, normal: ArraySource | None, input_scale: float | None
) -> list[AnyArray]:
    if normal is not None and albedo is None:
        raise ValueError("a normal guide needs an albedo guide too")
    if input_scale is not None and not input_scale > 0:
        raise ValueError(f"input_scale is {input_scale}, but must be positive")
    given = {"color": color, "albedo": albedo, "normal": normal}
    return [input_image(name, image) for name, image in given.items() if image is not None]


class Denoiser:
    """Denoises frame after frame. It prepares on the first call, and when the size or the guides change.

    content: what the main image holds. Only the first three kinds take guides.
    clean_aux: the guides are free of noise.
    prefilter: denoise the guides first; the best result, and slower.
    repair: mend NaN, infinite and absurd pixels, with a RuntimeWarning, and keep negative components.
    normal_encoding: how the normal guide is stored. An octahedral one has two channels.
    weights: a TZA file or its bytes, in place of the standard weights.
    max_memory_bytes: a bound on working memory, met by tiling.
    """

    def __init__(
        self,
        *,
        content: Content = "hdr",
        quality: Quality = "high",
        clean_aux: bool = False,
        prefilter: bool = False,
        alpha: Alpha = "keep",
        repair: bool = True,
        normal_encoding: NormalEncoding = "signed",
        weights: ModelSource | None = None,
        max_memory_bytes: int | None = None,
        precision: Precision = "auto",
        device: Device | str = "auto",
    ) -> None:
        self.device = resolve(device)
        self.last_input_scale: float | None = None
        """The latest frame's exposure, or None if it had no light. Pass it as `input_scale` to hold it,
        until a frame is over 1,000 times too bright for it."""
        self._measured_scale: float | None = None
        self._is_bounded = content not in ("hdr", "lightmap")
        self._create = functools.partial(
            _core.Denoiser,
            content=number_of("content", content, Content),
            guide_noise=2 if prefilter else 1 if clean_aux else 0,
            quality=number_of("quality", quality, Quality),
            precision=number_of("precision", precision, Precision),
            denoises_alpha=bool(number_of("alpha", alpha, Alpha)),
            repairs=bool(repair),
            normal_encoding=number_of("normal_encoding", normal_encoding, NormalEncoding),
            max_memory_bytes=0 if max_memory_bytes is None else max(int(max_memory_bytes), 1),
            model=None if weights is None else open_model(weights),
        )
        self._prepared: dict[object, _core.Denoiser] = {}
        self._turn = Turn()

    def __call__(
        self,
        color: ArraySource,
        albedo: ArraySource | None = None,
        normal: ArraySource | None = None,
        *,
        out: ArraySource | None = None,
        input_scale: float | None = None,
        progress: Progress | None = None,
    ) -> Result:
        """Images are (height, width) or (height, width, 1 to 4), with the top row first.

        The result has the shape of `color`, in float16 if that is and the result fits, and otherwise in
        float32. `out` receives it instead, and may be `color` itself. `input_scale` replaces the automatic
        exposure. `progress` hears fractions from 0 to 1, and cancels the job by raising.

        Where `color` is in CUDA's memory, so is the result: a `CudaArray`, in float32 for HDR content.
        """
        main = as_array("color", color)
        images = checked_inputs(main, albedo, normal, input_scale)
        headroom = Headroom(self._is_bounded)
        result = headroom.empty_result(main.shape, images[0]) if out is None else as_output(out)
        height, width, _ = images[0].shape
        with PassingOnWarnings(), self._turn(), output_image(result) as target:
            device = self.device._for_arrays(number_among(*images, target))
            job = (device._native(), width, height, len(images) - 1)
            if job not in self._prepared:
                self._prepared.clear()
                self._prepared[job] = self._create(*job, temporal=0)
            is_held = input_scale is None or input_scale == self._measured_scale
            scale, _ = self._prepared[job].run(images, target, input_scale or 0, is_held, progress, None)
            self.last_input_scale = scale or None
            self._measured_scale = self.last_input_scale if is_held else None
        return narrowed(result, images[0].dtype) if out is None else result


def denoise(
    color: ArraySource,
    albedo: ArraySource | None = None,
    normal: ArraySource | None = None,
    *,
    out: ArraySource | None = None,
    input_scale: float | None = None,
    progress: Progress | None = None,
    **options: Unpack[DenoiserOptions],
) -> Result:
    """Denoises one image. For several, keep a `Denoiser`, which explains the arguments."""
    return Denoiser(**options)(color, albedo, normal, out=out, input_scale=input_scale, progress=progress)
