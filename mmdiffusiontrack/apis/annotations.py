"""Results as pre-annotations, in the format "CVAT for video 1.1"."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from html import escape
from itertools import chain, pairwise
from pathlib import Path

from mmdiffusiontrack.apis.outputs import Writer, class_texts, motion_texts
from mmdiffusiontrack.apis.tracking import TrackedFrame
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.files import whole_file
from mmdiffusiontrack.io.ownership import MOTION_COLUMNS, XML_HEADER

UNNAMED = "object"
BOX = '    <box frame="%d" outside="%d" occluded="%d" keyframe="1" '
BOX += 'xtl="%.2f" ytl="%.2f" xbr="%.2f" ybr="%.2f" z_order="0"%s\n'
ATTRIBUTE = "<attribute><name>{}</name><mutable>True</mutable><input_type>text</input_type>"
ATTRIBUTE += "<default_value/><values/></attribute>"


@contextmanager
def cvat_writer(path: Path, length: int | None, image_size: tuple[int, int] | None) -> Iterator[Writer]:
    """CVAT lists each track's boxes together, so they wait in a temporary database on disk."""
    labels: dict[int, str] = {}  # each track's last
    count, has_motion = length or 0, False
    with whole_file(path) as partial, closing(sqlite3.connect("")) as spool:
        columns = "id, frame, hidden, x1, y1, x2, y2, ending"
        spool.execute(f"CREATE TABLE boxes ({columns}, PRIMARY KEY (id, frame)) WITHOUT ROWID")

        def write(frame: TrackedFrame) -> None:
            nonlocal count, image_size, has_motion
            tracks, ids, count = frame.tracks, frame.tracks.ids.tolist(), max(count, frame.number)
            if image_size is None and frame.image is not None:
                image_size = frame.image.shape[1], frame.image.shape[0]
            hidden = [False] * len(ids) if tracks.hidden is None else tracks.hidden.tolist()
            has_motion |= tracks.positions is not None
            rows = zip(ids, hidden, *tracks.bboxes.T.tolist(), map(_ending, motion_texts(tracks)), strict=True)
            spool.executemany(f"INSERT INTO boxes VALUES (?, {frame.number - 1}, ?, ?, ?, ?, ?, ?)", rows)
            labels.update(zip(ids, class_texts(frame), strict=True))

        try:
            yield write
            with partial.open("w", encoding="utf-8") as file:
                file.write(_head({label or UNNAMED for label in labels.values()}, count, image_size, has_motion))
                for track_id, label in sorted(labels.items()):
                    file.write(f'  <track id="{track_id}" label="{escape(label or UNNAMED)}" source="auto">\n')
                    rows = spool.execute("SELECT * FROM boxes WHERE id = ? ORDER BY frame", (track_id,))
                    for (_, number, *box), following in pairwise(chain(rows, [(track_id, count)])):
                        file.write(BOX % (number, False, *box))
                        if following[1] > number + 1:  # or else CVAT would carry the box on
                            file.write(BOX % (number + 1, True, *box))
                    file.write("  </track>\n")
                file.write("</annotations>\n")
        except sqlite3.OperationalError as error:
            raise InputError(f"Cannot keep the boxes of {path} in the temporary folder: {error}.") from error


def _ending(motion: list[str]) -> str:
    """Of a box's element, which holds any position and velocity as attributes."""
    pairs = zip(MOTION_COLUMNS, motion, strict=False)
    return (
        ">" + "".join(f'<attribute name="{n}">{text}</attribute>' for n, text in pairs) + "</box>" if motion else "/>"
    )


def _head(labels: set[str], count: int, image_size: tuple[int, int] | None, has_motion: bool) -> str:
    declared = "".join(map(ATTRIBUTE.format, MOTION_COLUMNS))
    attributes = f"<attributes>{declared}</attributes>" if has_motion else "<attributes/>"
    named = "".join(f"        <label><name>{escape(label)}</name>{attributes}</label>\n" for label in sorted(labels))
    size = image_size and "      <original_size><width>{}</width><height>{}</height></original_size>\n".format(
        *image_size
    )
    return (
        f"{XML_HEADER}<annotations>\n  <version>1.1</version>\n  <meta>\n    <task>\n"
        f"      <size>{count}</size>\n      <mode>interpolation</mode>\n"
        f"      <start_frame>0</start_frame>\n      <stop_frame>{max(count - 1, 0)}</stop_frame>\n"
        f"      <labels>\n{named}      </labels>\n{size or ''}    </task>\n  </meta>\n"
    )
