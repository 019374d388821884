"""usage: models.py FOLDER. Writes the shared models there as compare.mjs needs them."""

import os
import shutil
import sys
from pathlib import Path

import onnx
import onnx.version_converter

DATA = Path(os.environ.get("MIDFRAME_TEST_DATA", Path(__file__).resolve().parents[4] / "shared/data"))
# onnxruntime-web has no GPU kernels for some operators of older opsets, and captures only fixed shapes.
OPSET = 17


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(DATA / "nss/nss_v0_1_1_int8.vgf", folder / "upscaler.vgf")
    for name in ("espcn_x3", "selfie_segmentation", "style_transfer"):
        model = onnx.version_converter.convert_version(onnx.load(DATA / "onnx" / name / "model.onnx"), OPSET)
        for port in (*model.graph.input, *model.graph.output, *model.graph.value_info):
            for extent in port.type.tensor_type.shape.dim[:1]:
                extent.dim_value = extent.dim_value or 1
        onnx.save(model, folder / f"{name}.onnx")


if __name__ == "__main__" and DATA.exists():
    main()
