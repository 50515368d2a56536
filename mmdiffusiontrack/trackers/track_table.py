"""The one track life cycle: started, confirmed, lost, expired."""

import numpy as np

UNCONFIRMED = 0


class TrackTable:
    """A row per live track, and a column, as an attribute, per fact about it.

    A track gets its id when it is confirmed, so that false starts leave no holes in the numbering.
    `columns` are the owner's own, each given as an empty array of its shape and type.
    """

    states: np.ndarray  # the usual name of an owner's column

    def __init__(self, **columns: np.ndarray) -> None:
        self.ids = np.empty(0, int)
        self.labels = np.empty(0, int)
        self.seen = np.empty(0)  # time of the last observation, in seconds
        vars(self).update(columns)
        self._blanks: dict[str, float] = dict.fromkeys(["ids", "labels", "seen", *columns], 0)
        self._last_id = 0

    def __len__(self) -> int:
        return len(self.ids)

    def __getattr__(self, name: str) -> np.ndarray:
        raise AttributeError(name)  # declares to type checkers that the owner's columns are arrays

    def column(self, name: str, width: int) -> np.ndarray:
        """An optional (N, width) column, added on first use. It holds NaN for tracks that lack it."""
        if name not in self._blanks:
            self._blanks[name] = np.nan
            setattr(self, name, np.full((len(self), width), np.nan))
        return getattr(self, name)

    def start(self, time: float, labels: np.ndarray, **columns: np.ndarray) -> np.ndarray:
        """Add unconfirmed tracks, with blanks in the columns not given, and return their rows."""
        before, count = len(self), len(labels)
        columns |= {"labels": labels, "seen": np.full(count, time)}
        state = vars(self)
        for name, blank in self._blanks.items():
            old = state[name]
            new = columns[name] if name in columns else np.full((count, *old.shape[1:]), blank, old.dtype)
            state[name] = np.concatenate([old, new], dtype=old.dtype)
        return np.arange(before, before + count)

    def confirm(self, rows: np.ndarray) -> None:
        """Give an id to each of `rows` that has none."""
        rows = rows[self.ids[rows] == UNCONFIRMED]
        self.ids[rows] = np.arange(self._last_id + 1, self._last_id + 1 + len(rows))
        self._last_id += len(rows)

    def expire(self, time: float, max_lost_seconds: float, max_unconfirmed_seconds: float) -> None:
        """Drop the tracks that have gone unseen for too long by `time`."""
        limits = np.where(self.ids, time - max_lost_seconds - 1e-6, time - max_unconfirmed_seconds - 1e-6)
        self.keep(self.seen >= limits)

    def keep(self, mask: np.ndarray) -> None:
        rows = mask.nonzero()[0]
        if len(rows) < len(mask):
            self.take(rows)

    def take(self, rows: np.ndarray) -> None:
        """Keep only `rows`, in their order."""
        state = vars(self)
        for name in self._blanks:
            state[name] = state[name].take(rows, 0)
