"""Which detections are one object, from a pass in each direction."""

import numpy as np

from mmdiffusiontrack.offline.witness import Evidence

SUREST = 6.0  # log odds
LEAST_REAL = -0.4  # log odds of a detection
TRACK_COST = 3.0  # what those of a track must add up to, so that a brief one must be surer


def join(frames: np.ndarray, forward: Evidence, backward: Evidence) -> np.ndarray:
    """(D,) a track for each detection, given their `frames` (D,) in order.

    Tracks are cut into the pieces that both passes agree on. Each pass's links then join them, the surest first,
    unless that would put a track in two places at once.
    """
    count = len(frames)
    pieces = np.unique(forward.tracks * count + backward.tracks, return_inverse=True)[1]
    sizes, proposals = np.bincount(pieces), []
    for evidence, order in ((forward, np.arange(count)), (backward, np.arange(count)[::-1])):
        order = order[np.argsort(evidence.tracks[order], kind="stable")]
        origins, targets = order[:-1], order[1:]
        first, second, logits = pieces[origins], pieces[targets], evidence.logits[targets]
        is_join = (evidence.tracks[origins] == evidence.tracks[targets]) & (first != second)
        proposals.append(np.column_stack([logits, first, second])[is_join])

    joins, leaders = np.concatenate(proposals), list(range(len(sizes)))
    covered = [set(part.tolist()) for part in np.split(frames[pieces.argsort()], sizes.cumsum()[:-1])]

    def leader(piece: int) -> int:
        while leaders[piece] != piece:
            piece = leaders[piece]
        return piece

    for pair in joins[np.argsort(-joins[:, 0], kind="stable"), 1:].astype(int).tolist():
        small, large = sorted(map(leader, pair), key=lambda piece: len(covered[piece]))
        if covered[small].isdisjoint(covered[large]):
            covered[large] |= covered[small]
            leaders[small] = large
    return np.array([leader(piece) for piece in range(len(sizes))])[pieces]


def are_real(tracks: np.ndarray, forward: Evidence, backward: Evidence) -> np.ndarray:
    """(D,). A track's first boxes, which the forward pass doubted, are its last for the backward one."""
    reals = ((forward.reals + backward.reals) / 2).clip(-SUREST, SUREST)
    return (np.bincount(tracks, reals) > TRACK_COST)[tracks] & (reals > LEAST_REAL)
