"""Whether a file is a result that we wrote, in this version or an earlier one. Only its content can tell."""

import re
from pathlib import Path

BOXES_HEADER = "frame,time,id,class,score,left,top,width,height"
TRACKS_HEADER = "id,class,first_time,last_time,path_length,first_frame,last_frame,boxes"
MOTION_COLUMNS = ("x", "y", "z", "vx", "vy", "vz")
XML_HEADER = '<?xml version="1.0" encoding="utf-8"?>\n<!-- Written by mmdiffusiontrack -->\n'
VIDEO_COMMENT = "Drawn by mmdiffusiontrack"

# By suffix, the first line and all others. Labels, detections and most trackers' results have other digits.
_MOT_ROW = (
    r"\d+,\d+,(?:-?\d+\.\d\d(?:\d{4})?,){4}[01]\.\d{3,4},-?\d+,-1,(?:-1|-1,-1,-1|-?\d+\.\d{3}(?:,-?\d+\.\d{3}){2})"
)
_MOTION = f"(?:,{','.join(MOTION_COLUMNS)})?"
_JSON_ROW = r'\{"frame": \d+, "time": [\d.e+-]+, "tracks": \[(?:\{"id": \d+, "bbox": .*\})?\]\}'
_LINES = {
    ".txt": [(_MOT_ROW, _MOT_ROW)],
    ".jsonl": [(_JSON_ROW, _JSON_ROW)],
    ".csv": [
        (
            rf"{BOXES_HEADER}(?:,(?:relative_)?(?:distance|deviation))*{_MOTION}",
            r"\d+,\d+\.\d{4},\d+,.*,[01]\.\d{4}(?:,-?\d+\.\d{2,6}){4}[\d.,-]*",
        ),
        (TRACKS_HEADER + _MOTION, r"\d+,.*(?:,\d+\.\d{4}){2},\d+\.\d{2,6}(?:,\d+){3}(?:(?:,(?:-?\d+\.\d{3})?){6})?"),
    ],
}
# Version 0.1.0 left no comment in its videos, but x264 notes its settings in the first frame.
_OLD_SETTINGS = re.compile(rb"x264 - core .* options: cabac=1 ref=1 .* subme=2 .* rc_lookahead=10 rc=crf .* crf=22\.0 ")


def is_ours(path: Path) -> bool:
    """An empty file counts too, as a run without tracks leaves one."""
    if not path.is_file():
        return False
    if not path.stat().st_size:
        return True
    if path.suffix == ".mp4":
        return _is_our_video(path)
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        if path.suffix == ".xml":
            return file.read(len(XML_HEADER)) == XML_HEADER
        line = file.readline(10_000_000)
        kinds = (rest for first, rest in _LINES.get(path.suffix, ()) if re.fullmatch(rf"{first}\n", line))
        return any(all(map(re.compile(rf"{rest}\n").fullmatch, file)) for rest in kinds)


def _is_our_video(path: Path) -> bool:
    import av  # slow to import

    try:
        with av.open(path.absolute()) as container:
            if len(container.streams) != 1 or "encoder" in container.streams[0].metadata:  # as ffmpeg and editors add
                return False
            if "comment" in container.metadata:
                return container.metadata["comment"] == VIDEO_COMMENT
            return bool(_OLD_SETTINGS.search(bytes(next(container.demux())))) and is_ours(path.with_suffix(".txt"))
    except av.FFmpegError:
        return False
