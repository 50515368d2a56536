"""The training set of DistSynth's crop reader."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np
from torch.utils.data import Dataset

from mmdiffusiontrack.cues.distance import crop_around
from mmdiffusiontrack.datasets.sightings import Drive, ranges_of

SMALL_PIXELS = (14, 34)  # the heights that objects are shrunk to


def rarity(rows: np.ndarray) -> np.ndarray:
    """A weight for each sighting, so that an object that stays long in view does not outweigh the others."""
    _, objects, counts = np.unique(rows["drive"] * 2**32 + rows["track"], return_inverse=True, return_counts=True)
    return counts[objects] ** -0.75


class DistanceCrops(Dataset):
    """An item is a whole batch of objects, each in another light, through another lens and with another box.

    Args:
        rows: Sightings with a true distance.
        images: By drive and frame.
        heights: Usual height of each class.
        jitter: Mean deviation of a box's edges, as a share of its size.
        shrink: Probability that an object is seen from farther away, or through a shorter lens.
        mistakes: For some labels, the one that detectors often give in their place.
    """

    def __init__(
        self,
        drives: Sequence[Drive],
        rows: np.ndarray,
        images: Mapping[tuple[int, int], np.ndarray],
        heights: Sequence[float],
        size: int,
        margin: float,
        batches: int,
        batch_size: int,
        mistakes: Mapping[int, int],
        jitter: float = 0.04,
        shrink: float = 0.35,
    ) -> None:
        self.rows, self.images, self.heights, self.size, self.margin = rows, images, np.array(heights), size, margin
        self.batches, self.batch_size, self.jitter, self.shrink = batches, batch_size, jitter, shrink
        self.mistakes = np.array([mistakes.get(label, label) for label in range(len(heights))])
        self.intrinsics = np.array([drive.intrinsics for drive in drives])
        self.image_sizes = np.array([drive.size for drive in drives])
        weights = rarity(rows) * np.sqrt(ranges_of(rows)) * np.where(rows["source"] == "true", 2, 1)
        self.shares = weights / weights.sum()

    def __len__(self) -> int:
        return self.batches

    def __getitem__(self, index: int) -> dict[str, np.ndarray]:
        random, count = np.random.default_rng(index), self.batch_size
        rows = self.rows[random.choice(len(self.rows), count, p=self.shares)]
        cameras, limits = self.intrinsics[rows["drive"]], np.tile(self.image_sizes[rows["drive"]], 2)
        boxes = np.where(random.random((count, 1)) < 0.3, rows["true_bbox"], rows["bbox"])
        noise = random.normal(0, 2 * self.jitter * random.random((count, 1)), (count, 4)).clip(-0.3, 0.3)
        boxes = boxes + noise * _sides(boxes) * (abs(boxes - limits * [0, 0, 1, 1]) > 3)  # a cut edge stays
        labels = np.where(random.random(count) < 0.5, self.mistakes[rows["label"]], rows["label"])

        tall, (_, lowness, depths) = _sides(boxes)[:, 1], rows["centre"].T
        shrunk = np.where(
            random.random(count) < self.shrink, np.minimum(random.uniform(*SMALL_PIXELS, count), tall), tall
        )
        is_mirrored = random.random(count) < 0.5
        places = zip(rows["drive"].tolist(), rows["frame"].tolist(), strict=True)
        views = zip(places, boxes, shrunk / tall, is_mirrored, strict=True)
        crops = np.stack(
            [self._seen(self.images[place], box, scale, flip, random) for place, box, scale, flip in views]
        )

        ground = cameras[:, 1, 2] + cameras[:, 1, 1] * (lowness + rows["size"][:, 0] / 2) / depths.clip(min=1)
        edges, alphas = (rows["true_bbox"] - boxes) / _sides(boxes), rows["alpha"]
        heading = np.sin(2 * alphas) * np.where(is_mirrored, -1, 1), np.cos(2 * alphas), np.sin(alphas)
        truth = {
            "correction": np.log(depths.clip(min=1) * tall / cameras[:, 1, 1] / self.heights[labels])[:, None],
            "foot": ((ground - boxes[:, 3]) / tall)[:, None],
            "log_height": np.log(rows["size"][:, :1] / self.heights[labels, None]),
            "edges": np.where(is_mirrored[:, None], edges[:, [2, 1, 0, 3]] * [-1, 1, -1, 1], edges),
            "shape": np.column_stack([2 * np.log(rows["size"][:, 1:] / rows["size"][:, :1]), *heading]),
        }
        # Moved away, an object fills a smaller angle; a shorter lens would leave the angle as it was.
        cameras[:, :2, :2] *= np.where(random.random(count) < 0.6, tall / shrunk, 1)[:, None, None]
        boxes[is_mirrored, ::2] = (limits[:, :1] - boxes[:, 2::-2])[is_mirrored]
        cameras[is_mirrored, 0, 2] = (limits[:, 0] - cameras[:, 0, 2])[is_mirrored]
        numbers = truth | {"bboxes": boxes, "intrinsics": cameras, "image_sizes": limits[:, :2]}
        numbers = {name: values.astype(np.float32) for name, values in numbers.items()}
        return numbers | {
            "crops": crops,
            "labels": labels,
            "label": rows["true_label"].copy(),
            "drive": rows["drive"].copy(),
        }

    def _seen(
        self, image: np.ndarray, box: np.ndarray, scale: float, is_mirrored: bool, random: np.random.Generator
    ) -> np.ndarray:
        patch = crop_around(image, box, self.size, self.margin)
        if scale < 1:
            small = np.ceil((box[2:] - box[:2]) * scale * self.margin).clip(2, self.size).astype(int).tolist()
            patch = cv2.resize(cv2.resize(patch, small, interpolation=cv2.INTER_AREA), (self.size, self.size))
        saturation, gamma, gain, *tint = np.exp(random.normal(0, [0.4, 0.25, 0.2, 0.04, 0.04, 0.04]))
        gain *= random.random() > 0.02  # so that it learns to say that it sees nothing
        mixing = (saturation * np.eye(3) + (1 - saturation) / 3) * gain * tint
        patch = cv2.transform(patch, mixing[::-1].copy() if random.random() < 0.3 else mixing)
        patch = cv2.LUT(patch, (255 * np.linspace(0, 1, 256) ** gamma).astype(np.uint8))
        return cv2.flip(patch, 1) if is_mirrored else patch


def _sides(boxes: np.ndarray) -> np.ndarray:
    return np.tile(boxes[:, 2:] - boxes[:, :2], 2)
