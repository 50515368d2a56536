"""The embedder's training set."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from torch.utils.data import Dataset

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.crops import as_batch, crop
from mmdiffusiontrack.io.images import read_image
from mmdiffusiontrack.registry import DATASETS

Views = list[np.ndarray]  # of one object, each with its surroundings

SURROUNDINGS = 1.4  # a kept patch, in box sizes
SECONDS_BETWEEN_VIEWS, MAX_VIEWS = 0.2, 60
LEAST_VISIBILITY, LEAST_SIDE = 0.45, 12


@DATASETS.register_module()
class IdentityCrops(Dataset):
    """An item is two views each of several objects from one video, or from one set of stills.

    Labelled videos hold few objects, so each draw dyes an object in other colours, the same in both views.

    Args:
        sources: Configs of `MOTVideoDataset` or `KittiDistanceDataset`, each with a `weight`.
        size: The crops' width and height.
        objects: In an item.
    """

    def __init__(self, sources: list[dict[str, Any]], size: tuple[int, int] = (32, 64), objects: int = 12) -> None:
        self.size, self.objects, self.metainfo = (size[0], size[1]), objects, dict[str, Any]()
        self.scenes: list[list[Views]] = []
        weights: list[float] = []
        for source in sources:
            videos = DATASETS.build({key: value for key, value in source.items() if key != "weight"}).videos
            scenes = [scene for video in videos if (scene := self._objects_in(video))]
            if max(map(len, videos)) == 1:
                scenes = [[views for scene in scenes for views in scene]]
            self.scenes += scenes
            weights += [source.get("weight", 1) * len(scene) / sum(map(len, scenes)) for scene in scenes]
        if not any(self.scenes):
            raise InputError("The sources hold no visible object to learn from.")
        self.shares = np.array(weights) / sum(weights)

    def __len__(self) -> int:
        return 10_000  # items are drawn at random, whatever their index

    def __getitem__(self, index: int) -> dict[str, np.ndarray]:
        random = np.random.default_rng(np.random.randint(2**31))
        scene, crops = self.scenes[random.choice(len(self.scenes), p=self.shares)], []
        is_repeat = np.arange(self.objects) >= len(scene)
        for number, must_dye in zip(np.resize(random.permutation(len(scene)), self.objects), is_repeat, strict=True):
            dye = _dye(random) if must_dye or random.random() < 0.5 else np.eye(3, 4)
            for view in random.choice(len(views := scene[number]), 2, replace=len(views) < 2):
                other = scene[random.integers(len(scene))]
                crops.append(self._seen(cv2.transform(views[view], dye), other[random.integers(len(other))], random))
        return {"inputs": as_batch(crops).reshape(self.objects, 2, 3, *self.size[::-1])}

    def _objects_in(self, video: list[dict[str, Any]]) -> list[Views]:
        found: dict[int, Views] = defaultdict(list)
        size = round(self.size[0] * SURROUNDINGS * 1.25), round(self.size[1] * SURROUNDINGS * 1.25)
        for frame in video[:: max(round(SECONDS_BETWEEN_VIEWS * (video[0].get("fps") or 25)), 1)]:
            image = read_image(Path(frame["img_path"])) if frame["instances"] else None
            for instance in frame["instances"]:
                corners = np.reshape(instance["bbox"], (2, 2))
                is_clear = not instance["visibility"] < LEAST_VISIBILITY and np.ptp(corners, axis=0).min() >= LEAST_SIDE
                if image is not None and is_clear and not instance["ignore_flag"]:
                    box = corners.mean(0) + (corners - corners.mean(0)) * SURROUNDINGS
                    found[instance["instance_id"]].append(crop(image, box.ravel(), size))
        return [views[:: len(views) // MAX_VIEWS + 1] for views in found.values()]

    def _seen(self, patch: np.ndarray, other: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """`patch` as a detector might box it: in other light, perhaps from afar, and perhaps behind `other`."""
        height, width = patch.shape[:2]
        if random.random() < 0.45:
            shift = random.uniform(0.3, 0.7) * random.choice([-1, 1]), random.uniform(-0.05, 0.3)
            shift = (random.uniform(-0.3, 0.3), random.uniform(0.5, 0.7)) if random.random() < 0.25 else shift
            to_place = np.array([[1, 0, shift[0] * width], [0, 1, shift[1] * height]])
            outline = np.zeros((height, width), np.uint8)
            cv2.ellipse(
                outline, (width // 2, height // 2), (round(0.33 * width), round(0.42 * height)), 0, 0, 360, 1, -1
            )
            moved, mask = (cv2.warpAffine(layer, to_place, (width, height)) for layer in (other, outline))
            cv2.copyTo(moved, mask, patch)
        gains = np.exp(random.normal(0, 0.15) + random.normal(0, 0.025, 3))
        patch = cv2.transform(patch, np.column_stack([np.diag(gains), np.full(3, random.normal(0, 6))]))
        edges = (
            0.5 + (np.array([-0.5, -0.5, 0.5, 0.5]) + random.normal(0, 1, 4) * [0.08, 0.04, 0.08, 0.06]) / SURROUNDINGS
        )
        seen = crop(patch, edges * [width, height, width, height], self.size)
        if random.random() < 0.3:
            seen = cv2.GaussianBlur(seen, (5, 5), random.uniform(0.4, 1.3))
        return seen[:, ::-1] if random.random() < 0.4 else seen


def _dye(random: np.random.Generator) -> np.ndarray:
    """An affine map (3, 4) of colours: other hues, and other contrasts."""
    mixing = cv2.Rodrigues(np.full(3, random.uniform(-np.pi, np.pi) / 3**0.5))[0]  # a turn about the greys
    saturation = np.exp(random.normal(0, 0.4))
    mixing = (saturation * np.eye(3) + (1 - saturation) / 3) @ mixing * np.exp(random.normal(0, 0.25))
    return np.column_stack([mixing, random.normal(0, 5, 3) + random.normal(0, 12)])
