"""Labelled sequences without images, with real detections where there are any."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from mmdiffusiontrack.datasets.video_dataset import half_range, is_selected
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.evaluation.rules import DISTRACTORS, PEDESTRIAN, guess_benchmark, same_frame_pairs
from mmdiffusiontrack.io import kitti
from mmdiffusiontrack.io.camera_files import read_camera_motion
from mmdiffusiontrack.io.mot import NO_CLASS, Boxes, read_column, read_detections, read_tracks
from mmdiffusiontrack.io.sequences import find_sequences
from mmdiffusiontrack.models.trackflow.identities import NOBODY
from mmdiffusiontrack.registry import DATASETS
from mmdiffusiontrack.trackers.assignment import assign
from mmdiffusiontrack.trackers.boxes import areas, intersections, iou

MIN_IOU, SCORE_WEIGHT = 0.35, 0.4  # of a detection that covers an object; of two, the stronger one is its box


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
    image_size: tuple[int, int] | None = None  # width and height
    is_cut_by_border: bool = True  # whether its boxes already end at the border as they should


def overlapping_pairs(a: Boxes, b: Boxes) -> tuple[np.ndarray, np.ndarray]:
    """Row indices of every pair from `a` and `b` that shares a frame and some area, in row-major order."""
    rows, columns = same_frame_pairs(a, b)
    for low, high in ((0, 2), (1, 3)):
        meet = (a.bboxes[:, low][rows] < b.bboxes[:, high][columns]) & (
            b.bboxes[:, low][columns] < a.bboxes[:, high][rows]
        )
        rows, columns = rows[meet], columns[meet]
    return rows, columns


def identify(truth: Boxes, detections: Boxes) -> Boxes:
    """`detections` with the id, and the distance if they have none, of the object that each covers."""
    owners = np.full(len(detections), -1)
    for start in range(int(truth.frames[0]), truth.last_frame + 1, 200) if len(truth) else ():  # bounds the pairs
        first, end = np.searchsorted(truth.frames, (start, start + 200))
        rows, columns = overlapping_pairs(truth[first:end], detections)
        rows += first
        overlaps, classes = (
            iou(truth.bboxes[rows], detections.bboxes[columns]),
            (truth.classes[rows], detections.classes[columns]),
        )
        fits = (overlaps >= MIN_IOU) & ((classes[0] == classes[1]) | (np.minimum(*classes) == NO_CLASS))
        chosen = assign(rows, columns, fits * (overlaps + SCORE_WEIGHT * detections.scores[columns]))
        owners[columns[chosen]] = rows[chosen]
    distances = np.where(
        np.isnan(detections.distances), np.append(truth.distances, np.nan)[owners], detections.distances
    )
    return replace(detections, ids=np.append(truth.ids, NOBODY)[owners], distances=distances)


def _numbered(truth: Boxes) -> Boxes:
    """With ids from 0."""
    return replace(truth, ids=np.unique(truth.ids, return_inverse=True)[1])


def _is_ignored(found: Boxes, path: Path) -> np.ndarray:
    """Which of `found` cover no object, and lie in one of the unlabelled regions of the file, if it exists."""
    is_ignored = np.zeros(len(found), bool)
    if path.is_file():
        regions = read_detections(path)
        rows, columns = overlapping_pairs(found, regions)
        is_ignored[rows[intersections(found.bboxes[rows], regions.bboxes[columns]) > areas(found.bboxes[rows]) / 2]] = (
            True
        )
    return is_ignored & (found.ids == NOBODY)


class LabelledSource:
    """Labelled sequences to draw clips from."""

    sequences: list[LabelledSequence]

    def draw(
        self, random: np.random.Generator, frames_at: Callable[[float], tuple[int, int]]
    ) -> tuple[LabelledSequence, np.ndarray]:
        """A sequence and some of its frames. `frames_at` gives a clip's stride and length, for a frame rate."""
        lengths = np.sqrt([len(sequence.frames) for sequence in self.sequences])
        sequence = self.sequences[random.choice(len(lengths), p=lengths / lengths.sum())]
        stride, length = frames_at(sequence.fps)
        frames = np.array(sequence.frames)[random.integers(min(stride, len(sequence.frames))) :: stride]
        # A clip may overhang the ends a little, so that their frames are drawn too.
        start = random.integers(-length // 4, max(len(frames) - length * 3 // 4, 0))
        return sequence, frames[max(start, 0) : start + length]


def _usable(boxes: Boxes) -> Boxes:
    return boxes[np.isfinite(boxes.bboxes).all(1) & (boxes.bboxes[:, 2:] - boxes.bboxes[:, :2] >= 1).all(1)]


@DATASETS.register_module()
class MOTLabels(LabelledSource):
    """The sequences of a MOTChallenge folder, for `AssociationDataset`.

    Args:
        data_root: What the other paths are relative to.
        labels: The folder of sequence folders.
        detections: A folder of `<sequence>.txt`, or "public" for each sequence's `det/det.txt`. If None, simulated.
        detected_classes: Of the detections' classes, those to use, for labels of one class.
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
        detected_classes: Sequence[int] | None = None,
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
            distractors = DISTRACTORS.get(guess_benchmark(name, truth))
            is_extra = np.isin(truth.classes, distractors) if distractors else truth.scores == 0
            is_object = (truth.scores != 0) | (is_extra & bool(detections))
            truth = _numbered(_usable(truth[is_object & (truth.frames > kept.start) & (truth.frames <= kept.stop)]))
            if distractors:
                truth = replace(truth, classes=np.full(len(truth), PEDESTRIAN))
            found, cues = None, {}
            if detections:
                path = sequence.folder / "det/det.txt" if detections == "public" else root / detections
                path = path / f"{name}.txt" if path.is_dir() else path
                found = read_detections(path, sequence.length)
                found = _usable(replace(found, ids=np.arange(len(found))))
                found = found[(found.frames > kept.start) & (found.frames <= kept.stop)]
                if detected_classes:
                    found = found[np.isin(found.classes, detected_classes)]
                if detected_classes or distractors:
                    found = replace(found, classes=np.full(len(found), NO_CLASS))
                rows, found = found.ids, identify(truth, found)
                counts = ~_is_ignored(found, sequence.labels.with_name("ignore.txt"))
                cues = {cue: read_column(path, column)[rows[counts]] for cue, column in (cue_columns or {}).items()}
                found = found[counts]
                if (found.classes == NO_CLASS).all():
                    truth = replace(truth, classes=np.full(len(truth), NO_CLASS))
            motion = read_camera_motion(root / camera_motion / f"{name}.txt", length) if camera_motion else None
            if len(truth):
                frames = range(kept.start + 1, kept.stop + 1)
                facts = found, motion, sequence.images, cues, sequence.image_size
                self.sequences.append(LabelledSequence(name, rate, frames, truth, *facts))
        if not self.sequences:
            raise InputError(
                f"{root / labels} holds no labelled sequences" + (f" named {sequences}." if sequences else ".")
            )


@DATASETS.register_module()
class KittiTrackLabels(LabelledSource):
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
            truth = _numbered(_usable(truth[np.isin(truth.classes, (car, van, pedestrian, sitting))]))
            truth = replace(truth, classes=np.where(np.isin(truth.classes, (car, van)), car, pedestrian))
            found = (
                identify(truth, _usable(kitti.read_kitti_detections(root / detections, name))) if detections else None
            )
            self.sequences.append(LabelledSequence(name, kitti.FPS, frames, truth, found))
