"""DistSynth: each object's distance from a monocular clip (Mancusi et al., ICCV 2023)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from mmdet.structures import DetDataSample, TrackDataSample
from mmengine.model import BaseModel
from mmengine.structures import InstanceData
from torch import Tensor, nn

from mmdiffusiontrack.cues.distance import DistanceNetwork
from mmdiffusiontrack.io.checkpoints import load_weights, read_checkpoint
from mmdiffusiontrack.models.data_preprocessor import normalised
from mmdiffusiontrack.models.distance.geometry import SeenBoxes
from mmdiffusiontrack.models.losses.ranks import mean_over_ranks
from mmdiffusiontrack.registry import MODELS
from mmdiffusiontrack.runtime.networks import TorchNetwork

Part = dict[str, Any] | None

CENTRE_SPREAD = 2.0  # input pixels
MIN_METRES = 0.1


def centre_maps(boxes: Sequence[Tensor], height: int, width: int) -> Tensor:
    """(B, 1, height, width), with a Gaussian dot of peak 1 at the centre of each image's `boxes` (N, 4) in view."""
    images = torch.cat([torch.full_like(found[:, 0], index, dtype=torch.long) for index, found in enumerate(boxes)])
    centres = torch.cat(list(boxes)).unflatten(1, (2, 2)).mean(1).floor().long()
    in_view = (centres[:, 0] >= 0) & (centres[:, 1] >= 0) & (centres[:, 0] < width) & (centres[:, 1] < height)
    columns, rows = (centres * in_view[:, None]).unbind(1)
    steps = torch.arange(13, device=centres.device)
    dot = torch.exp(-((steps[:, None] - 6) ** 2 + (steps - 6) ** 2) / CENTRE_SPREAD**2)
    cells = ((images * (height + 12) + rows)[:, None, None] + steps[:, None]) * (width + 12)
    cells = cells + columns[:, None, None] + steps
    padded = dot.new_zeros(len(boxes) * (height + 12) * (width + 12))
    padded.scatter_reduce_(0, cells.flatten(), (dot * in_view[:, None, None]).flatten(), "amax")
    return padded.view(len(boxes), 1, height + 12, width + 12)[..., 6:-6, 6:-6]


@MODELS.register_module()
class DistSynth(BaseModel):
    """Predicts a mean and a variance for the boxes of a clip's last frame.

    With `geometry`, the Gaussian is over the log of the range, and holds for any intrinsics. Without it, as
    in the paper, it is over metres, for the training camera only. Without a `backbone`, only boxes are used.

    Args:
        classes: The names of the labels.
        num_frames: In a clip, `stride_seconds` apart.
        frozen: Names of the submodules that do not learn.
        pretrained: Weights for a part of the model, such as the geometry, to start training from.
        cache_features: Keep a frozen backbone's maps of the training files. Only for pipelines whose one
            random change is a flip.
    """

    def __init__(
        self,
        classes: Sequence[str] = ("person",),
        backbone: Part = None,
        neck: Part = None,
        head: Part = None,
        geometry: Part = None,
        num_frames: int = 6,
        stride_seconds: float = 0.4,
        frozen: Sequence[str] = (),
        pretrained: str | None = None,
        cache_features: bool = False,
        data_preprocessor: Part = None,
    ) -> None:
        super().__init__(data_preprocessor)
        self.classes, self.num_frames, self.stride_seconds, self.pretrained = (
            tuple(classes),
            num_frames,
            stride_seconds,
            pretrained,
        )
        self.geometry = MODELS.build(geometry) if geometry else None
        self.backbone = MODELS.build(backbone) if backbone else None
        self.feature_cache: dict[Any, list[Tensor]] | None = {} if cache_features else None
        if self.backbone is not None:
            assert neck and head, "a backbone needs a neck and a head"
            self.neck = MODELS.build(neck)
            self.head = MODELS.build({**head, "in_channels": self.neck.out_channels})
            # The centre channel joins the colours if the first convolution learns, or else the backbone's maps.
            first = next((m for m in self.backbone.modules() if isinstance(m, nn.Conv2d) and m.in_channels == 3), None)
            self._first_conv = (first,) if first is not None and first.weight.requires_grad else ()
            self.centre_convs = nn.ModuleList(
                [nn.Conv2d(1, c.out_channels, c.kernel_size, c.stride, c.padding, bias=False) for c in self._first_conv]  # type: ignore[arg-type]
                or [nn.Conv2d(1, width, 1, bias=False) for width in neck["in_channels"]]
            )
        for name in frozen:
            self.get_submodule(name).requires_grad_(False)

    def init_weights(self) -> None:
        super().init_weights()
        if self.pretrained:
            load_weights(self, read_checkpoint(self.pretrained)["state_dict"], self.pretrained, partial=True)

    def forward(self, inputs: Tensor, data_samples: list[TrackDataSample], mode: str = "tensor") -> Any:
        """`inputs` is (B, T, 3, H, W). Each frame's sample holds its boxes as `gt_instances`."""
        last = [clip[len(clip) - 1] for clip in data_samples]
        boxes = [frame.gt_instances for frame in last]
        features = None
        if self.backbone is not None:
            frames = [clip[index] for clip in data_samples for index in range(len(clip))]
            marked = [frame.gt_instances.bboxes for frame in frames]
            features = self.clip_features(inputs.flatten(0, 1), marked, inputs.shape[1], frames)
        outputs = self.estimate(features, [found.bboxes for found in boxes], self.geometry and _as_seen(boxes, last))
        if mode == "loss":
            return {"loss_distance": self.loss(outputs, torch.cat([found.distances for found in boxes]))}
        if mode == "predict":
            for frame, part in zip(last, outputs.split([len(found) for found in boxes]), strict=True):
                distances, deviations = self.in_metres(part)
                frame.pred_instances = InstanceData(distances=distances, deviations=deviations)
            return last
        return outputs

    def loss(self, outputs: Tensor, distances: Tensor) -> Tensor:
        """The Gaussian's negative log likelihood, over those of the true `distances` (N,) that are known."""
        known = distances > 0
        means, log_variances = outputs[known].unbind(1)
        errors = means - (distances[known] if self.geometry is None else distances[known].log())
        return (log_variances + errors**2 / log_variances.exp()).sum() / (2 * mean_over_ranks(known.sum()))

    def clip_features(
        self, images: Tensor, boxes: list[Tensor], length: int, frames: Sequence[DetDataSample] = ()
    ) -> Tensor:
        """The neck's output for each clip's last frame. `images` (B * length, 3, H, W) holds clip after clip."""
        maps = self.encode(images, boxes, frames)
        memories = self.neck.remember(maps[-1]).unflatten(0, (-1, length)).unbind(1)
        return self.neck([level[length - 1 :: length] for level in maps], memories)

    def encode(self, images: Tensor, boxes: list[Tensor], frames: Sequence[DetDataSample] = ()) -> list[Tensor]:
        """The backbone's maps of `images` (B, 3, H, W), with the centres of each one's `boxes` marked."""
        assert self.backbone is not None
        centres = centre_maps(boxes, *images.shape[2:])
        if self._first_conv:
            with self._first_conv[0].register_forward_hook(
                lambda conv, _, output: output + self.centre_convs[0](centres)
            ):
                return list(self.backbone(images))
        maps = self._cached(images, frames) if self.feature_cache is not None and frames else self.backbone(images)
        pooled = [F.max_pool2d(centres, self.head.stride)]
        for _ in maps[1:]:
            pooled.append(F.max_pool2d(pooled[-1], 2))
        return [level + conv(dots) for level, conv, dots in zip(maps, self.centre_convs, pooled, strict=True)]

    def _cached(self, images: Tensor, frames: Sequence[DetDataSample]) -> list[Tensor]:
        assert self.backbone is not None and self.feature_cache is not None
        keys = [(frame.img_path, frame.get("flip"), images.shape[2:]) for frame in frames]
        for key, image in zip(keys, images, strict=True):
            if key not in self.feature_cache:
                self.feature_cache[key] = [level.detach().half() for level in self.backbone(image[None])]
        return [torch.cat(level).float() for level in zip(*(self.feature_cache[key] for key in keys), strict=True)]

    def estimate(self, features: Tensor | None, boxes: list[Tensor], seen: SeenBoxes | None) -> Tensor:
        """The mean and log variance (N, 2) for each frame's `boxes`, in input pixels."""
        prior = None if self.geometry is None else self.geometry(seen)
        if features is None:
            assert prior is not None, "a DistSynth needs a backbone or geometry"
            return prior
        return self.head(features, boxes, prior)

    def in_metres(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        """`estimate`'s outputs as distances and deviations."""
        means, deviations = outputs[:, 0], (outputs[:, 1] / 2).exp()
        if self.geometry is None:
            return means.clamp(min=MIN_METRES), deviations
        return means.exp(), means.exp() * deviations

    def encode_canvas(self, canvas: Tensor, boxes: Tensor) -> list[Tensor]:
        """On a stream, a frame's first step: its memory and its maps, from a BGR `canvas` (H, W, 3) and its boxes."""
        maps = self.encode(normalised(self.data_preprocessor, canvas), [boxes])
        return [self.neck.remember(maps[-1]), *maps]

    def estimate_boxes(
        self, boxes: Tensor, labels: Tensor, scale: Tensor, intrinsics: Tensor, size: Tensor, *encoded: Tensor
    ) -> list[Tensor]:
        """And its second: distances and deviations (2, N), given the clip's memories and then the frame's maps."""
        features = self.neck(encoded[self.num_frames :], encoded[: self.num_frames]) if encoded else None
        seen = SeenBoxes(boxes / scale, labels, intrinsics[None], size[None], torch.zeros_like(labels))
        return [torch.stack(self.in_metres(self.estimate(features, [boxes], seen)))]

    def facts(self, size: tuple[int, int]) -> dict[str, Any]:
        """Those of a `DistanceNetwork`."""
        facts = {name: getattr(self, name) for name in ("classes", "num_frames", "stride_seconds")}
        return facts | {"size": size, "knows_cameras": self.geometry is not None}

    def as_network(self, size: tuple[int, int]) -> DistanceNetwork:
        encoder = None if self.backbone is None else TorchNetwork(DistSynth.encode_canvas, self)
        return DistanceNetwork(
            **self.facts(size), estimator=TorchNetwork(DistSynth.estimate_boxes, self), encoder=encoder
        )


def _as_seen(boxes: list[InstanceData], frames: list[DetDataSample]) -> SeenBoxes:
    bboxes, counts = torch.cat([found.bboxes for found in boxes]), [len(found) for found in boxes]

    def per_box(values: Any) -> Tensor:
        return bboxes.new_tensor(np.repeat(values, counts, axis=0))

    return SeenBoxes(
        bboxes / per_box([frame.get("scale_factor", (1, 1)) for frame in frames]).repeat(1, 2),
        torch.cat([found.labels for found in boxes]),
        per_box([frame.intrinsics for frame in frames]),
        per_box([frame.ori_shape[::-1] for frame in frames]),
        per_box(np.cumsum(counts) - counts).long(),
    )
