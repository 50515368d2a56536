"""Labelled clips, filmed anew: cropped, mirrored, panned, zoomed and cut."""

from dataclasses import dataclass, replace

import numpy as np

from mmdiffusiontrack.datasets.association.drifts import Random, log_uniform, sometimes, sway
from mmdiffusiontrack.io.mot import Boxes
from mmdiffusiontrack.trackers.boxes import areas


@dataclass(frozen=True)
class Restaging:
    """Films a sequence's boxes anew: a point goes to `scales * point + offsets`, both (T, 2)."""

    scales: np.ndarray
    offsets: np.ndarray
    view: np.ndarray  # width and height
    renewal: int  # the frame of a cut, after which all objects are others
    clips_boxes: bool
    least_inside: float  # share of a box
    is_turned: bool

    @property
    def image_size(self) -> tuple[float, float]:
        width, height = self.view.tolist()
        return (height, width) if self.is_turned else (width, height)

    def film(self, boxes: Boxes) -> Boxes:
        corners = boxes.bboxes.reshape(-1, 2, 2) * self.scales[boxes.frames, None] + self.offsets[boxes.frames, None]
        bboxes = np.hstack([np.minimum(corners[:, 0], corners[:, 1]), np.maximum(corners[:, 0], corners[:, 1])])
        ids = np.where(boxes.ids < 0, boxes.ids, 2 * boxes.ids + (boxes.frames >= self.renewal))
        bboxes = bboxes[:, [1, 0, 3, 2]] if self.is_turned else bboxes
        return self.within_view(replace(boxes, bboxes=bboxes, ids=ids), self.least_inside)

    def within_view(self, boxes: Boxes, least_inside: float = 0.02) -> Boxes:
        inside = boxes.bboxes.clip(0, self.image_size * 2)
        is_seen = (areas(inside) >= least_inside * areas(boxes.bboxes)) & (inside[:, 2:] - inside[:, :2] > 2).all(1)
        return (replace(boxes, bboxes=inside) if self.clips_boxes else boxes)[is_seen]


def camera_moves(times: np.ndarray, box_size: float, view: np.ndarray, random: Random) -> tuple[np.ndarray, np.ndarray]:
    """Zooms and shifts (T, 2): any of a tremor, a slow pan, a slow zoom and a few sudden pans."""
    length, fps = len(times), (len(times) - 1) / times[-1]
    tremor = sway(random, (length, 2), fps * log_uniform(random, 0.03, 0.4)) * sometimes(random, 0.6, 0.01, 0.25)
    pan = sway(random, (length, 2), fps * log_uniform(random, 1, 5)) * sometimes(random, 0.5, 0.02, 0.25)
    offsets = tremor * box_size + pan * view * [1, 0.4]
    for _ in range(random.poisson(0.6)):
        seconds = log_uniform(random, 0.1, 1)
        travel = min(log_uniform(random, 0.15, 0.9) * box_size * max(seconds * fps, 1), 0.3 * view[0])
        progress = np.clip((times - random.uniform(0, times[-1])) / seconds, 0, 1)[:, None]
        offsets += (progress - 0.5) * travel * np.clip(random.normal(0, [2, 0.4]), -1, 1)
    zooms = np.exp(sway(random, (length, 1), fps * log_uniform(random, 1, 5)) * sometimes(random, 0.25, 0.03, 0.3))
    return np.tile(zooms, 2), offsets


def leavers_renamed(
    truth: Boxes, found: Boxes | None, times: np.ndarray, size: tuple[float, float]
) -> tuple[Boxes, Boxes | None]:
    """With a new id after each absence that began at the border, as boxes alone seldom tell who returns."""
    order = np.lexsort((truth.frames, truth.ids))
    ids, frames, boxes = truth.ids[order], truth.frames[order], truth.bboxes[order]
    is_at_border = np.hstack([boxes[:, :2], size - boxes[:, 2:]]).min(1) < 0.01 * max(size)
    has_left = is_at_border[:-1] & (np.diff(frames) > 1) & (np.diff(times[frames]) > 0.3)
    names, keys = np.append(0, (has_left | (np.diff(ids) != 0)).cumsum()), ids * len(times) + frames

    def renamed(boxes: Boxes) -> Boxes:
        rows = np.searchsorted(keys, boxes.ids * len(times) + boxes.frames).clip(max=len(keys) - 1)
        return replace(boxes, ids=np.where(ids[rows] == boxes.ids, names[rows], -1))

    return renamed(truth), found and renamed(found)
