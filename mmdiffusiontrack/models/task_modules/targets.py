"""What a batch of frame pairs teaches, padded to one size so that the losses need no loop."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from mmdet.structures import DetDataSample
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from mmdiffusiontrack.structures import UNKNOWN


class PairTargets(NamedTuple):
    """Up to G > 0 objects in each of B frame pairs. Rows that only pad have empty boxes and the label UNKNOWN."""

    boxes: Tensor  # (B, G, 2, 4)
    labels: Tensor  # (B, G)
    is_new: Tensor  # (B, G) absent from the earlier frame, for which the later box stands in
    unknown: Tensor  # (B, 2, R, 4) each frame's regions that may hold other objects

    @classmethod
    def of(cls, clips: Sequence[Sequence[DetDataSample]], with_new: bool) -> "PairTargets":
        """From each clip's first and last frame, on the CPU.

        The paper detects in a pass of its own, so it learns only the objects that are in both frames.
        """
        frames = [clip[end].gt_instances for clip in clips for end in (0, len(clip) - 1)]
        boxes, labels, ids = (
            pad_sequence([frame[name] for frame in frames], True, padding).cpu().unflatten(0, (-1, 2))
            for name, padding in (("bboxes", 0), ("labels", UNKNOWN), ("instances_ids", 0))
        )
        if not labels.shape[2]:
            boxes, labels, ids = F.pad(boxes, (0, 0, 0, 1)), F.pad(labels, (0, 1), value=UNKNOWN), F.pad(ids, (0, 1))
        is_known = labels != UNKNOWN
        is_same = (ids[:, 1, :, None] == ids[:, 0, None]) & is_known[:, 0, None]
        is_new, later = ~is_same.any(2), boxes[:, 1]
        earlier = boxes[:, 0].take_along_dim(is_same.byte().argmax(2)[..., None], 1)
        kept = is_known[:, 1] & (~is_new | with_new)
        pairs = torch.stack([torch.where(is_new[..., None], later, earlier), later], 2) * kept[..., None, None]
        return cls(pairs, labels[:, 1].masked_fill(~kept, UNKNOWN), is_new, boxes * ~is_known[..., None])

    def to(self, device: torch.device) -> "PairTargets":
        return PairTargets(*(values.to(device) for values in self))
