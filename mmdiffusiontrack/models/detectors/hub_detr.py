"""Hugging Face's DETR weights in mmdet's DETR."""

import re
from contextlib import nullcontext
from typing import Any

import torch
from mmdet.models.detectors import DETR
from torch import Tensor

from mmdiffusiontrack.io.checkpoints import hub_weights, load_weights
from mmdiffusiontrack.registry import MODELS
from mmdiffusiontrack.runtime.fast_copies import has_native_bfloat16

# The ids among COCO's 91 that its 80 classes skip. Row 91 is "no object".
UNUSED_IDS = {0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83}
_RENAMES = [
    (r"^model\.backbone\.conv_encoder\.model\.", "backbone."),
    (r"^model\.input_projection\.", "neck.convs.0.conv."),
    (r"^model\.query_position_embeddings\.", "query_embedding."),
    (r"^model\.decoder\.layernorm\.", "decoder.post_norm."),
    (r"^model\.(encoder.*)\.final_layer_norm\.", r"\1.norms.1."),
    (r"^model\.", ""),
    (r"\.self_attn_layer_norm\.", ".norms.0."),
    (r"\.encoder_attn_layer_norm\.", ".norms.1."),
    (r"\.final_layer_norm\.", ".norms.2."),
    (r"\.self_attn\.", ".self_attn.attn."),
    (r"\.encoder_attn\.", ".cross_attn.attn."),
    (r"\.fc1\.", ".ffn.layers.0.0."),
    (r"\.fc2\.", ".ffn.layers.1."),
    (r"^class_labels_classifier\.", "bbox_head.fc_cls."),
    (r"^bbox_predictor\.layers\.0\.", "bbox_head.reg_ffn.layers.0.0."),
    (r"^bbox_predictor\.layers\.1\.", "bbox_head.reg_ffn.layers.1."),
    (r"^bbox_predictor\.layers\.2\.", "bbox_head.fc_reg."),
]


@MODELS.register_module()
class HubDETR(DETR):
    """mmdet's DETR, built with the weights of a Hugging Face `repository`, on COCO's 80 classes."""

    has_own_weights = True

    def __init__(self, repository: str, **options: Any) -> None:
        super().__init__(**options)
        load_weights(self, _converted(hub_weights(repository)), repository)

    def extract_feat(self, batch_inputs: Tensor) -> tuple[Tensor, ...]:
        """The backbone, which is most of the work, runs in bfloat16 where the device has it."""
        device = batch_inputs.device
        with torch.autocast(device.type, torch.bfloat16) if has_native_bfloat16(device) else nullcontext():
            maps = self.backbone(batch_inputs.contiguous(memory_format=torch.channels_last))
        return self.neck([level.float() for level in maps])


def _converted(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    renamed = {}
    for name, value in weights.items():
        for old, new in _RENAMES:
            name = re.sub(old, new, name)
        renamed[name] = value[[row for row in range(92) if row not in UNUSED_IDS]] if "fc_cls" in name else value
    for name in [name for name in renamed if ".q_proj." in name]:
        parts = [renamed.pop(name.replace("q_proj", f"{letter}_proj")) for letter in "qkv"]
        renamed[name.replace("q_proj.", "in_proj_")] = torch.cat(parts)
    return renamed
