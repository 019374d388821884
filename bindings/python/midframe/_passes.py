from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np

from . import _core
from ._arguments import AnyArray, Array, ArraySource, as_output, input_image, output_image


@dataclass
class LightPass:
    """One term of a beauty.

    denoised: is adjusted in place. Leave it out for a pass that stays as it is, such as emission.
    color: the colour pass that multiplies it, as in Cycles.
    denoised_color: only if the composite will use this in place of `color`.
    """

    noisy: ArraySource
    denoised: ArraySource | None = None
    color: ArraySource | None = None
    denoised_color: ArraySource | None = None


def light_pass_albedo(color: ArraySource) -> Array:
    """The albedo for a pass that `color` multiplies. The beauty's would print its texture into the pass."""
    image = input_image("color", color)
    if not isinstance(image, np.ndarray):
        raise TypeError("color is in CUDA's memory; compute `color > 0` there, as floats")
    return (image > 0).astype(np.float16)


def balance_light_passes(noisy: ArraySource, denoised: ArraySource, passes: Sequence[LightPass]) -> float:
    """Scales the denoised passes in place, so that all passes add up to the `denoised` beauty.

    That holds wherever they added up to the `noisy` one; passes that are no terms of it are left alone.
    Where scaling is not enough, `denoised` becomes their sum. Returns how far it moved, as a mean share of
    each pixel.
    """
    with ExitStack() as stack:

        def adjusted(image: ArraySource) -> AnyArray:
            return stack.enter_context(output_image(as_output(image)))

        terms = [
            (
                input_image("noisy", each.noisy),
                None if each.denoised is None else adjusted(each.denoised),
                None if each.color is None else input_image("color", each.color),
                None if each.denoised_color is None else input_image("denoised_color", each.denoised_color),
            )
            for each in passes
        ]
        return _core.balance(input_image("noisy", noisy), adjusted(denoised), terms)
