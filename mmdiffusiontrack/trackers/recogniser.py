"""Identities that outlast tracks. It renames any linker's tracks where their looks leave no doubt."""

from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from mmdiffusiontrack.clock import Clock
from mmdiffusiontrack.structures import Detections
from mmdiffusiontrack.trackers.boxes import cover_of

MAX_COVER, LEAST_SCORE = 0.5, 0.5  # of a box that is a view of its object; the second, of the frame's best
VIEW_SECONDS, BREAK_SECONDS = 0.1, 0.35  # closer views tell nothing new, and further ones may be of another object
LEAST_VIEWS, TRIAL_VIEWS, REMEMBERED_VIEWS = 3, 10, 40
MAX_ABSENT = 300  # objects that are remembered
SURVEY_SECONDS, SURVEYED, SAMPLES = 0.5, 20, 1000
# Cosine distances. Looks match within so many times that of an object to itself, of two alike, and of the runner-up.
OF_ITSELF, OF_OTHERS, OF_RUNNER_UP = 2.0, 0.6, 0.6
# They are a stranger's beyond so many times the first, and that of two usual objects.
STRANGE_TO_ITSELF, STRANGE_AS_OTHERS = 4.0, 0.9
LEAST_DISTANCE, USUAL_DISTANCE = 0.03, 0.5  # to itself; and of two objects, until two are seen at once


@dataclass
class Looks:
    """The mean of some views' unit embeddings."""

    label: int
    mean: Any = 0.0
    views: int = 0
    viewed: float = -np.inf  # when they were last added to

    def add(self, mean: np.ndarray, views: int = 1) -> None:
        self.views += views
        self.mean = self.mean + (mean - self.mean) * views / max(min(self.views, REMEMBERED_VIEWS), 1)

    def direction(self) -> np.ndarray:
        return self.mean / max(np.linalg.norm(self.mean), 1e-12)


@dataclass
class Visit:
    """A stretch in which a track is in clear view. Its first few views decide which object it is."""

    name: int
    looks: Looks
    since: float
    seen: float  # last, hidden or not
    is_settled: bool = False


class Recogniser:
    """Each of the linker's ids holds a name, and each name an object's looks."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.objects: dict[int, Looks] = {}  # by name
        self.visits: dict[int, Visit] = {}  # the last of each of the linker's ids
        self._to_itself: deque[float] = deque(maxlen=SAMPLES)
        self._to_others: deque[float] = deque(maxlen=SAMPLES)
        self._surveyed, self._last_name, self._last_given = -np.inf, 0, 0

    def follow(self, clock: Clock, ids: np.ndarray, found: Detections, indices: np.ndarray) -> list[Visit]:
        """The visits of the tracks `ids`, which are the detections `indices`. Their `name` is the id to report."""
        time, pause = clock.time, max(BREAK_SECONDS, 1.5 * clock.period)
        if not self.objects:  # looks may come late, when there are ids already
            self._last_name = self._last_given = int(ids.max(initial=0))
        for track_id, label in zip(ids.tolist(), found.labels[indices].tolist(), strict=True):
            visit = self.visits.get(track_id)
            if visit is None or time - (visit.looks.viewed if visit.looks.views else visit.seen) > pause:
                name = self._new_name(label, track_id) if visit is None else self._settle(visit)
                visit = self.visits[track_id] = Visit(name, Looks(label), time, time)
            visit.seen = time
        if "appearance" in found.cues and len(ids):
            embeddings, scores = found.cues["appearance"][indices], found.rows[indices, 4]
            is_clear = (cover_of(found)[indices] <= MAX_COVER) & (scores >= LEAST_SCORE * scores.max())
            lengths = np.where(is_clear, np.linalg.norm(embeddings, axis=1), 0)
            for track_id, embedding, length in zip(ids.tolist(), embeddings, lengths.tolist(), strict=True):
                visit = self.visits[track_id]
                if 0 < length < np.inf and time - visit.looks.viewed >= VIEW_SECONDS - 1e-6:
                    visit.looks.viewed = time
                    self._view(visit, embedding / length)
        visits = [self.visits[track_id] for track_id in ids.tolist()]
        if time - self._surveyed >= SURVEY_SECONDS:
            self._surveyed = time
            self._survey(visits)
            self._forget(time - pause)
        return visits

    def _new_name(self, label: int, track_id: int = 0) -> int:
        """A track's own id, as long as no stranger has needed a name."""
        is_old = 0 < track_id <= self._last_given
        self._last_name = self._last_name if is_old else max(self._last_name + 1, track_id)
        name = track_id if is_old else self._last_name
        self.objects[name] = Looks(label)
        return name

    def _settle(self, visit: Visit) -> int:
        if not visit.is_settled and visit.looks.views:
            visit.is_settled, known = True, self.objects[visit.name]
            known.add(visit.looks.mean, visit.looks.views)
            known.viewed = visit.looks.viewed
        return visit.name

    def _view(self, visit: Visit, embedding: np.ndarray) -> None:
        looks = visit.looks
        if looks.views >= LEAST_VIEWS:
            self._to_itself.append(1 - embedding @ looks.direction())
        looks.add(embedding)
        if visit.is_settled:
            self.objects[visit.name].add(embedding)
            self.objects[visit.name].viewed = looks.viewed
        elif looks.views >= LEAST_VIEWS and (name := self._judge(visit)) != visit.name:
            for track_id, holder in self.visits.items():
                if holder.name == name:  # whoever was taken for this object is likely the other one
                    was_right = holder.is_settled  # until now, which matters offline
                    self.visits[track_id] = (
                        Visit(name, Looks(holder.looks.label), looks.viewed, holder.seen) if was_right else holder
                    )
                    self.visits[track_id].name = visit.name
            visit.name = name
        if looks.views == TRIAL_VIEWS:
            self._settle(visit)

    def _judge(self, visit: Visit) -> int:
        """The name of the object that it is; a new one, if it is plainly not its namesake; or else its own."""
        looks = visit.looks
        names = [
            name for name, known in self.objects.items() if known.views >= LEAST_VIEWS and known.label == looks.label
        ]
        if not names or not self._to_itself:
            return visit.name
        distances = 1 - np.array([self.objects[name].direction() for name in names]) @ looks.direction()
        own = max(float(np.median(self._to_itself)), LEAST_DISTANCE)
        alike, usual = np.quantile(self._to_others or [USUAL_DISTANCE], [0.05, 0.5])
        best, runner_up = sorted([*distances, np.inf])[:2]
        name = names[distances.argmin()]
        if best < min(OF_ITSELF * own, OF_OTHERS * alike, OF_RUNNER_UP * runner_up) and self._is_free(name, visit):
            return name
        strange = max(STRANGE_TO_ITSELF * own, STRANGE_AS_OTHERS * usual)
        is_stranger = visit.name in names and distances[names.index(visit.name)] > strange
        return self._new_name(looks.label) if is_stranger else visit.name

    def _is_free(self, name: int, visit: Visit) -> bool:
        """Whether that object was out of view throughout `visit`, and no one else who holds its name is as like it."""
        known = self.objects[name]
        rivals = (other for other in self.visits.values() if other.name == name and other.looks.viewed >= visit.since)
        likeness = visit.looks.direction() @ known.direction()
        return known.viewed < visit.since and all(
            other.looks.direction() @ known.direction() <= likeness for other in rivals
        )

    def _survey(self, visits: list[Visit]) -> None:
        """Objects that are seen at once are surely not the same, which tells how alike two can look here."""
        seen = [visit.looks for visit in visits if visit.looks.views][-SURVEYED:]
        if len(seen) > 1:
            directions, labels = (
                np.array([looks.direction() for looks in seen]),
                np.array([looks.label for looks in seen]),
            )
            self._to_others.extend(1 - (directions @ directions.T)[np.triu(labels[:, None] == labels, 1)])

    def _forget(self, before: float) -> None:
        """Settle the visits that have had no view since `before`, and drop all but the latest of the absent."""
        for visit in self.visits.values():
            if visit.looks.viewed < before:
                self._settle(visit)
        absent = sorted((visit.seen, track_id) for track_id, visit in self.visits.items() if visit.seen < before - 5)
        for _, track_id in absent[:-MAX_ABSENT]:
            del self.visits[track_id]
        unheld = sorted(self.objects.keys() - {visit.name for visit in self.visits.values()})
        for name in unheld[:-MAX_ABSENT]:
            del self.objects[name]
