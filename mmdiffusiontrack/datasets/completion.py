"""Data sets that label only some classes, completed by a detector."""

import json
from collections.abc import Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from mmdiffusiontrack.assembly import assemble
from mmdiffusiontrack.classes import kind_of
from mmdiffusiontrack.datasets.clip_dataset import ClipDataset, Frame
from mmdiffusiontrack.detectors.loading import load_detector
from mmdiffusiontrack.io.files import whole_file
from mmdiffusiontrack.io.images import read_image
from mmdiffusiontrack.io.sequences import DEFAULT_FPS
from mmdiffusiontrack.registry import DATASETS
from mmdiffusiontrack.structures import UNKNOWN
from mmdiffusiontrack.structures import Frame as View
from mmdiffusiontrack.trackers.boxes import areas, intersections, pairwise_iou

# DETR's scores: of a box to learn, and of one that may be an object where the set labels its class, or does not.
SURE, LIKELY, POSSIBLE = 0.95, 0.85, 0.5
SAME_IOU, PART_SHARE = 0.5, 0.7
FIRST_ID = 10**6  # of the detector's objects, above any labelled one


@DATASETS.register_module()
class CompletedDataset(ClipDataset):
    """Pairs of another dataset's frames, with model-labelled boxes for the objects that it leaves out.

    Where the detector is unsure, or a label is of another class or marked as ignored, nothing is taught.

    Args:
        dataset: A `MOTVideoDataset` or a `KittiVideoDataset`.
        store: A JSON file for the detector's boxes, which is written on first use. With None, no detector runs.
        renamed: Our class for each of the dataset's that has another name.
        labelled: The classes of which the dataset labels every object.
        stride: Only every n-th frame is used.
        max_seconds: Between the two frames of a pair. Short gaps are the more common.
        scale: The longer and the shorter side that images are fitted to for the detector.
    """

    def __init__(
        self,
        dataset: dict[str, Any],
        store: str | None,
        renamed: Mapping[str, str] | None = None,
        labelled: Sequence[str] = (),
        stride: int = 1,
        max_seconds: float = 1.0,
        scale: tuple[int, int] = (1248, 544),
        **options: Any,
    ) -> None:
        self.source, self.store, self.renamed, self.labelled = dataset, store, renamed or {}, labelled
        self.stride, self.max_seconds, self.scale = stride, max_seconds, scale
        super().__init__(**options)

    def clip_positions(self, position: int, video: list[Frame]) -> list[int]:
        if len(video) == 1:
            return [position]
        longest = max(self.max_seconds * video[0]["fps"], 1)
        gap = int((longest + 1) ** np.random.random()) * np.random.choice((-1, 1))
        return [position, int(np.clip(position + gap, 0, len(video) - 1))]

    def load_videos(self) -> list[list[Frame]]:
        source = DATASETS.build(self.source)
        self._labels = {kind_of(name): label for label, name in enumerate(self._metainfo["classes"])}
        own = [self._labels.get(kind_of(self.renamed.get(name, name)), UNKNOWN) for name in source.metainfo["classes"]]
        videos = [video[:: self.stride] for video in source.videos]
        detected = iter(self._detected([frame["img_path"] for video in videos for frame in video]))
        for video in videos:
            fps = (video[0]["fps"] or DEFAULT_FPS) / self.stride
            tracker = assemble(None, fps, appearance="none") if len(video) > 1 else None
            for frame in video:
                known = [
                    _instance(
                        box["bbox"], UNKNOWN if box["ignore_flag"] else own[box["bbox_label"]], box["instance_id"]
                    )
                    for box in frame["instances"]
                    if box["bbox_label"] >= 0 and not box["visibility"] < source.visibility_thr
                ]
                frame.update(fps=fps, instances=known + self._others(next(detected), known, tracker))
        return videos

    def _others(self, detected: list[list[Any]], known: list[Any], tracker: Any) -> list[dict[str, Any]]:
        """The instances for those `detected` boxes that are not among the `known` ones."""
        detected = [box for box in detected if kind_of(box[5]) in self._labels]
        rows = np.array([box[:5] for box in detected], float).reshape(-1, 5)
        labels = np.array([self._labels[kind_of(box[5])] for box in detected], int)
        boxes = np.array([box["bbox"] for box in known if box["bbox_label"] != UNKNOWN], float).reshape(-1, 4)
        is_alike = labels[:, None] == [box["bbox_label"] for box in known if box["bbox_label"] != UNKNOWN]
        is_part = (is_alike & (intersections(rows[:, None, :4], boxes) > PART_SHARE * areas(rows)[:, None])).any(1)
        is_new = ~is_part & (pairwise_iou(rows[:, :4], boxes).max(1, initial=0) < SAME_IOU)
        is_labelled = np.isin(labels, [self._labels[kind_of(name)] for name in self.labelled])

        sure, ids = np.flatnonzero(is_new & ~is_labelled & (rows[:, 4] >= SURE)), np.full(len(rows), UNKNOWN)
        if tracker is None:
            ids[sure] = sure
        else:
            tracks = tracker.update(rows[sure], labels[sure])
            ids[sure[tracks.detection_indices]] = tracks.ids
        kept = np.flatnonzero(is_new & (rows[:, 4] >= np.where(is_labelled, LIKELY, POSSIBLE)))
        labels[ids == UNKNOWN] = UNKNOWN
        return [_instance(rows[index, :4].tolist(), int(labels[index]), FIRST_ID + int(ids[index])) for index in kept]

    def _detected(self, paths: list[str]) -> list[list[list[Any]]]:
        """For each image, rows of x1 y1 x2 y2, the score and the class's name."""
        if self.store is None:
            return [[] for _ in paths]
        store = Path(self.data_root or "") / self.store
        keys = [sha256(Path(path).read_bytes()).hexdigest()[:20] for path in paths]  # so that the data may move
        found = json.loads(store.read_text()) if store.is_file() else {}
        if missing := {key: path for key, path in zip(keys, paths, strict=True) if key not in found}:
            detector = load_detector("detr", cfg_options={"model.detector.pipeline.1.scale": self.scale})
            detector.settings = detector.settings.taking({"detection_score": POSSIBLE, "nms_thr": 0.7})
            for key, path in missing.items():
                boxes = detector(View(None, read_image(Path(path))), None)  # type: ignore[arg-type]
                rows = zip(boxes.rows.astype(float).round(3).tolist(), boxes.labels.tolist(), strict=True)
                found[key] = [[*row, detector.names[label]] for row, label in rows]
            with whole_file(store) as partial:
                partial.write_text(json.dumps(found))
        return [found[key] for key in keys]


def _instance(bbox: Sequence[float], label: int, identity: int) -> dict[str, Any]:
    facts = {"ignore_flag": 0, "visibility": np.nan, "distance": np.nan}
    return facts | {"bbox": bbox, "bbox_label": label, "instance_id": identity}
