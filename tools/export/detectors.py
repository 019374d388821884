"""Exports detectors to ONNX with their post-processing, and prints the path of each file."""

import argparse
import contextlib
import json
import os
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx
import torch
import torchvision
import transformers
from from_transformers import let_masks_be_traced
from networks import Module, Tensor, randomise
from torchvision.models import detection

SIDE = 128


class Detr(torch.nn.Module):  # type: ignore[misc]
    """From sRGB in [0, 1] to the boxes above a threshold, best first, with corners in [0, 1]."""

    def __init__(self) -> None:
        super().__init__()
        self.model = transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")

    def forward(self, image: Tensor, threshold: Tensor) -> tuple[Tensor, ...]:
        mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[:, :, None, None]
        result = self.model(pixel_values=(image - mean) / deviation)
        # The last class stands for no object.
        scores, labels = result.logits[0].softmax(-1)[:, :-1].max(-1)
        passes = scores > threshold
        boxes = torchvision.ops.box_convert(result.pred_boxes[0][passes], "cxcywh", "xyxy")
        scores, labels = scores[passes], labels[passes]
        kept = torchvision.ops.batched_nms(boxes, scores, labels, 0.5)
        return boxes[kept], scores[kept], labels[kept]


class Miniature(torch.nn.Module):  # type: ignore[misc]
    """One of torchvision's detectors, whole, on a tiny backbone with random weights."""

    def __init__(self, make: Callable[..., Module], **options: Any) -> None:
        super().__init__()
        stages = torch.nn.Sequential(
            *(self.stage(8 if index else 3, 2 if index else 4) for index in range(4))
        )
        levels = {str(index): str(index) for index in range(4)}
        backbone = detection.backbone_utils.BackboneWithFPN(stages, levels, [8] * 4, 32)
        self.model = make(backbone, num_classes=4, min_size=SIDE, max_size=SIDE, **options)
        randomise(self.model)

    @staticmethod
    def stage(channels: int, stride: int) -> Module:
        return torch.nn.Sequential(torch.nn.Conv2d(channels, 8, 5, stride, 2), torch.nn.ReLU())

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.model([image[0]])[0].values())


def miniature(name: str) -> Module:
    if name == "faster-rcnn":
        limits = {"rpn_pre_nms_top_n_test": 100, "rpn_post_nms_top_n_test": 60, "box_score_thresh": 0.3}
        return Miniature(detection.FasterRCNN, **limits)
    make = detection.RetinaNet if name == "retinanet" else detection.FCOS
    return Miniature(make, topk_candidates=40, score_thresh=0.6)


def write_detector(name: str, path: Path) -> None:
    torch.manual_seed(0)
    if name == "detr":
        let_masks_be_traced()
        model = Detr().eval()
        inputs = {"image": torch.rand(1, 3, 480, 640), "threshold": torch.tensor(0.0)}
        outputs = ["boxes", "scores", "labels"]
    else:
        model = miniature(name).eval()
        inputs = {"image": torch.rand(1, 3, SIDE, SIDE)}
        outputs = list(model.model([inputs["image"][0]])[0])
    unfinished = path.with_suffix(".part")
    with torch.no_grad(), contextlib.redirect_stdout(sys.stderr):
        torch.onnx.export(
            model,
            tuple(inputs.values()),
            str(unfinished),
            input_names=list(inputs),
            output_names=outputs,
            opset_version=17,
            dynamo=False,
        )
    if name == "detr":
        path.with_suffix(".json").write_text(json.dumps(model.model.config.id2label))
    onnx.checker.check_model(str(unfinished))
    unfinished.replace(path)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev export detectors", description=__doc__)
    names = ["detr", "faster-rcnn", "fcos", "retinanet"]
    parser.add_argument("names", nargs="*", choices=names, metavar="NAME", help=f"default: {' '.join(names)}")
    parser.add_argument("--output-dir", type=Path, default=os.environ.get("MIDFRAME_EXPORTS", "."))
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # Tracing warns of every shape that it fixes.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    folder = options.output_dir / "detectors"
    folder.mkdir(parents=True, exist_ok=True)
    for name in options.names or names:
        path = folder / f"{name}.onnx"
        if not path.exists():
            write_detector(name, path)
        print(path, flush=True)


if __name__ == "__main__":
    main()
