"""Labelled sequences without images, with real detections where there are any."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from mmdiffusiontrack.datasets.video_dataset import half_range, is_selected
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.evaluation.rules import DISTRACTORS, guess_benchmark, match_boxes
from mmdiffusiontrack.io import kitti
from mmdiffusiontrack.io.camera_files import read_camera_motion
from mmdiffusiontrack.io.mot import NO_CLASS, Boxes, read_column, read_detections, read_tracks
from mmdiffusiontrack.io.sequences import find_sequences
from mmdiffusiontrack.registry import DATASETS

NOBODY = -1


@dataclass(frozen=True)
class LabelledSequence:
    name: str
    fps: float
    frames: range  # from 1
    truth: Boxes
    detections: Boxes | None = None  # their `ids` are those of the objects they cover, or NOBODY
    camera_motion: np.ndarray | None = None  # (last frame + 1, 2, 3)
    images: list[Path] = field(default_factory=list)
    cues: dict[str, np.ndarray] = field(default_factory=dict)  # a user's own: a row per detection


def identify(truth: Boxes, detections: Boxes) -> Boxes:
    """`detections` with the id and distance of the object that each covers."""
    owners = np.full(len(detections), -1)
    for class_id in np.unique(detections.classes):
        found = np.flatnonzero(detections.classes == class_id)
        among = np.flatnonzero((truth.classes == class_id) | (truth.classes == NO_CLASS) | (class_id == NO_CLASS))
        owners[found] = np.append(among, -1)[match_boxes(truth[among], detections[found])]
    identities = np.unique(truth.ids, return_inverse=True)[1]
    distances = np.where(
        np.isnan(detections.distances), np.append(truth.distances, np.nan)[owners], detections.distances
    )
    return replace(detections, ids=np.append(identities, NOBODY)[owners], distances=distances)


def _usable(boxes: Boxes) -> Boxes:
    return boxes[np.isfinite(boxes.bboxes).all(1) & (boxes.bboxes[:, 2:] - boxes.bboxes[:, :2] >= 1).all(1)]


@DATASETS.register_module()
class MOTLabels:
    """The sequences of a MOTChallenge folder, for `AssociationDataset`.

    Args:
        data_root: What the other paths are relative to.
        labels: The folder of sequence folders.
        detections: A folder of `<sequence>.txt`, or "public" for each sequence's `det/det.txt`. If None, simulated.
        camera_motion: A folder of `<sequence>.txt`, if known.
        sequences: Names or glob patterns to use, and `exclude` those to leave out.
        half: "first" or "second", to use that half of each sequence.
        fps: For sequences without a `seqinfo.ini`.
        cue_columns: For each of a user's own cues, its column in the detection files, counted from 1.
        may_start_at_zero: Whether labels may count their frames from 0, as MOTSynth's may.
        weight: This source's share of the training clips.
    """

    def __init__(
        self,
        labels: str,
        data_root: str = "",
        detections: str | None = None,
        camera_motion: str | None = None,
        sequences: Sequence[str] | None = None,
        exclude: Sequence[str] = (),
        half: str | None = None,
        fps: float | None = None,
        cue_columns: dict[str, int] | None = None,
        may_start_at_zero: bool = False,
        weight: float = 1.0,
    ) -> None:
        self.weight, self.sequences, root = weight, [], Path(data_root)
        for sequence in find_sequences(root / labels):
            name = sequence.name
            if not is_selected(name, sequences) or is_selected(name, exclude):
                continue
            if sequence.labels is None:
                raise InputError(f"{sequence.folder} has no gt/gt.txt.")
            if not (rate := fps or sequence.fps):
                raise InputError(f"{sequence.folder} states no frame rate. Give fps, or frameRate in its seqinfo.ini.")
            truth = read_tracks(sequence.labels, sequence.length, may_start_at_zero)
            length = sequence.length or truth.last_frame
            kept = half_range(half, length)
            # Detectors find a benchmark's distractors too, and they move like anyone else.
            people = np.isin(truth.classes, DISTRACTORS.get(guess_benchmark(name, truth), ())) & bool(detections)
            truth = _usable(
                truth[((truth.scores != 0) | people) & (truth.frames > kept.start) & (truth.frames <= kept.stop)]
            )
            found, cues = None, {}
            if detections:
                path = sequence.folder / "det/det.txt" if detections == "public" else root / detections
                path = path / f"{name}.txt" if path.is_dir() else path
                found = read_detections(path, sequence.length)
                found = _usable(replace(found, ids=np.arange(len(found))))
                found = found[(found.frames > kept.start) & (found.frames <= kept.stop)]
                cues = {cue: read_column(path, column)[found.ids] for cue, column in (cue_columns or {}).items()}
                if people.any():
                    found = replace(found, classes=np.full(len(found), NO_CLASS))
                found = identify(truth, found)
            motion = read_camera_motion(root / camera_motion / f"{name}.txt", length) if camera_motion else None
            if len(truth):
                frames = range(kept.start + 1, kept.stop + 1)
                self.sequences.append(LabelledSequence(name, rate, frames, truth, found, motion, sequence.images, cues))
        if not self.sequences:
            raise InputError(
                f"{root / labels} holds no labelled sequences" + (f" named {sequences}." if sequences else ".")
            )


@DATASETS.register_module()
class KittiTrackLabels:
    """KITTI's cars and pedestrians, with their distances, for `AssociationDataset`.

    Args:
        labels: The `label_02` folder.
        detections: A folder with `Car/<sequence>.txt` and `Pedestrian/<sequence>.txt`. If None, simulated.
    """

    def __init__(
        self,
        labels: str,
        sequences: Sequence[str],
        data_root: str = "",
        detections: str | None = None,
        weight: float = 1.0,
    ) -> None:
        self.weight, self.sequences, root = weight, [], Path(data_root)
        car, van, pedestrian, sitting = (kitti.CLASSES[name] for name in ("car", "van", "pedestrian", "person"))
        for name in sequences:
            truth = kitti.read_kitti(root / labels / f"{name}.txt").boxes
            frames = range(1, truth.last_frame + 1)
            truth = _usable(truth[np.isin(truth.classes, (car, van, pedestrian, sitting))])
            truth = replace(truth, classes=np.where(np.isin(truth.classes, (car, van)), car, pedestrian))
            found = (
                identify(truth, _usable(kitti.read_kitti_detections(root / detections, name))) if detections else None
            )
            self.sequences.append(LabelledSequence(name, kitti.FPS, frames, truth, found))
