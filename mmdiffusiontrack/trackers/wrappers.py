"""Mixins that put TrackFlow in place of the IoU cost, the same for mmdet's and mmtrack's trackers."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.structures import InstanceData
from torch import Tensor

from mmdiffusiontrack.clock import Clock
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.detections import DetectionChecker, as_array, as_rows
from mmdiffusiontrack.io.limits import MAX_WRAPPED_BOXES, MAX_WRAPPED_PAIRS
from mmdiffusiontrack.io.samples import clock_of, cues_of, image_size_of
from mmdiffusiontrack.structures import Detections
from mmdiffusiontrack.trackers.assignment import assign
from mmdiffusiontrack.trackers.trackflow.layout import BOX, CORNERS
from mmdiffusiontrack.trackers.trackflow.memory import FlowMemory, Links, Observed
from mmdiffusiontrack.trackers.trackflow.settings import FlowSettings, log_odds


class FlowWrapper:
    """Checks the input, and keeps a FlowMemory in step with the parent's tracks. List it before the parent.

    Detections may carry `distances`, their `deviations`, `embeds`, or a field named after another cue of the weights.
    Other keywords go to the parent, whose IoU thresholds apply only to rounds that still use IoU.

    Args:
        weights: A shipped name or a `.onnx` file. None puts the parent's own cost back.
        link_probability: Least probability of a link.
        max_lost_seconds: If given, replaces the parent's `num_frames_retain`.
        fps: If given, replaces the samples' own `fps`. With neither, 30.
        match_across_classes: Whether a track may take a detection of another class.
        correct_boxes: Whether to report TrackFlow's boxes, not the detections' own. By default, as its file says.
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
        correct_boxes: bool | None = None,
        **options: Any,
    ) -> None:
        self.memory = None if weights is None else FlowMemory(weights)
        self.least_logit = log_odds(FlowSettings(link_probability=link_probability).link_probability)
        own = self.memory is not None and FlowSettings(**self.memory.graph.description["settings"]).correct_boxes
        self.correct_boxes = own if correct_boxes is None else correct_boxes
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
        self._clock = Clock()
        self._links: Links | None = None

    def track(self, *args: Any, **kwargs: Any) -> InstanceData:
        """The parent's `track`. The result also has `detection_indices`."""
        sample = kwargs.get("data_sample") or next(arg for arg in args if hasattr(arg, self.detections_field))
        found, (time, fps), frame_id = (
            sample.get(self.detections_field),
            clock_of(sample, self.fps),
            int(sample.frame_id),
        )
        check, clock = (DetectionChecker(), Clock()) if frame_id == 0 else (self._check, self._clock)
        clock = clock.at(time, fps)
        rows = as_rows(torch.cat([found.bboxes, found.scores[:, None]], 1))
        kept = check(rows, self._score_floor())
        _check_crowding(len(self.tracks) * (frame_id > 0), len(kept))
        if frame_id == 0:
            self.reset()
        labels = torch.zeros_like(found.labels) if self.match_across_classes else found.labels
        clean = InstanceData(bboxes=found.bboxes[kept], scores=found.scores[kept], labels=labels[kept])
        retained = (
            self.num_frames_retain if self.max_lost_seconds is None else max(round(self.max_lost_seconds * fps), 2)
        )
        observed = links = None
        if (memory := self.memory) is not None:
            cues = cues_of(found, memory.cue_names) | self._own_cues(found, kept, args, kwargs)
            cues = {name: as_array(values, name) for name, values in cues.items()}
            deviations = as_array(found.deviations, "deviations") if "deviations" in found else None
            seen = Detections(rows, labels.cpu().numpy(), {}, cues, deviations=deviations)
            observed = memory.observe(clock, seen.take(kept))
            pairs, size = memory.candidates(observed, within_class=True), image_size_of(sample)
            links = memory.score(observed, *pairs, size) if len(kept) else None
        self._check, self._clock, self.num_frames_retain = check, clock, retained  # nothing can be refused any more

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

        self._links = None
        for missed in range(self._last_frame + 1, frame_id):
            if not self.tracks:
                break
            run_parent(missed, _nothing(clean))
        self._columns = _ColumnFinder(clean)
        self._links = links
        result = run_parent(frame_id, clean if len(kept) else _nothing(clean))

        columns = self._columns(result.bboxes, result.scores, result.labels)
        if observed is not None and links is not None:
            boxes = self._remember(observed, links, result.instances_id.cpu().numpy(), columns, size)
            result.bboxes = result.bboxes.new_tensor(boxes) if self.correct_boxes else result.bboxes
        if memory is not None:
            memory.table.keep(np.array([i in self.tracks for i in memory.table.ids.tolist()], bool))
        self._trim_histories()
        self._last_frame = frame_id
        result.detection_indices = indices = torch.as_tensor(kept[columns], device=result.bboxes.device)
        for name in {"labels", "distances", "deviations"}.intersection(found.keys()):
            setattr(result, name, found.get(name)[indices])
        return result

    def _track(self, *args: Any, **kwargs: Any) -> InstanceData:
        return super().track(*args, **kwargs)  # type: ignore[misc]

    def _score_floor(self) -> float:
        """The parent uses no detection below this score, so none may count as a rival."""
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
            offered = np.full(self._columns.count, -1)
            offered[self._columns(bboxes, scores, labels)] = np.arange(len(bboxes))
            columns = offered[links.columns]
            chosen = assign(rows, columns, (links.logits - self.least_logit) * ((rows >= 0) & (columns >= 0)))
            of_tracks[rows[chosen]], of_detections[columns[chosen]] = columns[chosen], rows[chosen]
        return of_tracks, of_detections

    def _remember(
        self, observed: Observed, links: Links, ids: np.ndarray, columns: np.ndarray, size: Any
    ) -> np.ndarray:
        """Follow the parent, which gave the detections `columns` these `ids`. Returns their corrected boxes."""
        assert self.memory is not None
        memory, table = self.memory, self.memory.table
        known = {track_id: row for row, track_id in enumerate(table.ids.tolist())}
        rows = np.array([known.get(track_id, -1) for track_id in ids.tolist()], int)
        owners, is_new = np.full(len(observed.rows), -1), rows < 0
        owners[columns] = rows
        chosen = np.flatnonzero(links.rows == owners[links.columns])
        if len(chosen) + is_new.sum() < len(ids):  # some of its links were no candidates
            others = np.setdiff1d(columns[~is_new], links.columns[chosen])
            links = memory.score(
                observed, np.append(links.rows, owners[others]), np.append(links.columns, others), size
            )
            chosen = np.flatnonzero(links.rows == owners[links.columns])
        memory.advance(observed, links, chosen)
        if is_new.any():
            rows[is_new] = memory.start(observed, links, columns[is_new])
            table.ids[rows] = ids
        return table.states[rows, BOX].dot(CORNERS)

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


def _check_crowding(tracks: int, boxes: int) -> None:
    if boxes > MAX_WRAPPED_BOXES or tracks * boxes > MAX_WRAPPED_PAIRS:
        raise InputError(
            f"{boxes:,} boxes and {tracks:,} tracks are above the limit of {MAX_WRAPPED_BOXES:,} boxes and "
            f"{MAX_WRAPPED_PAIRS:,} pairs for mmdet's trackers, which compare them all. The model trackflow takes more."
        )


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
        self.count, self.columns = len(detections), defaultdict(list)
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
