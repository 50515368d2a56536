"""DiffusionTrack: detection and association as one denoising process (Luo et al., AAAI 2024)."""

from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any, cast

import torch
from mmdet.models.mot import BaseMOTModel
from mmdet.structures import DetDataSample, TrackDataSample
from torch import Tensor, nn

from mmdiffusiontrack.detectors.diffusion import DiffusionDetector
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.checkpoints import load_weights, read_checkpoint
from mmdiffusiontrack.io.images import letterbox
from mmdiffusiontrack.models.data_preprocessor import normalised
from mmdiffusiontrack.models.task_modules.targets import PairTargets
from mmdiffusiontrack.models.track_heads.seed_head import distinct
from mmdiffusiontrack.models.trackers.one_pass_tracker import OnePassTracker
from mmdiffusiontrack.ops.feature_table import FeatureTable
from mmdiffusiontrack.registry import MODELS
from mmdiffusiontrack.runtime.configs import canvas_size, test_pipeline
from mmdiffusiontrack.runtime.fast_copies import choose_dtype, inference_copy
from mmdiffusiontrack.runtime.networks import TorchNetwork
from mmdiffusiontrack.structures import UNKNOWN, ClassNames


@MODELS.register_module()
class DiffusionTrack(BaseMOTModel):
    """A backbone, a neck, the diffusion head and a tracker.

    Args:
        seed_head: A `SeedHead`, whose boxes join the proposals. Not in the paper.
        link_head: A `LinkHead`, whose embeddings go to the tracker. Not in the paper.
        frozen: Names of the submodules that do not learn. Their BatchNorm statistics stay fixed too.
        pretrained: Weights to start training from: a converted YOLOX, or a DiffusionTrack for any classes.
        pretrained_parts: Names of the submodules that take them. By default, all.
        precision: Of inference: "auto", "float32", "bfloat16" or "float16". Boxes stay float32.
    """

    def __init__(
        self,
        backbone: dict[str, Any],
        neck: dict[str, Any],
        track_head: dict[str, Any],
        tracker: dict[str, Any],
        seed_head: dict[str, Any] | None = None,
        frozen: Sequence[str] = (),
        pretrained: str | None = None,
        precision: str = "auto",
        data_preprocessor: dict[str, Any] | None = None,
        init_cfg: dict[str, Any] | None = None,
        link_head: dict[str, Any] | None = None,
        pretrained_parts: Sequence[str] | None = None,
    ) -> None:
        super().__init__(data_preprocessor, init_cfg)
        self.backbone = MODELS.build(backbone)
        self.neck = MODELS.build(neck)
        self.seed_head = MODELS.build(seed_head) if seed_head else None
        self.track_head = MODELS.build(track_head)
        self.link_head = MODELS.build(link_head) if link_head else None
        self.tracker = MODELS.build(tracker)
        if self.is_one_pass and not seed_head:
            raise InputError("OnePassTracker needs a model with a seed_head.")
        self.frozen, self.pretrained, self.precision = frozen, pretrained, precision
        self.pretrained_parts = pretrained_parts
        self._fast_parts: SimpleNamespace | None = None
        self.register_load_state_dict_post_hook(_forget_fast_parts)
        for name in frozen:
            self.get_submodule(name).requires_grad_(False)
        self.train()

    def init_weights(self) -> None:
        super().init_weights()
        if self.pretrained:
            weights, parts = read_checkpoint(self.pretrained)["state_dict"], self.pretrained_parts
            weights = {name: value for name, value in weights.items() if not parts or name.split(".")[0] in parts}
            load_weights(self, self.to_start_from(weights), self.pretrained, partial=True)

    def to_start_from(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        """Another model's `weights`, for training this one. With more or fewer classes, each starts as their mean."""
        own = self.state_dict()
        weights = {name: value for name, value in weights.items() if name in own or not name.startswith("link_head.")}
        for name in own.keys() & weights.keys():
            if ".classifier." in name and len(own[name]) != len(weights[name]):
                weights[name] = weights[name].mean(0, keepdim=True).repeat_interleave(len(own[name]), 0)
        return {name: value for name, value in own.items() if name.startswith("link_head.")} | weights

    def drop_absent_parts(self, weights: Mapping[str, Tensor], prefix: str = "") -> None:
        """A model that was trained without a link head tracks without one."""
        if not any(name.startswith(f"{prefix}link_head.") for name in weights):
            self.link_head = None

    def _load_from_state_dict(self, weights: dict[str, Tensor], prefix: str, *args: Any) -> None:  # type: ignore[override]
        self.drop_absent_parts(weights, prefix)  # mmdet's loaders would keep a random one
        super()._load_from_state_dict(weights, prefix, *args)

    def train(self, mode: bool = True) -> "DiffusionTrack":
        super().train(mode)
        for name in self.frozen:
            self.get_submodule(name).eval()
        _forget_fast_parts(self)
        return self

    def loss(
        self, inputs: Tensor | dict[str, Any], data_samples: list[TrackDataSample], **kwargs: Any
    ) -> dict[str, Tensor]:
        """`inputs` is (B, T, 3, H, W): stills if T is 1, pairs if T is 2.

        It may instead be `{"features": ...}`, the maps of those B * T frames from the backbone or, if that is frozen
        too, from the neck.
        """
        maps = inputs["features"] if isinstance(inputs, dict) else self.backbone(inputs.flatten(0, 1))
        pyramid = maps if isinstance(inputs, dict) and "neck" in self.frozen else self.neck(maps)
        length = len(data_samples[0])
        frames = torch.arange(len(data_samples))[:, None] * length + torch.tensor([0, length - 1])
        targets = PairTargets.of(data_samples, with_new=self.seed_head is not None).to(pyramid[0].device)

        losses, seeds = {}, [torch.empty(0, 4)] * len(frames)
        if self.seed_head is not None:
            found = self.seed_head([level[length - 1 :: length] for level in pyramid])
            losses = self.seed_head.loss(found, targets.boxes[:, :, 1], targets.unknown[:, 1])
            seeds = [distinct(best, self.track_head.num_proposals // 2) for best in found.top().cpu()]
        features = FeatureTable.of([level.float() for level in pyramid], self.track_head.strides)
        if self.link_head is not None:
            taught = (targets.labels != UNKNOWN) & ~targets.is_new & (length > 1)
            losses |= self.link_head.loss(features, frames, targets.boxes, taught)
        canvas = torch.tensor(pyramid[0].shape[:1:-1], dtype=torch.float32) * self.track_head.strides[0]
        return losses | self.track_head.loss(features, frames, targets, seeds, canvas)

    @torch.no_grad()
    def predict(self, inputs: Tensor, data_samples: list[TrackDataSample], **kwargs: Any) -> list[TrackDataSample]:
        """Track the frames of `inputs` (1, T, 3, H, W), continuing from the last call unless `frame_id` is 0.

        Sets each frame's `pred_track_instances`, in the pixels of the original image.
        """
        if len(data_samples) != 1:
            raise InputError(f"Tracking takes one video at a time, but the batch size is {len(data_samples)}.")
        for image, frame in zip(inputs[0], data_samples[0].video_data_samples, strict=True):
            if self.is_one_pass and self.tracker.options.get("gears"):  # which scale the original image themselves
                frame.pred_track_instances = self.tracker.track(self, None, None, frame, **kwargs)
                continue
            cells, levels, seeds = self._encode(image[None] if "scale_factor" in frame else self._letterboxed(frame))
            frame.pred_track_instances = self.tracker.track(self, FeatureTable(cells, levels), seeds, frame, **kwargs)
        return data_samples

    def as_detector(self, size: tuple[int, int], names: ClassNames) -> DiffusionDetector:
        """For images that are scaled to fit `size`, a width and a height."""
        encoder, denoiser = TorchNetwork(_encode_canvas, self), TorchNetwork(_denoise_fast, self)
        return DiffusionDetector(encoder, denoiser, size, names, self.tracker.options)

    @property
    def is_one_pass(self) -> bool:
        return isinstance(self.tracker, OnePassTracker)

    @property
    def fast(self) -> Any:
        """Copies of the submodules for inference, and their `dtype`."""
        device = next(self.parameters()).device
        if self._fast_parts is None or self._fast_parts.device != device:
            dtype = choose_dtype(self.precision, device)
            parts = {name: inference_copy(part, dtype) for name, part in self.named_children()}
            self._fast_parts = SimpleNamespace(
                **{"seed_head": None, "link_head": None} | parts, dtype=dtype, device=device
            )
        return self._fast_parts

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_fast_parts": None}

    def _letterboxed(self, frame: DetDataSample) -> Tensor:
        """mmdet's `inference_mot` runs only a pipeline's first and last steps, and leaves the config on the model."""
        if not (size := canvas_size(test_pipeline(cast(Any, self).cfg))):
            raise InputError("For inference_mot, a test pipeline must be LoadClip, Letterbox and PackClip.")
        canvas, scale = letterbox(frame.image, size, divisor=32)
        frame.set_metainfo({"scale_factor": scale, "batch_input_shape": canvas.shape[:2]})
        return normalised(self.data_preprocessor, torch.from_numpy(canvas).to(self.fast.device))

    def _encode(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        fast = self.fast
        return encode_maps(fast, *fast.backbone(images.to(fast.dtype, memory_format=torch.channels_last)))


def encode_maps(model: Any, *maps: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """From the backbone's maps of one frame to the cells and levels of a `FeatureTable`, and the seeds (S, 5)."""
    pyramid = model.neck(maps)
    features = FeatureTable.of(pyramid, model.track_head.strides)
    return (
        features.cells,
        features.levels,
        torch.empty(0, 5) if model.seed_head is None else model.seed_head(pyramid).top()[0],
    )


def denoise_once(
    model: Any, earlier: Tensor, later: Tensor, levels: Tensor, anchors: Tensor, noise: Tensor, step: Tensor
) -> tuple[Tensor, ...]:
    """The denoiser of `DiffusionDetector`."""
    head, anchors, steps = model.track_head, anchors[None].cpu(), step.expand(1, 2).cpu()
    canvas = (levels[0, 1:3] * levels[0, 3]).float().cpu()
    starts = head.noise.decode(head.noise.blend(anchors, noise[None].cpu(), steps, canvas), anchors, canvas)
    features, frames = FeatureTable(torch.cat([earlier, later]), levels), torch.arange(2, device=later.device)
    pairs, class_logits, pair_logits = (output[0] for output in head(features, frames[None], starts, steps)[-1])
    if model.link_head is None:
        return pairs, class_logits.sigmoid()
    return pairs, class_logits.sigmoid(), pair_logits.sigmoid(), model.link_head(features, frames[1:], pairs[:, 1])


def _encode_canvas(model: DiffusionTrack, canvas: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    return model._encode(normalised(model.data_preprocessor, canvas))


def _denoise_fast(model: DiffusionTrack, *inputs: Tensor) -> tuple[Tensor, ...]:
    return denoise_once(model.fast, *inputs)


def _forget_fast_parts(model: nn.Module, *_: Any) -> None:
    vars(model)["_fast_parts"] = None
