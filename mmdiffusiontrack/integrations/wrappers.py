"""Mixins that put TrackFlow in place of the IoU cost, the same for mmdet's and mmtrack's trackers."""

import math
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.structures import InstanceData
from torch import Tensor

from mmdiffusiontrack.association.assignment import assign
from mmdiffusiontrack.association.flow_memory import CONFIRMED, FlowMemory, Links, Observed
from mmdiffusiontrack.integrations.samples import clock_of, cues_of
from mmdiffusiontrack.io.detections import DetectionChecker, check_time


class FlowWrapper:
    """Checks the input, and keeps a FlowMemory in step with the parent's tracks. List it before the parent.

    Detections may carry `distances`, `embeds`, or a field named after any other cue of the weights.
    Other keywords go to the parent, whose IoU thresholds apply only to rounds that still use IoU.

    Args:
        weights: A shipped name or a `.onnx` file. None puts the parent's own cost back.
        link_probability: Least probability of a link.
        max_lost_seconds: If given, replaces the parent's `num_frames_retain`.
        fps: If given, replaces the samples' own `fps`. With neither, 30.
        match_across_classes: Whether a track may take a detection of another class.
    """

    detections_field = "pred_instances"
    _is_in_parent = False
    # The parent's.
    tracks: dict[int, Any]
    num_frames_retain: int
    num_tentatives: int

    def __init__(
        self,
        weights: str | Path | None = "trackflow",
        link_probability: float = 0.1,
        max_lost_seconds: float | None = None,
        fps: float | None = None,
        match_across_classes: bool = False,
        **options: Any,
    ) -> None:
        self.memory = None if weights is None else FlowMemory(weights)
        self.least_logit = math.log(link_probability / (1 - link_probability))
        self.max_lost_seconds, self.fps, self.match_across_classes = max_lost_seconds, fps, match_across_classes
        super().__init__(**options)
        if self.memory is not None:
            self.kf = _IdleFilter()

    def reset(self) -> None:
        super().reset()  # type: ignore[misc]
        if self._is_in_parent:  # which resets again on frame 0, when our part is under way
            return
        if self.memory is not None:
            self.memory.reset()
        self._check = DetectionChecker()
        self._last_frame: int = -1
        self._last_time: float | None = None
        self._links: Links | None = None

    def track(self, *args: Any, **kwargs: Any) -> InstanceData:
        """The parent's `track`. The result also has `detection_indices`."""
        sample = kwargs.get("data_sample") or next(arg for arg in args if hasattr(arg, self.detections_field))
        found, (time, fps), frame_id = (
            sample.get(self.detections_field),
            clock_of(sample, self.fps),
            int(sample.frame_id),
        )
        check = DetectionChecker() if frame_id == 0 else self._check
        detections, usable = check(torch.cat([found.bboxes, found.scores[:, None]], 1))
        if frame_id == 0:
            self.reset()
            self._check = check
        check_time(time, self._last_time)
        kept = (usable & (detections[:, 4] > self._score_floor())).nonzero()[0]
        labels = torch.zeros_like(found.labels) if self.match_across_classes else found.labels
        clean = InstanceData(bboxes=found.bboxes[kept], scores=found.scores[kept], labels=labels[kept])
        observed = None
        if self.memory is not None:
            cues = cues_of(found, self.memory.cues) | self._own_cues(found, kept, args, kwargs)
            observed = self.memory.observe(time, detections, labels.cpu().numpy(), cues, kept)

        def run_parent(number: int, instances: InstanceData) -> InstanceData:
            stand_in = type(sample)(
                metainfo={key: sample.get(key) for key in ("img_shape", "scale_factor")} | {"frame_id": number}
            )
            setattr(stand_in, self.detections_field, instances)
            arguments = [stand_in if arg is sample else arg for arg in args]
            keywords = kwargs | {"data_sample": stand_in} if "data_sample" in kwargs else kwargs
            self._is_in_parent = True
            try:
                return self._track(*arguments, **keywords)
            finally:
                self._is_in_parent = False

        if self.max_lost_seconds is not None:
            self.num_frames_retain = max(round(self.max_lost_seconds * fps), 2)
        self._links = None
        for missed in range(self._last_frame + 1, frame_id):
            if not self.tracks:
                break
            run_parent(missed, _nothing(clean))
        self._columns = _ColumnFinder(clean)
        if self.memory is not None and observed is not None:
            self.memory.table.keep(np.array([i in self.tracks for i in self.memory.table.ids.tolist()], bool))
            self._links = self.memory.candidates(observed, within_class=True)
        result = run_parent(frame_id, clean if len(kept) else _nothing(clean))

        columns = self._columns(result.bboxes, result.scores, result.labels)
        if observed is not None:
            self._remember(observed, result.instances_id.cpu().numpy(), columns)
        self._trim_histories()
        self._last_frame, self._last_time = frame_id, time
        result.detection_indices = indices = torch.as_tensor(kept[columns], device=result.bboxes.device)
        for name in {"labels", "distances", "deviations"}.intersection(found.keys()):
            setattr(result, name, found.get(name)[indices])
        return result

    def _track(self, *args: Any, **kwargs: Any) -> InstanceData:
        return super().track(*args, **kwargs)  # type: ignore[misc]

    def _score_floor(self) -> float:
        """The parent uses no detection at or below this score, so none may count as a rival."""
        return self.obj_score_thr - 1e-6  # type: ignore[attr-defined]

    def _own_cues(self, found: InstanceData, kept: np.ndarray, args: Any, kwargs: Any) -> dict[str, Any]:
        return {}

    def _assign_by_flow(
        self, ids: list[int], bboxes: Tensor, labels: Tensor, scores: Tensor
    ) -> tuple[np.ndarray, np.ndarray]:
        """As the parents' `assign_ids`: each track's detection and each detection's track, or -1."""
        of_tracks, of_detections = np.full(len(ids), -1), np.full(len(bboxes), -1)
        if self.memory is not None and (links := self._links) is not None and len(ids) and len(bboxes):
            position = {track_id: index for index, track_id in enumerate(ids)}
            rows = np.array([position.get(track_id, -1) for track_id in self.memory.table.ids.tolist()], int)[
                links.rows
            ]
            offered = np.full(len(links.birth_logits), -1)
            offered[self._columns(bboxes, scores, labels)] = np.arange(len(bboxes))
            columns = offered[links.columns]
            chosen = assign(rows, columns, (links.logits - self.least_logit) * ((rows >= 0) & (columns >= 0)))
            of_tracks[rows[chosen]], of_detections[columns[chosen]] = columns[chosen], rows[chosen]
        return of_tracks, of_detections

    def _remember(self, observed: Observed, ids: np.ndarray, columns: np.ndarray) -> None:
        """Follow the parent's decisions, some of which may be links that were no candidates."""
        assert self.memory is not None and self._links is not None
        memory, table, links = self.memory, self.memory.table, self._links
        owners = np.full(len(observed.rows), -1)
        owners[columns] = ids
        known = np.isin(ids, table.ids)
        chosen = np.flatnonzero(table.ids[links.rows] == owners[links.columns])
        if len(chosen) < known.sum():
            order = table.ids.argsort()
            rows = order[np.searchsorted(table.ids, ids[known], sorter=order)]
            links = memory.score(observed, rows, columns[known], (observed.time - table.seen).astype(np.float32))
            chosen = np.arange(len(rows))
        memory.take(observed, links, chosen)
        if not known.all():
            rows = memory.start(observed, columns[~known])
            table.ids[rows] = ids[~known]
        table.states[:, CONFIRMED] = [i in self.tracks and not self.tracks[i].tentative for i in table.ids.tolist()]

    def _trim_histories(self) -> None:
        """Parents keep every past box of a track, but read only the last few."""
        reid = getattr(self, "reid", None) or {}
        needed = (
            self.num_frames_retain
            + self.num_tentatives
            + getattr(self, "vel_delta_t", 0)
            + (reid.get("num_samples") or 0)
            + 2
        )
        for track in self.tracks.values():
            if len(track["frame_ids"]) > 2 * needed or len(track.get("obs", ())) > 2 * needed:
                for history in track.values():
                    if isinstance(history, list):
                        del history[:-needed]


def _nothing(like: InstanceData) -> InstanceData:
    """Parents neither predict nor notice gaps without a detection, so they get this one, which is too weak to use."""
    bboxes, scores = like.bboxes.new_tensor([[0, 0, 1, 1]]), like.scores.new_full((1,), -1)
    return InstanceData(bboxes=bboxes, scores=scores, labels=like.labels.new_zeros(1))


class _IdleFilter:
    """Stands in for a parent's Kalman filter, which takes half of its time and serves only the IoU cost."""

    def initiate(self, box: np.ndarray) -> tuple[np.ndarray, None]:
        return np.zeros(8), None

    def update(self, mean: np.ndarray, *_: Any) -> tuple[np.ndarray, None]:
        return mean, None

    predict = update


class _ColumnFinder:
    """Parents pass on subsets of the detections without their indices. This finds them again."""

    def __init__(self, detections: InstanceData) -> None:
        self.columns = defaultdict(list)
        for column, key in enumerate(self._keys(detections.bboxes, detections.scores, detections.labels)):
            self.columns[key].append(column)

    @staticmethod
    def _keys(bboxes: Tensor, scores: Tensor, labels: Tensor) -> Any:
        return zip(map(tuple, bboxes.tolist()), scores.tolist(), labels.tolist(), strict=True)

    def __call__(self, bboxes: Tensor, scores: Tensor, labels: Tensor) -> np.ndarray:
        unused: dict[Any, Any] = {}  # identical detections each get their own column
        return np.array(
            [next(unused.setdefault(k, iter(self.columns[k]))) for k in self._keys(bboxes, scores, labels)], int
        )


class FlowByte(FlowWrapper):
    """ByteTrack's three rounds, each on TrackFlow."""

    def _score_floor(self) -> float:
        return min(*self.obj_score_thrs.values(), self.init_track_thr) - 1e-6  # type: ignore[attr-defined]

    def assign_ids(
        self, ids: list[int], bboxes: Tensor, labels: Tensor, scores: Tensor, *args: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        if self.memory is None:
            return super().assign_ids(ids, bboxes, labels, scores, *args)  # type: ignore[misc]
        return self._assign_by_flow(ids, bboxes, labels, scores)


class FlowOCSORT(FlowWrapper):
    """TrackFlow replaces OC-SORT's IoU and direction terms. Its recovery round stays on IoU."""

    def _score_floor(self) -> float:
        return min(self.obj_score_thr, self.init_track_thr) - 1e-6  # type: ignore[attr-defined]

    def ocm_assign_ids(
        self, ids: list[int], bboxes: Tensor, labels: Tensor, scores: Tensor, *args: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        if self.memory is None:
            return super().ocm_assign_ids(ids, bboxes, labels, scores, *args)  # type: ignore[misc]
        return self._assign_by_flow(ids, bboxes, labels, scores)


class FlowSORT(FlowWrapper):
    """One TrackFlow round over all retained tracks replaces SORT's IoU round and DeepSORT's appearance round."""

    reid: dict[str, Any] | None
    obj_score_thr: float
    num_tracks: int
    positional = ("model", "img", "data_sample", "data_preprocessor", "rescale")  # of the parent's `track`

    def _own_cues(self, found: InstanceData, kept: np.ndarray, args: Any, kwargs: Any) -> dict[str, Any]:
        """With DeepSORT's `reid` setting, the model's embeddings of the detections."""
        if not self.reid or not len(kept):
            return {}
        given = dict(zip(self.positional, args, strict=False)) | kwargs
        image, metainfo = given["img"], given["data_sample"].metainfo
        if self.reid.get("img_norm_cfg"):
            image = _renormalised(image, given["data_preprocessor"], self.reid["img_norm_cfg"])
        crops = self.crop_imgs(image, metainfo, found.bboxes[kept].clone(), given.get("rescale", False))  # type: ignore[attr-defined]
        with torch.no_grad():
            embeddings = given["model"].reid(crops, mode="tensor")
        everyone = embeddings.new_zeros(len(found), embeddings.shape[1])
        everyone[kept] = embeddings
        return {"appearance": everyone}

    def _track(self, *args: Any, **kwargs: Any) -> InstanceData:
        if self.memory is None:
            return super()._track(*args, **kwargs)
        given = dict(zip(self.positional, args, strict=False)) | kwargs
        found = given["data_sample"].get(self.detections_field)
        found = found[found.scores > self.obj_score_thr]
        owners = self._assign_by_flow(list(self.tracks), found.bboxes, found.labels, found.scores)[1]
        ids = np.array([*self.tracks, -1])[owners]
        ids[owners < 0] = self.num_tracks + np.arange(new := int((owners < 0).sum()))
        self.num_tracks += new
        found.instances_id = torch.as_tensor(ids, device=found.labels.device)
        columns = {name: found.get(name) for name in ("bboxes", "scores", "labels")}
        self.update(ids=found.instances_id, **columns, frame_ids=given["data_sample"].frame_id)  # type: ignore[attr-defined]
        return found


def _renormalised(image: Tensor, old: dict[str, Any], new: dict[str, Any]) -> Tensor:
    """`image` (1, 3, H, W), from the detector's normalisation to the re-identification model's."""

    def per_channel(values: Any) -> Tensor:
        return image.new_tensor(values).view(3, 1, 1)

    if old.get("mean") is not None:
        image = image * per_channel(old["std"]) + per_channel(old["mean"])
    if bool(old.get("bgr_to_rgb") or old.get("rgb_to_bgr")) != new.get("to_rgb", True):
        image = image.flip(1)
    return (image - per_channel(new["mean"])) / per_channel(new["std"])
