"""Boxes in other tools' layouts and in our own: each is read to the same values, or refused by name."""

import json

import numpy as np
import pytest

from mmdiffusiontrack import InputError
from mmdiffusiontrack.cli.main import main
from mmdiffusiontrack.errors import InputWarning
from mmdiffusiontrack.io.box_folders import find_tables, pair_tables
from mmdiffusiontrack.io.mot import NO_CLASS, format_boxes, read_detections, read_tracks

pytestmark = pytest.mark.filterwarnings("error::mmdiffusiontrack.errors.InputWarning")

SIZE = (640, 480)
NAMES = {1: "person", 3: "car"}
# frame, id, left, top, width, height, score, class
ROWS = [(f, i, 20.5 + 200 * i + 7 * f, 40 * i + f, 30, 80, 0.75, 2 * i - 1) for f in range(1, 13) for i in (1, 2)]


def text_of(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((content if isinstance(content, str) else text_of(content)).encode())
    return path


def assert_is_rows(boxes, with_ids=True, with_scores=True):
    expected = np.array(ROWS)
    assert (boxes.frames.tolist(), boxes.classes.tolist()) == (expected[:, 0].tolist(), expected[:, 7].tolist())
    np.testing.assert_allclose(boxes.bboxes, expected[:, [2, 3, 2, 3]] + expected[:, 2:6] * [0, 0, 1, 1], atol=1e-3)
    assert boxes.ids.tolist() == (expected[:, 1].tolist() if with_ids else [-1] * len(ROWS))
    assert set(boxes.scores) == {0.75 if with_scores else 1}


TABLES = {
    "supervision": (
        "x_min,y_min,x_max,y_max,class_id,confidence,tracker_id,class_name,frame_index",
        lambda f, i, x, y, w, h, s, c: (x, y, x + w, y + h, c, s, i, NAMES[c], f),
    ),
    "ours": (
        "frame,time,id,class,score,left,top,width,height,distance,deviation",
        lambda f, i, x, y, w, h, s, c: (f, f / 30, i, NAMES[c], s, x, y, w, h, 12.5, ""),
    ),
    "pandas with its index": (
        ",Frame No.,Track ID,Label,X1 (px),Y1 (px),X2 (px),Y2 (px),Conf",
        lambda f, i, x, y, w, h, s, c: (2 * f + i, f, float(i), NAMES[c].title(), x, y, x + w, y + h, s),
    ),
    "centres": (
        "frame,track_id,x_center,y_center,w,h,conf,cls",
        lambda f, i, x, y, w, h, s, c: (f, i, x + w / 2, y + h / 2, w, h, s, c),
    ),
    "MOTChallenge's own": (
        "<frame>,<id>,<bb_left>,<bb_top>,<bb_width>,<bb_height>,<conf>,<x>,<y>,<z>",
        lambda *row: (*row, -1, -1),
    ),
    "longer names": (
        "Frame,ID,bbox_x,bbox_y,bbox_w,bbox_h,predicted_class,det_score",
        lambda *row: (*row[:6], row[7], row[6]),
    ),
    "corners in MOT's places": (
        "frame,id,x1,y1,x2,y2,score,class",
        lambda f, i, x, y, w, h, s, c: (f, i, x, y, x + w, y + h, s, c),
    ),
    "file names and the image's size": (
        "filename,width,height,class,xmin,ymin,xmax,ymax,score,id",
        lambda f, i, x, y, w, h, s, c: (f"cam 2/img_{f:04}.JPG", *SIZE, NAMES[c], x, y, x + w, y + h, s, i),
    ),
}
SAVINGS = {
    "plain": str,
    "spreadsheet": lambda text: "\ufeffRun of Monday;;\r\n\r\n" + text.replace(",", ";").replace("\n", "\r\n"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".5", ",5").replace(".0", ",0").replace(".7", ",7"),
    "tabs in capitals": lambda text: text.replace(",", "\t").upper(),
    "quoted": lambda text: "".join('"' + line.replace(",", '","') + '"\n' for line in text.splitlines()),
    "spaced": lambda text: text.replace(",", ", "),
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("layout", TABLES)
def test_a_header_names_the_columns(tmp_path, layout, saving):
    header, cells = TABLES[layout]
    text = SAVINGS[saving](header + "\n" + text_of(cells(*row) for row in ROWS))
    assert_is_rows(read_tracks(save(tmp_path / "a.csv", text)))


def test_columns_of_other_names_are_no_score_class_or_position(tmp_path):
    path = save(tmp_path / "a.csv", "frame,id,x,y,w,h,area,age\n1,1,5,5,30,40,1200,2\n")
    with pytest.warns(InputWarning, match="passed over its column 'age'"):
        boxes = read_detections(path)
    assert (boxes.scores.tolist(), boxes.classes.tolist()) == ([1], [NO_CLASS])
    for names, distance in (("vx,vy,speed", np.nan), ("cam_x,cam_y,cam_z", 5)):
        save(path, f"frame,id,left,top,w,h,conf,class,vis,{names}\n1,1,5,5,30,40,1,1,1,3,0,4\n")
        np.testing.assert_equal(read_detections(path).distances, [distance])


def test_named_frames_may_count_from_zero(tmp_path):
    path = save(tmp_path / "a.csv", "frame,id,x,y,w,h,score,class\n" + text_of((f - 1, *rest) for f, *rest in ROWS))
    with pytest.warns(InputWarning, match="count from 0"):
        assert_is_rows(read_tracks(path))


def test_rows_that_name_their_images_follow_the_sources_order(tmp_path):
    path = save(tmp_path / "a.csv", "image,x1,y1,x2,y2\nnoon.png,1,2,30,40\ndawn.png,1,2,30,40\n")
    images = [tmp_path / f"{name}.png" for name in ("dawn", "morning", "noon")]
    assert read_detections(path, images=images).frames.tolist() == [1, 3]
    with pytest.raises(InputError, match="not the numbered frames of one video"):
        read_detections(path)


def save_yolo(folder, tail, name="clip_{}.txt"):
    for frame in range(1, 13):
        rows = [
            (c, (x + w / 2) / SIZE[0], (y + h / 2) / SIZE[1], w / SIZE[0], h / SIZE[1], *tail(i, s))
            for f, i, x, y, w, h, s, c in ROWS
            if f == frame
        ]
        save(folder / name.format(frame), text_of(rows, " "))
    return folder


@pytest.mark.parametrize("with_ids", [False, True])
@pytest.mark.parametrize("with_scores", [False, True])
def test_a_folder_of_yolo_labels_is_one_sequence(tmp_path, with_ids, with_scores):
    folder = save_yolo(tmp_path / "labels", lambda i, score: [score] * with_scores + [i] * with_ids)
    save(folder / "classes.txt", "kite\nperson\nbird\ncar\n"), save(folder / "clip_13.txt", "")
    assert find_tables(folder, "det") == find_tables(tmp_path, "det") == {"clip": folder}
    boxes = read_detections(folder)
    assert_is_rows(boxes.in_pixels(SIZE), with_ids, with_scores)
    assert boxes.names[3] == "car"


def test_yolo_labels_of_two_videos_or_of_outlines_are_refused(tmp_path):
    both = save_yolo(save_yolo(tmp_path / "both", lambda *_: []), lambda *_: [], "other_{}.txt")
    with pytest.raises(InputError, match="'clip_1' and 'other_1' are not the numbered frames of one video"):
        read_detections(both)
    with pytest.raises(InputError, match=r"clip_1\.txt, line 1: 9 columns, as of outlines"):
        read_detections(save_yolo(tmp_path / "outlines", lambda *_: [0.5] * 4))


def test_shares_of_the_image_keep_their_precision(tmp_path):
    rows = [(f, i, x / 3840, y / 2160, w / 3840, h / 2160, *rest) for f, i, x, y, w, h, *rest in ROWS]
    written = save(tmp_path / "b.txt", format_boxes(read_tracks(save(tmp_path / "a.txt", rows))))
    np.testing.assert_allclose(read_tracks(written).in_pixels((3840, 2160)).bboxes[0], [227.5, 41, 257.5, 121], 1e-4)


def coco_boxes(image_id=int):
    return [
        dict(id=100 + row, image_id=image_id(f), category_id=c, bbox=box, score=s, track_id=i)
        for row, (f, i, *box, s, c) in enumerate(ROWS)
    ]


def coco_annotations(image_id):
    images = [dict(id=image_id(f), file_name=f"img1/{f:06}.jpg") for f in range(12, 0, -1)]
    categories = [dict(id=number, name=name) for number, name in NAMES.items()]
    return dict(images=images, annotations=coco_boxes(image_id), categories=categories)


def our_lines():
    for frame in range(1, 14):
        tracks = [
            {"id": i, "bbox": [x, y, x + w, y + h], "score": s, "class": NAMES[c]}
            for f, i, x, y, w, h, s, c in ROWS
            if f == frame
        ]
        yield json.dumps(dict(frame=frame, time=frame / 30, tracks=tracks)) + "\n"


KEYS = ("frame", "id", "x", "y", "w", "h", "confidence", "class")
JSONS = {
    "COCO's results": json.dumps(coco_boxes()),
    "with images by name": json.dumps(coco_boxes("frame_{}".format), indent=2),
    "COCO's annotations": json.dumps(coco_annotations(lambda frame: 900 - frame)),
    "records": json.dumps([dict(zip(KEYS, row, strict=True)) for row in ROWS]),
    "ours": "".join(our_lines()),
}


@pytest.mark.parametrize("layout", JSONS)
def test_json(tmp_path, layout):
    assert_is_rows(read_tracks(save(tmp_path / "a.json", JSONS[layout])))


def cvat_box(x, y, w, h, more):
    return f'<box xtl="{x}" ytl="{y}" xbr="{x + w}" ybr="{y + h}" {more}'


def test_cvat_for_video_and_for_images(tmp_path):
    tracks = "".join(
        f'<track id="{track}" label="{NAMES[2 * track - 1]}">'
        + "".join(cvat_box(*box, f'frame="{f - 1}" outside="0"/>') for f, i, *box, _, _ in ROWS if i == track)
        + cvat_box(1, 2, 3, 4, 'frame="12" outside="1"/></track>')
        for track in (1, 2)
    )
    assert_is_rows(read_tracks(save(tmp_path / "a.xml", f"<annotations>{tracks}</annotations>")), with_scores=False)
    images = "".join(
        f'<image id="{f - 1}">' + cvat_box(*box, f'label="{NAMES[c]}"/><polygon/></image>') for f, _, *box, _, c in ROWS
    )
    with pytest.warns(InputWarning, match="passed over 24 of the shape 'polygon'"):
        boxes = read_detections(save(tmp_path / "b.xml", f"<annotations>{images}</annotations>"))
    assert_is_rows(boxes, with_ids=False, with_scores=False)


OTHER_LAYOUTS = {
    "no id.txt": text_of((f, x, y, w, h, s, c) for f, _, x, y, w, h, s, c in ROWS),
    "no id, whole numbers.txt": text_of((f, int(x), y, w, h, 1, c) for f, _, x, y, w, h, _, c in ROWS),
    "no frame.txt": text_of(((int(x), y, w, h, 1, 4, 0, 0) for _, _, x, y, w, h, *_ in ROWS)),
    "corners.txt": text_of((f, i, x, y, x + w, y + h, s) for f, i, x, y, w, h, s, _ in ROWS),
    "one YOLO file.txt": "0 0.5 0.5 0.1 0.2 0.9\n",
    "words.txt": text_of((f, "car", x, y, w, h) for f, _, x, y, w, h, *_ in ROWS),
    "lines.txt": "".join(json.dumps(dict(zip(KEYS, row, strict=True))) + "\n" for row in ROWS),
    "lists.json": json.dumps(ROWS),
    "unnamed box.json": json.dumps([dict(frame=1, bbox=[1, 2, 30, 40])]),
    "by frame.json": json.dumps({"1": [[1, 2, 30, 40]]}),
    "times.csv": "time,x,y,w,h\n0.1,1,2,30,40\n",
    "points.csv": "frame,id,x,y,z,speed\n1,1,5,6,7,8\n",
    "tensors.csv": "frame,x,y,w,h\nf1,tensor(1.),tensor(2.),tensor(30.),tensor(40.)\n",
    "voc.xml": "<annotation><object/></annotation>",
    "book.xlsx": "PK",
}


@pytest.mark.parametrize("name", OTHER_LAYOUTS)
def test_other_layouts_are_refused_with_those_that_we_read(tmp_path, name):
    with pytest.raises(InputError, match=f"{name}.*We read MOT"):
        read_detections(save(tmp_path / name, OTHER_LAYOUTS[name]))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "frame,x,y,w,h\n1,1,2,30,40\n2,1,2,wide,40\n", "line 3: 'wide' is not a number"),
        ("a.csv", "frame,x,y,w,h\n1,1,2,30,40\n2,1,2,30\n", "line 3: 4 columns"),
        ("a.csv", "x,y,w,h,frame\n1,2,30,40,1\n#DIV/0!,2,30,40,2\n", "line 3: '#DIV/0!' is not a number"),
        ("a.json", "// notes\n[]", "line 1: not valid JSON"),
        ("a.csv", "video,frame,x,y,w,h\na,1,1,2,30,40\nb,1,1,2,30,40\n", "several sequences"),
        ("a.json", '[{"image_id": 1, "bbox": [1, 2, 3]}]', "entry 1: the bbox .* is not four numbers"),
        ("a.json", '[{"image_id": 1,\n"bbox": [1, 2', "line 2: not valid JSON"),
        ("a.xml", "<annotations><track>", "not valid XML"),
    ],
)
def test_faults_are_named(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        read_detections(save(tmp_path / name, text))


def test_visdrones_labels_as_detections_lack_their_regions(tmp_path):
    rows = [(*row[:6], 1, row[7], 0, 1) for row in ROWS] + [(1, 0, 5, 5, 90, 90, 0, 0, 0, 0)]
    assert_is_rows(read_detections(save(tmp_path / "a.txt", rows)), with_scores=False)


def test_a_world_position_is_no_class(tmp_path):
    assert set(read_tracks(save(tmp_path / "a.txt", [(*row[:7], 4, 2.5, 0) for row in ROWS])).classes) == {NO_CLASS}


def test_a_folder_may_mix_layouts(tmp_path):
    files = {"a": "a.txt", "b": "b.CSV", "c": "c/det/det.txt", "d": "d/det.txt"}
    expected = {name: save(tmp_path / file, ROWS) for name, file in files.items()}
    expected |= {"e": save(tmp_path / "e.json", JSONS["COCO's results"]), "f": save_yolo(tmp_path / "f", lambda *_: [])}
    assert find_tables(tmp_path, "det") == expected
    for stray in ("g.xlsx", "h/boxes.txt", "notes.txt"):
        save(tmp_path / stray, "Some words")
    with pytest.warns(InputWarning, match=r"Passed over .*g\.xlsx, .*notes\.txt, .*h, as we found no detections"):
        assert find_tables(tmp_path, "det") == expected
    for stray in ("g.xlsx", "h/boxes.txt", "notes.txt"):
        (tmp_path / stray).unlink()
    save(tmp_path / "a.csv", ROWS[:5])
    with pytest.warns(InputWarning, match=r"a\.csv, in favour of another file of that name"):
        assert find_tables(tmp_path, "det") == expected
    (tmp_path / "a.csv").rename(tmp_path / "c.txt")
    with pytest.raises(InputError, match="both named c"):
        find_tables(tmp_path, "det")


def test_one_file_never_serves_several_sequences(tmp_path):
    path = save(tmp_path / "a.txt", ROWS)
    assert pair_tables(["x"], path, "det") == {"x": path}
    assert pair_tables(["a", "b"], path, "det") == {"a": path}
    for names, needs_all in ((["x", "y"], False), (["a", "b"], True)):
        with pytest.raises(InputError, match="one sequence's detections, but there are 2"):
            pair_tables(names, path, "det", needs_all)
    save(tmp_path / "b.txt", ROWS)
    with pytest.warns(InputWarning, match=r"b\.txt, as no sequence has that name"):
        assert pair_tables(["a"], tmp_path, "det") == {"a": path}


@pytest.mark.parametrize("name", ["Straßenbahn; alt", "=car", ""])
def test_all_our_own_outputs_read_alike(tmp_path, name):
    rows = [(*row[:7], f'"{name}"') for row in ROWS]
    found = save(tmp_path / "a.csv", "frame,id,x,y,w,h,score,class\n" + text_of(rows))
    main(["track", "--detections", str(found), "--out", str(out := tmp_path / "out"), "--csv", "--json", "--cvat"])
    assert find_tables(out, "results") == {"a": out / "a.txt"}
    text = read_tracks(out / "a.txt")
    assert len(text) > 20
    for suffix in ("csv", "jsonl", "xml"):
        boxes = read_tracks(out / f"a.{suffix}")
        for column in ("frames", "ids", "bboxes"):
            np.testing.assert_allclose(getattr(boxes, column), getattr(text, column), atol=0.011)
        assert {(boxes.names or {NO_CLASS: ""})[number] for number in boxes.classes} == {name}
