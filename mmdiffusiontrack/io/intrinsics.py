"""A camera's intrinsics, as users give them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.detections import as_array

GUESSED_FIELD_OF_VIEW = 65.0  # degrees; it sets only the scale of relative distances


@dataclass
class Camera:
    """Either `intrinsics`, (3, 3) or fx fy cx cy in pixels, or the horizontal `field_of_view` in degrees."""

    intrinsics: Any = None
    field_of_view: float | None = None

    def __post_init__(self) -> None:
        if self.intrinsics is not None and self.field_of_view is not None:
            raise InputError("Give the intrinsics or the field of view, not both.")
        if self.field_of_view is not None and not 3.2 <= self.field_of_view < 180:
            raise InputError(f"The field of view must be in degrees, from 3.2 to below 180, not {self.field_of_view}.")
        if self.intrinsics is not None:
            matrix = as_array(self.intrinsics, "intrinsics")
            if matrix.shape == (4,):
                matrix = np.array([[matrix[0], 0, matrix[2]], [0, matrix[1], matrix[3]], [0, 0, 1]])
            is_matrix = matrix.shape == (3, 3) and np.isfinite(matrix).all() and (matrix[2] == [0, 0, 1]).all()
            if not is_matrix or min(matrix[0, 0], matrix[1, 1]) < 10:
                raise InputError("intrinsics must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], or fx fy cx cy, in pixels.")
            self.intrinsics = matrix

    @property
    def is_known(self) -> bool:
        return self.intrinsics is not None or self.field_of_view is not None

    def matrix(self, width: int, height: int) -> np.ndarray:
        """(3, 3) for an image of this size. A guess, unless `is_known`."""
        if self.intrinsics is not None:
            return self.intrinsics
        focal = width / 2 / math.tan(math.radians(self.field_of_view or GUESSED_FIELD_OF_VIEW) / 2)
        return np.array([[focal, 0, width / 2], [0, focal, height / 2], [0, 0, 1]])
