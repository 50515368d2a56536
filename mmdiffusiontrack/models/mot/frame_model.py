"""Any detector or tracking model, run on an image in memory."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmdet.models.mot import BaseMOTModel
from mmengine import DefaultScope
from mmengine.dataset import Compose
from mmengine.structures import InstanceData

from mmdiffusiontrack.io.checkpoints import load_checkpoint
from mmdiffusiontrack.models.layers.fixed import Fixed
from mmdiffusiontrack.models.layers.inference import inference_copy
from mmdiffusiontrack.registry import MODELS


class FrameModel(Fixed):
    """A `model` config with its weights and its test `pipeline`."""

    def __init__(
        self, model: dict[str, Any], pipeline: list[dict[str, Any]], checkpoint: str | Path | None = None
    ) -> None:
        with DefaultScope.overwrite_default_scope("mmdet"):
            network = MODELS.build(model)
            steps = Compose(_without_files(pipeline))
        load_checkpoint(network, checkpoint)
        is_tracker = isinstance(network, BaseMOTModel)
        super().__init__(network if is_tracker else inference_copy(network, torch.float32, pack=False))
        self.pipeline, self.is_tracker = steps, is_tracker

    @torch.no_grad()
    def forward(self, image: np.ndarray, metainfo: dict[str, Any]) -> InstanceData:
        """The detections or tracks in a BGR `image`, in its pixels. `metainfo` holds at least `frame_id`."""
        facts = {"img": image, "img_id": 0, "img_path": None, "instances": [], "frame_id": metainfo["frame_id"]}
        packed = self.pipeline({key: [value] for key, value in facts.items()} if self.is_tracker else facts)
        frame = packed["data_samples"][0] if self.is_tracker else packed["data_samples"]
        frame.set_metainfo(metainfo)
        frame.set_field(image, "image", field_type="metainfo")
        with DefaultScope.overwrite_default_scope("mmdet"):
            (result,) = self.network.test_step({key: [value] for key, value in packed.items()})
        return result[0].pred_track_instances if self.is_tracker else result.pred_instances


def _without_files(pipeline: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A test pipeline that takes its image from memory, and reads no labels."""
    steps: list[dict[str, Any]] = []
    for step in pipeline:
        if step["type"].endswith("LoadImageFromFile"):
            steps.append({"type": "mmdet.LoadImageFromNDArray"})
        elif not step["type"].endswith("Annotations"):
            steps.append(dict(step, transforms=_without_files(step["transforms"])) if "transforms" in step else step)
    return steps
