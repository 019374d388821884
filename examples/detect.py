"""Finds the objects in a picture with a detector, and draws their boxes."""

import argparse
import json
from pathlib import Path

import midframe
import numpy as np
from PIL import Image, ImageDraw, ImageOps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="as written by ./dev export detectors detr")
    parser.add_argument("picture", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--threshold", type=float, default=0.7, help="the least score; default: %(default)s")
    options = parser.parse_args()

    picture = ImageOps.exif_transpose(Image.open(options.picture)).convert("RGB")
    model = midframe.load(options.model)
    planes = np.asarray(picture.resize((640, 480)), np.float32).transpose(2, 0, 1) / 255
    # The threshold and the suppression are part of the model, so each output has one row for each object.
    found = model.run(image=planes[None], threshold=np.float32(options.threshold))

    names = json.loads(options.model.with_suffix(".json").read_text())
    pen = ImageDraw.Draw(picture)
    for box, score, label in zip(found["boxes"], found["scores"], found["labels"], strict=True):
        corners = (box.clip(0, 1) * (picture.size * 2)).tolist()
        caption = f"{names[str(label)]} {score:.2f}"
        print(caption)
        pen.rectangle(corners, outline="yellow", width=2)
        pen.text(
            (corners[0] + 4, corners[1] + 2),
            caption,
            "yellow",
            font_size=16,
            stroke_width=2,
            stroke_fill="black",
        )
    picture.save(options.output)


if __name__ == "__main__":
    main()
