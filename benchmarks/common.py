"""What the benchmarks share: the data sets, and other libraries' trackers behind our interface."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mmdiffusiontrack import Tracker, Tracks, create_tracker
from mmdiffusiontrack.apis.tracking import track_detections
from mmdiffusiontrack.evaluation.result_files import apply_mot_rules
from mmdiffusiontrack.evaluation.scoring import score
from mmdiffusiontrack.io.camera_files import read_camera_motion
from mmdiffusiontrack.io.mot import Boxes, read_detections, read_tracks
from mmdiffusiontrack.io.sequences import find_sequences
from mmdiffusiontrack.trackers.linker import Linker

# Under the data folder: labels, and the name of the folder of their detections.
DATA_SETS = {"MOT17": ("MOT17/val_half", "MOT17-val_half"), "DanceTrack": ("DanceTrack/val", "DanceTrack-val")}
PEERS = {
    "trackers-botsort": ("BoTSORTTracker", {"enable_cmc": False}),
    "trackers-cbiou": ("CBIoUTracker", {}),
    "trackers-ocsort": ("OCSORTTracker", {}),
    "trackers-bytetrack": ("ByteTrackTracker", {}),
}


@dataclass(frozen=True)
class Video:
    name: str
    fps: float
    image_size: tuple[int, int] | None
    truth: Boxes
    detections: Boxes
    camera_motion: np.ndarray | None


def load(data: Path, name: str, with_camera_motion: bool = False) -> list[Video]:
    labels, folder = DATA_SETS[name]
    motions = data / "camera_motion" / folder if with_camera_motion else None
    return load_sequences(data / labels, data / "detections" / folder, motions)


def load_sequences(labels: Path, detections: Path | None = None, motions: Path | None = None) -> list[Video]:
    """Without a folder of `detections`, each sequence's own det/det.txt."""
    return [
        Video(
            sequence.name,
            sequence.fps,
            sequence.image_size,
            read_tracks(sequence.labels),
            read_detections(detections / f"{sequence.name}.txt" if detections else sequence.folder / "det/det.txt"),
            motions and read_camera_motion(motions / f"{sequence.name}.txt"),
        )
        for sequence in find_sequences(labels)
    ]


def run(tracker: Tracker, videos: list[Video]) -> dict[str, tuple[Boxes, Boxes]]:
    results = {}
    for video in videos:
        tracker.image_size = video.image_size
        results[video.name] = video.truth, track_detections(tracker, video.detections, video.fps, video.camera_motion)
    return results


def hota(sequences: dict[str, tuple[Boxes, Boxes]]) -> float:
    return score(apply_mot_rules(sequences), ("HOTA",)).combined["HOTA"]


def make_peer(name: str, fps: float, **settings):
    import trackers

    kind, defaults = PEERS[name]
    return getattr(trackers, kind)(frame_rate=fps, **defaults, **settings)


def peer_input(detections: np.ndarray):
    import supervision

    return supervision.Detections(
        detections[:, :4].copy(), confidence=detections[:, 4].copy(), class_id=np.zeros(len(detections), int)
    )


class Peer(Linker):
    """A tracker of Roboflow's `trackers`."""

    def __init__(self, name: str, **settings) -> None:
        self.name, self.settings = name, settings

    def reset(self) -> None:
        self.peer = None

    def update(self, frame, found) -> Tracks:
        self.peer = self.peer or make_peer(self.name, 1 / frame.clock.period, **self.settings)
        theirs = self.peer.update(peer_input(found.rows))
        theirs = theirs[theirs.tracker_id >= 0]
        zeros = np.zeros(len(theirs), int)
        return Tracks(theirs.tracker_id + 1, theirs.xyxy, zeros + 1.0, zeros, zeros)


def make(name: str, **settings) -> Tracker:
    return Tracker(Peer(name, **settings), fps=30) if name in PEERS else create_tracker(name, **settings)
