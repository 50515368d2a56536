"""Other projects' files in our layouts."""

import json
import re
from pathlib import Path
from typing import Any

from torch import Tensor

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.files import read_text
from mmdiffusiontrack.io.images import image_size

_CSP_LAYER = re.compile(r"^(backbone\.(?:backbone\.dark[234]\.1|backbone\.dark5\.2|C3_\w+))\.(conv[123]|m)\.")
_CSP_PARTS = {"conv1": "main_conv", "conv2": "short_conv", "conv3": "final_conv", "m": "blocks"}
_PREFIXES = {
    "backbone.backbone.stem": "backbone.stem",
    **{f"backbone.backbone.dark{stage + 1}": f"backbone.stage{stage}" for stage in range(1, 5)},
    "backbone.lateral_conv0": "neck.reduce_layers.0",
    "backbone.reduce_conv1": "neck.reduce_layers.1",
    "backbone.C3_p4": "neck.top_down_blocks.0",
    "backbone.C3_p3": "neck.top_down_blocks.1",
    "backbone.bu_conv2": "neck.downsamples.0",
    "backbone.bu_conv1": "neck.downsamples.1",
    "backbone.C3_n3": "neck.bottom_up_blocks.0",
    "backbone.C3_n4": "neck.bottom_up_blocks.1",
    "projs": "neck.out_convs",
    "head.head.time_mlp.1": "track_head.time_embedding.mlp.0",
    "head.head.time_mlp.3": "track_head.time_embedding.mlp.2",
}
_STAGE = re.compile(r"^head\.head\.head_series\.(\d+)\.(.*)")
_STAGE_PARTS = {
    "self_attn": "attention",
    "norm1": "attention_norm",
    "stf.dynamic_layer": "fusion.generate",
    "stf.norm1": "fusion.down_norm",
    "stf.norm2": "fusion.up_norm",
    "stf.out_layer": "fusion.output",
    "stf.norm3": "fusion.output_norm",
    "norm2": "fusion_norm",
    "linear1": "ffn.0",
    "linear2": "ffn.2",
    "norm3": "ffn_norm",
    "block_time_mlp.1": "modulation",
    "cls_module": "classifier",
    "class_logits": "classifier.3",
    "score_module": "associator",
    "score_logits": "associator.3",
    "reg_module": "regressor",
    "bboxes_delta": "regressor.9",
}


def convert_weights(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Rename the DiffusionTrack authors' weights, or ByteTrack's YOLOX weights.

    YOLOX's own detection head and the authors' schedule buffers are left out.
    """
    converted = {}
    for name, value in weights.items():
        if stage := _STAGE.match(name):
            new = f"track_head.stages.{stage[1]}.{_renamed(stage[2], _STAGE_PARTS)}"
        elif name.startswith("head.") and not name.startswith("head.head."):
            continue
        else:
            new = _renamed(_CSP_LAYER.sub(lambda part: f"{part[1]}.{_CSP_PARTS[part[2]]}.", name), _PREFIXES)
        if ".generate." in new:
            for direction, half in zip(("down", "up"), value.chunk(2), strict=True):
                converted[new.replace(".generate.", f".generate_{direction}.")] = half.clone()
        else:
            converted[new] = value
    return converted


def _renamed(name: str, prefixes: dict[str, str]) -> str:
    for old, new in prefixes.items():
        if name.startswith(old + "."):
            return new + name.removeprefix(old)
    raise InputError(f"The tensor {name} belongs neither to the authors' DiffusionTrack nor to ByteTrack's YOLOX.")


def crowdhuman_to_coco(odgt: Path, image_folder: Path) -> dict[str, Any]:
    """CrowdHuman's full-body boxes as a COCO file. Masked and ignored regions become crowds."""
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for number, line in enumerate(read_text(odgt).splitlines(), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
            file_name = f"{record['ID']}.jpg"
            boxes = [
                (box["fbox"], box["tag"] != "person" or box.get("extra", {}).get("ignore")) for box in record["gtboxes"]
            ]
        except (json.JSONDecodeError, KeyError, TypeError) as error:
            raise InputError(f"{odgt}, line {number}: not a CrowdHuman record ({error!r}).") from error
        width, height = image_size(image_folder / file_name)
        images.append({"id": len(images) + 1, "file_name": file_name, "width": width, "height": height})
        for bbox, ignored in boxes:
            facts = {"bbox": bbox, "area": bbox[2] * bbox[3], "iscrowd": int(bool(ignored))}
            annotations.append({"id": len(annotations) + 1, "image_id": len(images), "category_id": 1, **facts})
    return {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "pedestrian"}]}
