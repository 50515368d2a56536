"""What a TrackFlow network and the code that runs it agree on. All else in a state is the network's own.

For N tracks, M detections and P candidate links, a network takes INPUTS, and then the parts of its scene's state:

    tracks (N, S)        states
    detections (M, 5)    x1 y1 x2 y2 in pixels, and the score
    rows, columns (P,)   each link's track and detection
    cues (P, 4 + 2 C)    the displacements of C cues, 0 where unknown; then 1 for each known of the 4 + C displacements
    facts (1, F)         see `frame_facts`

It returns OUTPUTS, and then its scene's next state:

    link_logits (P,)            log odds that each link is right
    outcomes (P + N + M, S)     the next state of a track that takes each link, that is missed, or that starts
"""

import math
from functools import lru_cache

import numpy as np

from mmdiffusiontrack.clock import Clock
from mmdiffusiontrack.trackers.boxes import points_between

INPUTS = ("tracks", "detections", "rows", "columns", "cues", "facts")
OUTPUTS = ("link_logits", "outcomes")

# A state begins with these columns. Those of four are for a centre, a width and a height, in pixels.
BOX = slice(0, 4)  # the corrected box, or the predicted one of a missed track
VELOCITY = slice(4, 8)  # a second
SPREAD = slice(8, 12)  # how far from its prediction the next frame's box is expected
REAL = 12  # log odds that the last detection is a real object's best box; low for a missed track
PRESENT = 13  # log odds that the track has an object, which is still there
SEEN = slice(14, 18)  # the last detection
PUBLIC_WIDTH = 18

CENTRE_SIZE = np.array([[0.5, 0, -1, 0], [0, 0.5, 0, -1], [0.5, 0, 1, 0], [0, 0.5, 0, 1]])  # from corners
CORNERS = np.linalg.inv(CENTRE_SIZE)

ELAPSED, PERIOD, CLUSTER, COMPENSATED, FACTS_WIDTH = 0, 1, 2, 7, 15  # columns of the facts
# A candidate lies within a multiple of the track's spread, and a margin in box sizes: along the axis, and across it.
REACH_PER_SPREAD, MARGIN, MARGIN_ACROSS = 7.0, 0.18, 0.04
MAX_SIZE_RATIO = 1.4  # of width plus height, beyond the spread
STRANDED_SHARE = 1 / 3  # when so many of the sure tracks have no candidate, the camera may have jumped
CROWD = 40  # boxes a frame: the network takes any larger crowd for one of this size
UNKNOWN_VIEW = (math.nan,) * 5

# Candidates are sought on three axes, each also negated: the centre's two, and width plus height.
_AXES = np.array([[1, 0, 0, -1, 0, 0], [0, 1, 0, 0, -1, 0], [0, 0, 1, 0, 0, -1], [0, 0, 1, 0, 0, -1]], float)
_AXES_OF_DETECTIONS = np.vstack([CENTRE_SIZE @ _AXES, np.zeros(6)]).astype(np.float32)


def frame_facts(
    elapsed: float, clock: Clock, count: int, is_compensated: bool, image_size: tuple[float, float] | None, cluster: int
) -> list[float]:
    """What a network is told of a frame with `count` detections.

    Args:
        elapsed: Seconds since the last frame that had any.
        is_compensated: Whether the tracks have already been moved with the camera.
        image_size: Width and height, if known.
        cluster: The frame's scene cluster, from 1, for a network that has them.
    """
    period, crowd = clock.period, min(count, CROWD)
    weight = crowd / count / 100  # of a track in its scene's statistics
    logs = math.log(period) / 2 + 1, math.log(elapsed / period), math.log(crowd) / 2 - 1
    flags = is_compensated, elapsed > clock.elapsed, image_size is not None  # the second: empty frames came between
    view = UNKNOWN_VIEW if image_size is None else (0, 0, *image_size, math.nan)
    return [elapsed, period, cluster, weight, *logs, *flags, *view]


@lru_cache(maxsize=256)
def _window_matrix(elapsed: float, frames: float, widening: float) -> np.ndarray:
    """From a state's first columns to its candidates' bounds on the signed axes."""
    matrix, ratio = np.zeros((SPREAD.stop, 6), np.float32), MAX_SIZE_RATIO * (1.4 if widening else 1)
    matrix[BOX] = _AXES * [1, 1, ratio, 1, 1, 1 / ratio]
    matrix[BOX][2:] += np.tile([[MARGIN, MARGIN_ACROSS, 0], [MARGIN_ACROSS, MARGIN, 0]], 2)
    matrix[BOX][2:, [0, 1, 3, 4]] += widening
    matrix[VELOCITY][:2] = elapsed * _AXES[:2]
    matrix[SPREAD] = REACH_PER_SPREAD * frames * np.abs(_AXES) * [1, 1, 0.4, 1, 1, 0.4]
    return matrix


def candidate_links(
    states: np.ndarray, detections: np.ndarray, elapsed: float, period: float
) -> tuple[np.ndarray, np.ndarray]:
    """Rows of `states` (N, S) and of `detections` (M, 5) that are within reach of each other, `elapsed` seconds on."""
    public, points, frames = states[:, : SPREAD.stop], detections.dot(_AXES_OF_DETECTIONS), max(elapsed / period, 1)
    rows, columns = points_between(public.dot(_window_matrix(elapsed, frames, 0)), points)
    if len(set(rows.tolist())) == len(states):
        return rows, columns
    is_stranded = states[:, REAL] > 0
    sure = np.count_nonzero(is_stranded)
    is_stranded[rows] = False
    if np.count_nonzero(is_stranded) < max(STRANDED_SHARE * sure, 1) or not len(points):
        return rows, columns
    widening = round(min(max(4 / len(points) ** 0.5, 0.4), 2.5), 1)  # few boxes make few pairs
    return points_between(public.dot(_window_matrix(elapsed, frames, widening)), points)


def with_camera(states: np.ndarray, motion: np.ndarray) -> np.ndarray:
    """`states` (N, S) after the affine `motion` (2, 3), from the last frame's pixels to this one's."""
    moved = states.copy()
    for box in (moved[:, BOX], moved[:, SEEN]):
        box[:, :2] = box[:, :2].dot(motion[:, :2].T) + motion[:, 2]
        box[:, 2:] *= np.hypot(*motion[:, :2])
    return moved
