"""Exports vision networks from transformers to ONNX, and prints the path of each file."""

import argparse
import contextlib
import functools
import logging
import os
import re
import sys
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import onnx
import torch
import transformers
import transformers.masking_utils
from networks import NETWORKS, Module, Network, Tensor, load_model


@dataclass(frozen=True)
class Recipe:
    name: str
    weights: str = "real"
    exporter: str = "torchscript"
    attention: str = "sdpa"
    opset: int = 18
    size: str = ""

    @property
    def file_name(self) -> str:
        """The network's name, then whatever is not the default."""
        plain = Recipe(self.name)
        words = [self.name, self.weights, self.exporter, self.attention]
        words = [word for word in words if word not in (plain.weights, plain.exporter, plain.attention)]
        words += [f"opset{self.opset}"] * (self.opset != plain.opset) + [self.size] * bool(self.size)
        return "-".join(words) + ".onnx"


def test_recipes() -> list[Recipe]:
    """Each network with real weights, and in miniature through both exporters and both kinds of attention."""
    recipes = [Recipe(name) for name in NETWORKS]
    recipes += [Recipe(name, "miniature", "dynamo") for name in NETWORKS]
    recipes += [Recipe(name, "miniature", attention="eager", opset=17) for name in NETWORKS]
    recipes += [
        Recipe("dinov2-small", exporter="dynamo", attention="eager", size="518"),
        # From opset 23 on, attention is one operator.
        Recipe("dinov2-small", "miniature", "dynamo", opset=23),
        Recipe("sam-encoder", "miniature", "dynamo", opset=23),
    ]
    return recipes


class Flattened(torch.nn.Module):  # type: ignore[misc]
    """A model as the exporters want it: tensors in by position, and a tuple of tensors out."""

    def __init__(self, model: Module, network: Network, input_names: list[str]) -> None:
        super().__init__()
        self.model, self.network, self.input_names = model, network, input_names

    def forward(self, *tensors: Tensor) -> Any:
        inputs = dict(zip(self.input_names, tensors, strict=True))
        if self.network.forward:
            return self.network.forward(self.model, **inputs)
        result = self.model(**inputs)
        return tuple(getattr(result, name) for name in self.network.outputs)


@functools.cache
def let_masks_be_traced() -> None:
    """A traced length is a tensor, which transformers mistakes for a list of positions."""
    masks = transformers.masking_utils
    original = masks._preprocess_mask_arguments

    def with_plain_lengths(*arguments: Any, **named: Any) -> tuple[Any, ...]:
        return tuple(
            int(x) if torch.is_tensor(x) and x.dim() == 0 else x for x in original(*arguments, **named)
        )

    masks._preprocess_mask_arguments = with_plain_lengths


def write_onnx(recipe: Recipe, model: Module, path: Path) -> None:
    network = NETWORKS[recipe.name]
    inputs = network.inputs(model)
    if recipe.size and "pixel_values" in inputs:
        width, _, height = recipe.size.partition("x")
        inputs["pixel_values"] = torch.randn(1, 3, int(height or width), int(width))
    if "attention_mask" in inputs and recipe.exporter == "torchscript":
        let_masks_be_traced()
    # Only tracing keeps the interpolation of the position table that other sizes need.
    is_free = network.free_axes and recipe.exporter == "torchscript" and not recipe.size
    # Where onnxscript 0.5 folds batch norms, two convolutions of one input get the same bias.
    has_batch_norm = any(isinstance(module, torch.nn.BatchNorm2d) for module in model.modules())
    unfinished = path.with_suffix(".part")
    with torch.no_grad(), contextlib.redirect_stdout(sys.stderr):
        torch.onnx.export(
            Flattened(model, network, list(inputs)).eval(),
            tuple(inputs.values()),
            str(unfinished),
            input_names=list(inputs),
            output_names=network.outputs,
            opset_version=recipe.opset,
            dynamo=recipe.exporter == "dynamo",
            dynamic_axes={"pixel_values": network.free_axes} if is_free else None,
            optimize=not has_batch_norm,
            external_data=False,
            verbose=False,
        )
    onnx.checker.check_model(str(unfinished))
    unfinished.replace(path)


def export(recipe: Recipe, folder: Path, may_shrink: bool) -> Path:
    path = folder / recipe.file_name
    if path.exists():
        return path
    network = NETWORKS[recipe.name]
    try:
        model = load_model(network, recipe.weights, recipe.attention)
    except OSError as error:
        complaint = f"{network.repository} did not download: {str(error).strip().splitlines()[0]}"
        if not may_shrink:
            sys.exit(f"{complaint}\nFor random weights, give --weights seeded or --weights miniature.")
        print(f"{complaint}\nUsing a miniature with RANDOM weights instead.", file=sys.stderr)
        return export(replace(recipe, weights="miniature", size=""), folder, False)
    write_onnx(recipe, model, path)
    return path


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev export", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NETWORKS))
    parser.add_argument("--for-tests", action="store_true", help="all that ./dev test --full compares")
    parser.add_argument(
        "--weights",
        choices=["real", "seeded", "miniature"],
        default=Recipe.weights,
        help="seeded is full size; it and miniature are random and need no network. Default: %(default)s",
    )
    parser.add_argument("--exporter", choices=["torchscript", "dynamo"], default=Recipe.exporter)
    parser.add_argument("--attention", choices=["sdpa", "eager"], default=Recipe.attention)
    parser.add_argument("--opset", type=int, default=Recipe.opset)
    parser.add_argument(
        "--size", default="", metavar="N|WxH", help="of the picture, for a network that takes any"
    )
    parser.add_argument("--threads", type=int, help="default: all")
    parser.add_argument(
        "--output-dir",
        type=Path,
        default=os.environ.get("MIDFRAME_EXPORTS", "."),
        help="a file that is there already is kept. Default: %(default)s",
    )
    options = parser.parse_args()
    if not (options.names or options.for_tests) or set(options.names) - set(NETWORKS):
        parser.error(f"name some of {', '.join(NETWORKS)}")
    if not re.fullmatch(r"(\d+(x\d+)?)?", options.size):
        parser.error("--size is a number, or two such as 686x392")
    return options


def main() -> None:
    options = parse_options()
    warnings.simplefilter("ignore")  # Tracing warns of every shape that it fixes.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if options.threads:
        torch.set_num_threads(options.threads)
    options.output_dir.mkdir(parents=True, exist_ok=True)
    choices = (options.weights, options.exporter, options.attention, options.opset, options.size)
    for name in options.names:
        print(export(Recipe(name, *choices), options.output_dir, may_shrink=False), flush=True)
    for recipe in test_recipes() if options.for_tests else []:
        print(export(recipe, options.output_dir, may_shrink=True), flush=True)


if __name__ == "__main__":
    main()
