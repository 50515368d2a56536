"""Text on pictures, and where to put it so that no caption covers another."""

import colorsys
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

Colour = tuple[int, int, int]
Box = Sequence[int]  # x1 y1 x2 y2

FONT = cv2.FONT_HERSHEY_SIMPLEX
DARK: Colour = (28, 24, 22)
GOLDEN_RATIO = 0.618033988749895
TOUCHING = 5  # the first places, which touch the box. Those further off get a line to it
SMALL = 4  # lines. An object that is less high would vanish under a caption
SMALL_OBJECT, CAPTION = 1, 2  # bits
CALM_FRAMES = 15  # between a caption's tries for a better place or its longer text


def colour_of(track_id: int) -> Colour:
    """A stable BGR colour. Close ids get far hues, and blues are paler so that dark text shows on them."""
    hue = track_id * GOLDEN_RATIO % 1
    red, green, blue = colorsys.hsv_to_rgb(hue, min(0.45 + abs(hue - 0.69), 0.65), 1)
    return int(255 * blue), int(255 * green), int(255 * red)


def to_pixels(points: np.ndarray) -> np.ndarray:
    return np.clip(points, -30_000, 30_000).round().astype(np.int32)


def _type(height: int) -> tuple[float, int]:
    """OpenCV's scale and weight for a line of that height."""
    return height / 38, max(round(height / 18), 1)


@lru_cache(4096)
def text_width(text: str, height: int) -> int:
    return cv2.getTextSize(text, FONT, *_type(height))[0][0] + height // 2


def draw_text(image: np.ndarray, text: str, corner: Box, height: int, ink: Colour, patch: Colour | None = None) -> None:
    """A line of that `height` in pixels, whose top left is `corner`."""
    (left, top), (scale, weight) = corner, _type(height)
    if patch:
        cv2.rectangle(image, (left, top), (left + text_width(text, height) - 1, top + height - 1), patch, cv2.FILLED)
    cv2.putText(image, text, (left + height // 4, top + round(0.76 * height)), FONT, scale, ink, weight, cv2.LINE_AA)


class Subject(NamedTuple):
    id: int
    box: Box
    text: str  # where there is no room for it, the id alone
    is_hidden: bool = False


class Caption(NamedTuple):
    subject: Subject
    text: str
    place: int
    box: Box


class Captioner:
    """Captions one video's objects. Each caption keeps its place by its box for as long as it can."""

    def __init__(self) -> None:
        self._last: dict[int, Caption] = {}
        self._count = 0

    def draw(self, image: np.ndarray, subjects: list[Subject], height: int) -> None:
        captions = self.arrange(image.shape[1], image.shape[0], subjects, height)
        for subject, _, place, (x1, y1, *_) in captions:
            if place >= TOUCHING:
                corner = subject.box[0], subject.box[1 if y1 < subject.box[1] else 3]
                cv2.line(image, (x1, y1 + height // 2), corner, colour_of(subject.id), max(height // 16, 1))
        for subject, text, _, box in captions:
            colours = (colour_of(subject.id), DARK) if subject.is_hidden else (DARK, colour_of(subject.id))
            draw_text(image, text, box[:2], height, *colours)

    def arrange(self, width: int, depth: int, subjects: list[Subject], height: int) -> list[Caption]:
        """In a picture of `width` by `depth`. All get their ids first, and then their texts as far as room is left.

        Only an id that has no other place covers a small object.
        """
        room, captions, self._count = _Room(width, depth, height, subjects), {}, self._count + 1
        for subject in sorted(subjects, key=lambda subject: (subject.is_hidden, subject.id)):
            last = self._settled(subject)
            text = str(subject.id)
            if caption := room.take(subject, text, last) or room.take(subject, text, last, SMALL_OBJECT):
                captions[subject.id] = caption
        for short in list(captions.values()):
            subject, last = short.subject, self._settled(short.subject)
            if subject.text != short.text and (last is None or last.text != short.text):
                room.mark(short.box, False)
                captions[subject.id] = room.take(subject, subject.text, last, tries=TOUCHING + 1) or short
                room.mark(captions[subject.id].box, True)
        self._last = captions
        return list(captions.values())

    def _settled(self, subject: Subject) -> Caption | None:
        return self._last.get(subject.id) if (self._count + subject.id) % CALM_FRAMES else None


class _Room:
    """The parts of a picture that captions and small objects take, on a coarse grid."""

    def __init__(self, width: int, depth: int, height: int, subjects: list[Subject]) -> None:
        self.width, self.depth, self.height, self.cell = width, depth, height, max(height // 8, 1)
        self._grid = np.zeros((depth // self.cell + 1, width // self.cell + 1), np.uint8)
        rim = 2 * self.cell  # which a caption may share, as it touches its box
        for x1, y1, x2, y2 in (subject.box for subject in subjects):
            if y2 - y1 < SMALL * height:
                self._cells([max(side, 1) for side in (x1 + rim, y1 + rim, x2 - rim, y2 - rim)])[:] = SMALL_OBJECT

    def take(
        self, subject: Subject, text: str, last: Caption | None, covers: int = 0, tries: int | None = None
    ) -> Caption | None:
        """The first of the subject's places, or its `last`, that holds nothing but what it `covers`."""
        (x1, y1, x2, y2), height, width = subject.box, self.height, text_width(text, self.height)
        if x2 < 0 or y2 < 0 or x1 >= self.width or y1 >= self.depth or width > self.width:
            return None
        step = height + self.cell
        corners = [(x1, y1 - height), (x1, y1 + self.cell), (x2 - width, y1 - height), (x1, y2), (x1, y2 - step)]
        corners += [(x1, top) for rise in (1, 2, 3) for top in (y1 - height - rise * step, y2 + rise * step)]
        for place in sorted(range(len(corners[:tries])), key=lambda place: not last or place != last.place):
            left = min(max(corners[place][0], 0), self.width - width)
            top = max(min(corners[place][1], self.depth - height), 0)
            if self._cells(box := (left, top, left + width, top + height)).max() <= covers:
                self.mark(box, True)
                return Caption(subject, text, place, box)
        return None

    def mark(self, box: Box, is_taken: bool) -> None:
        cells = self._cells(box)
        cells[:] = cells & SMALL_OBJECT | CAPTION * is_taken

    def _cells(self, box: Box) -> np.ndarray:
        (x1, y1, x2, y2), cell = box, self.cell
        return self._grid[y1 // cell : (y2 - 1) // cell + 1, x1 // cell : (x2 - 1) // cell + 1]
