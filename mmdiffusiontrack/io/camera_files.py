"""Camera motion files: `frame, a11, a12, tx, a21, a22, ty`, which maps the frame before into that frame."""

from pathlib import Path

import numpy as np

from mmdiffusiontrack.io.mot import check_frames
from mmdiffusiontrack.io.tables import read_numbers


def read_camera_motion(path: Path, length: int | None = None) -> np.ndarray:
    """(last frame + 1, 2, 3), indexed by frame. Frames that the file leaves out hold the identity."""
    table = read_numbers(path, min_columns=7)
    check_frames(table, None)
    frames = table.values[:, 0].astype(int)
    table.refuse(~np.isfinite(table.values).all(1), 0, "the matrix of frame {} holds NaN or infinity.")
    motions = np.tile(np.eye(2, 3, dtype=np.float32), (max(frames.max(initial=0), length or 0) + 1, 1, 1))
    motions[frames] = table.values[:, 1:7].reshape(-1, 2, 3)
    return motions
