"""The networks of transformers that can be exported: their sources, sizes, inputs and outputs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
import transformers

Module = Any
Tensor = Any


@dataclass(frozen=True)
class Network:
    repository: str
    model_class: str
    full_size: dict[str, Any]  # where the published configuration differs from the class's defaults
    miniature: dict[str, Any]
    inputs: Callable[[Module], dict[str, Tensor]]
    outputs: list[str]
    # By default the model is called with the inputs, and the outputs are fields of its result.
    forward: Callable[..., Any] | None = None
    free_axes: dict[int, str] = field(default_factory=dict)  # of pixel_values


def picture(side: int) -> dict[str, Tensor]:
    return {"pixel_values": torch.randn(1, 3, side, side)}


def clicks(side: int) -> dict[str, Tensor]:
    return {"input_points": torch.rand(1, 1, 2, 2) * side, "input_labels": torch.tensor([[[1, 0]]])}


def sam_decoder_inputs(model: Module) -> dict[str, Tensor]:
    prompt = model.config.prompt_encoder_config
    side = prompt.image_size // prompt.patch_size
    return {"image_embeddings": torch.randn(1, prompt.hidden_size, side, side)} | clicks(prompt.image_size)


SAM2_LEVELS = ["fine_features", "coarse_features", "image_embeddings"]


def sam2_decoder_inputs(model: Module) -> dict[str, Tensor]:
    prompt = model.config.prompt_encoder_config
    levels = zip(SAM2_LEVELS, (8, 4, 1), model.backbone_feature_sizes, strict=True)
    features = {name: torch.randn(1, prompt.hidden_size // share, *size) for name, share, size in levels}
    return features | clicks(prompt.image_size)


def sam2_decoder(model: Module, **inputs: Tensor) -> tuple[Tensor, ...]:
    levels = [inputs.pop(name) for name in SAM2_LEVELS]
    result = model(image_embeddings=levels, **inputs)
    return result.pred_masks, result.iou_scores, result.object_score_logits


def owl_inputs(model: Module) -> dict[str, Tensor]:
    tokens = torch.randint(1, 50, (2, model.config.text_config.max_position_embeddings))
    tokens[:, -3:] = 0
    queries = {"input_ids": tokens, "attention_mask": (tokens > 0).long()}
    return picture(model.config.vision_config.image_size) | queries


DINO_SMALL = {"hidden_size": 384, "num_attention_heads": 6, "image_size": 518}
DINO_MINIATURE = {"hidden_size": 48, "num_attention_heads": 3, "num_hidden_layers": 4, "image_size": 98}
TINY_TRANSFORMER = {"hidden_size": 48, "num_attention_heads": 3, "num_hidden_layers": 2}
PROMPT_MINIATURE = {
    "prompt_encoder_config": {"hidden_size": 64, "image_size": 128},
    "mask_decoder_config": {
        "hidden_size": 64,
        "mlp_dim": 96,
        "num_attention_heads": 2,
        "iou_head_hidden_dim": 40,
    },
}
# The windows do not divide the grid, so that they are padded as at full size.
SAM_MINIATURE = PROMPT_MINIATURE | {
    "vision_config": TINY_TRANSFORMER
    | {
        "output_channels": 64,
        "num_pos_feats": 32,
        "image_size": 128,
        "window_size": 3,
        "global_attn_indexes": [1],
    }
}
SAM2_MINIATURE = PROMPT_MINIATURE | {
    "vision_config": {
        "backbone_config": {
            "hidden_size": 16,
            "image_size": [128, 128],
            "blocks_per_stage": [1, 2, 3, 2],
            "embed_dim_per_stage": [16, 32, 64, 128],
            "window_size_per_stage": [8, 4, 6, 3],
            "global_attention_blocks": [5],
        },
        "backbone_channel_list": [128, 64, 32, 16],
        "backbone_feature_sizes": [[32, 32], [16, 16], [8, 8]],
        "fpn_hidden_size": 64,
    }
}
SAM: dict[str, Any] = {
    "repository": "facebook/sam-vit-base",
    "model_class": "SamModel",
    "full_size": {},
    "miniature": SAM_MINIATURE,
}
SAM2: dict[str, Any] = {
    "repository": "facebook/sam2.1-hiera-tiny",
    "model_class": "Sam2Model",
    "full_size": {},
    "miniature": SAM2_MINIATURE,
}

NETWORKS = {
    "dinov2-small": Network(
        "facebook/dinov2-small",
        "Dinov2Model",
        DINO_SMALL,
        DINO_MINIATURE,
        lambda model: picture(model.config.image_size),
        ["last_hidden_state", "pooler_output"],
        free_axes={2: "height", 3: "width"},
    ),
    "resnet-50": Network(
        "microsoft/resnet-50",
        "ResNetForImageClassification",
        {"num_labels": 1000},
        {"num_labels": 10, "embedding_size": 12, "hidden_sizes": [24, 48, 80, 96], "depths": [2, 1, 2, 1]},
        lambda model: picture(224),
        ["logits"],
    ),
    "depth-anything-v2": Network(
        "depth-anything/Depth-Anything-V2-Small-hf",
        "DepthAnythingForDepthEstimation",
        {},
        {
            "backbone_config": DINO_MINIATURE
            | {"model_type": "dinov2", "out_indices": [1, 2, 3, 4], "reshape_hidden_states": False},
            "reassemble_hidden_size": 48,
            "neck_hidden_sizes": [8, 16, 24, 48],
            "fusion_hidden_size": 16,
            "head_hidden_size": 8,
        },
        lambda model: picture(model.config.backbone_config.image_size),
        ["predicted_depth"],
    ),
    "sam-encoder": Network(
        **SAM,
        inputs=lambda model: picture(model.config.prompt_encoder_config.image_size),
        outputs=["image_embeddings"],
        forward=lambda model, pixel_values: (model.get_image_embeddings(pixel_values),),
    ),
    "sam-decoder": Network(**SAM, inputs=sam_decoder_inputs, outputs=["pred_masks", "iou_scores"]),
    "sam2-encoder": Network(
        **SAM2,
        inputs=lambda model: picture(model.config.prompt_encoder_config.image_size),
        outputs=SAM2_LEVELS,
        forward=lambda model, pixel_values: tuple(model.get_image_embeddings(pixel_values)),
    ),
    "sam2-decoder": Network(
        **SAM2,
        inputs=sam2_decoder_inputs,
        outputs=["pred_masks", "iou_scores", "object_score_logits"],
        forward=sam2_decoder,
    ),
    "owlv2": Network(
        "google/owlv2-base-patch16",
        "Owlv2ForObjectDetection",
        {"vision_config": {"image_size": 960}},
        {
            "text_config": TINY_TRANSFORMER
            | {"intermediate_size": 80, "vocab_size": 100, "bos_token_id": 98, "eos_token_id": 99},
            "vision_config": TINY_TRANSFORMER | {"intermediate_size": 80, "image_size": 96},
            "projection_dim": 48,
        },
        owl_inputs,
        ["logits", "pred_boxes", "objectness_logits"],
    ),
}


def randomise(model: Module) -> None:
    """A new model has zero biases, unit gains and zero position tables, behind which a fault could hide."""
    for name, tensor in model.state_dict().items():
        if not tensor.is_floating_point():
            continue
        if name.endswith("running_var") or (tensor.dim() == 1 and name.endswith(("weight", "lambda1"))):
            tensor.uniform_(0.6, 1.4)
        elif tensor.dim() > 1 and name.endswith("weight"):
            tensor.normal_(0, tensor[0].numel() ** -0.5)
        else:
            tensor.normal_(0, 0.2)
    if hasattr(model, "head") and hasattr(model.head, "conv3"):
        # A depth ends in a ReLU, which must not make the whole map zero.
        model.head.conv3.weight.data.abs_()


def load_model(network: Network, weights: str, attention: str) -> Module:
    """Raises OSError where real weights cannot be had."""
    model_class = getattr(transformers, network.model_class)
    choice = {"attn_implementation": attention} if model_class._supports_sdpa else {}
    torch.manual_seed(0)
    if weights == "real":
        return model_class.from_pretrained(network.repository, **choice).eval()
    sizes = network.miniature if weights == "miniature" else network.full_size
    model = model_class(model_class.config_class(**sizes, **choice))
    randomise(model)
    return model.eval()
