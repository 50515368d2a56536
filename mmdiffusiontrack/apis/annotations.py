"""Results as pre-annotations, in the format "CVAT for video 1.1"."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from html import escape
from itertools import chain, pairwise
from pathlib import Path

from mmdiffusiontrack.apis.outputs import Writer, class_texts
from mmdiffusiontrack.apis.tracking import TrackedFrame
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.files import whole_file
from mmdiffusiontrack.io.ownership import XML_HEADER

UNNAMED = "object"
BOX = '    <box frame="%d" outside="%d" occluded="%d" keyframe="1" '
BOX += 'xtl="%.2f" ytl="%.2f" xbr="%.2f" ybr="%.2f" z_order="0"/>\n'


@contextmanager
def cvat_writer(path: Path, length: int | None, image_size: tuple[int, int] | None) -> Iterator[Writer]:
    """CVAT lists each track's boxes together, so they wait in a temporary database on disk."""
    labels: dict[int, str] = {}  # each track's last
    count = length or 0
    with whole_file(path) as partial, closing(sqlite3.connect("")) as spool:
        spool.execute("CREATE TABLE boxes (id, frame, hidden, x1, y1, x2, y2, PRIMARY KEY (id, frame)) WITHOUT ROWID")

        def write(frame: TrackedFrame) -> None:
            nonlocal count, image_size
            tracks, ids, count = frame.tracks, frame.tracks.ids.tolist(), max(count, frame.number)
            if image_size is None and frame.image is not None:
                image_size = frame.image.shape[1], frame.image.shape[0]
            hidden = [False] * len(ids) if tracks.hidden is None else tracks.hidden.tolist()
            rows = zip(ids, hidden, *tracks.bboxes.T.tolist(), strict=True)
            spool.executemany(f"INSERT INTO boxes VALUES (?, {frame.number - 1}, ?, ?, ?, ?, ?)", rows)
            labels.update(zip(ids, class_texts(frame), strict=True))

        try:
            yield write
            with partial.open("w", encoding="utf-8") as file:
                file.write(_head({label or UNNAMED for label in labels.values()}, count, image_size))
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


def _head(labels: set[str], count: int, image_size: tuple[int, int] | None) -> str:
    named = "".join(f"        <label><name>{escape(label)}</name><attributes/></label>\n" for label in sorted(labels))
    size = image_size and "      <original_size><width>{}</width><height>{}</height></original_size>\n".format(
        *image_size
    )
    return (
        f"{XML_HEADER}<annotations>\n  <version>1.1</version>\n  <meta>\n    <task>\n"
        f"      <size>{count}</size>\n      <mode>interpolation</mode>\n"
        f"      <start_frame>0</start_frame>\n      <stop_frame>{max(count - 1, 0)}</stop_frame>\n"
        f"      <labels>\n{named}      </labels>\n{size or ''}    </task>\n  </meta>\n"
    )
