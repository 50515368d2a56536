"""Text files and images as users really save them."""

import json

import cv2
import numpy as np
import pytest
from PIL import Image

from mmdiffusiontrack import InputError
from mmdiffusiontrack.io import kitti, motsynth
from mmdiffusiontrack.io.coco import read_coco_videos
from mmdiffusiontrack.io.conversion import crowdhuman_to_coco
from mmdiffusiontrack.io.images import as_bgr, read_image
from mmdiffusiontrack.io.mot import NO_CLASS, read_detections, read_tracks
from mmdiffusiontrack.io.sequences import find_sequences, open_sequence

CLEAN = "1,0,10.5,20,30,40,1,1,0.5\n1,1,50,60,70,80,1,2,1\n2,0,11,21,30,40,0,1,0.25\n"
HEADER = "frame,id,left,top,width,height,conf,class,visibility\n"
VARIANTS = {
    "spaces": CLEAN.replace(",", "  "),
    "comma and space": CLEAN.replace(",", ", "),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,,,\n"),
    "header": HEADER + CLEAN,
    "title": "2024 labels, version 3\n\n" + HEADER.upper() + CLEAN,
    "floats": CLEAN.replace("1,", "1.0,"),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "quotes": "".join(",".join(f'"{cell}"' for cell in line.split(",")) + "\n" for line in CLEAN.splitlines()),
    "unsorted": "".join(np.array(CLEAN.splitlines(True))[[2, 0, 1]]),
}


@pytest.fixture
def saved(tmp_path):
    def save(text, name="gt.txt"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return save


@pytest.mark.parametrize("text", [CLEAN, *VARIANTS.values()], ids=["clean", *VARIANTS])
def test_variants_read_alike(saved, text):
    boxes = read_tracks(saved(text))
    assert boxes.bboxes.tolist() == [[10.5, 20, 40.5, 60], [50, 60, 120, 140], [11, 21, 41, 61]]
    columns = (boxes.frames, boxes.ids, boxes.scores, boxes.classes, boxes.visibility)
    assert [column.tolist() for column in columns] == [[1, 1, 2], [0, 1, 0], [1, 1, 0], [1, 2, 1], [0.5, 1, 0.25]]


@pytest.mark.parametrize(
    ("tail", "expected"),
    [
        ("", (1, NO_CLASS, 1, None)),
        (",1,-1,-1,-1", (1, NO_CLASS, 1, None)),
        (",1,4.48,5.5,0", (1, NO_CLASS, 1, None)),
        (",1,4,5,0", (1, NO_CLASS, 1, None)),
        (",1,3,-1,-1", (1, 3, 1, None)),
        (",0,7,0.2", (0, 7, 0.2, None)),
        (",1,1,0.5,3,0,4", (1, 1, 0.5, 5)),
    ],
)
def test_every_number_of_columns(saved, tail, expected):
    boxes = read_tracks(saved("1,1,0,0,9,9" + tail))
    assert (
        boxes.scores[0],
        boxes.classes[0],
        boxes.visibility[0],
        np.nan_to_num(boxes.distances[0]) or None,
    ) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,1,0,0,9,9\n0,1,0,0,9,9", r"gt\.txt, line 2: frame 0 .* 1 to 5"),
        ("\n6,1,0,0,9,9", "line 2: frame 6 .* 1 to 5"),
        ("1.5,1,0,0,9,9", "whole number"),
        ("1,1,0,0,9,9\n1,1,5,5,9,9", "line 2: the id 1 appears twice"),
        ("1,1,0,0,9,9\n2,1,0,0,9", "line 2: 5 columns"),
        ("1,1,0,,9,9,1", "line 1: '' is not a number"),
        ("x,1,0,0,9,9\n2,1,0,0,9,9", "line 1: 'x' is not a number"),
        ("1,1,0,0,nan,9", "line 1"),
        ("1,1,0,0", "6 are needed"),
        ("1;1;1.055;0;9,5;9", "thousands separators"),
        ('1,1,"1,055",0,9,9', "'1,055' is not a number"),
        ("frame,x,y,size,score,class\n1,1,0,0,9,9", "does not name a box's four columns"),
        ("1;1;1,055;0;9;9", "line 1 has a comma that may mark thousands"),
        ("just some words", "no rows"),
        ("1,1,0,0,9,9".encode("utf-16"), "UTF-8"),
    ],
)
def test_faults_are_named(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_tracks(saved(text), length=5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,-1,0,0,9,9,0.9\n" * 9 + "2,-1,0,0,9,9,87", "line 10: the score 87 is outside"),
        ("1e12,-1,0,0,9,9,1", "valid range"),
        ("1,-1,0,0,9,9,1\n" * 10_001, "more than 10000"),
    ],
    ids=["scores", "frame", "boxes"],
)
def test_detections_past_a_limit(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_detections(saved(text))


@pytest.mark.parametrize(
    ("scores", "expected", "how"),
    [
        ([-0.5, 0, 4.8], [0.3775, 0.5, 0.9918], "logits"),
        ([2.5, 2.6, 2.7], [0.9241, 0.9309, 0.937], "logits"),
        ([0.5, 40, 87], [0.005, 0.4, 0.87], "percentages"),
        ([13, 65, 130], [0.1, 0.5, 1], "shares of the highest"),
        ([0, 1, 0], [1, 1, 1], "flags"),
    ],
)
def test_raw_scores_are_read_with_a_word_on_how(saved, scores, expected, how):
    with pytest.warns(UserWarning, match=f"were read as {how}"):
        found = read_detections(saved("".join(f"1,-1,0,0,9,9,{score}\n" for score in scores)))
    np.testing.assert_allclose(found.scores, expected, atol=1e-4)


@pytest.mark.parametrize("text", ["", "\n", HEADER])
def test_a_file_without_rows_has_no_boxes(saved, text):
    assert read_detections(saved(text)).bboxes.shape == (0, 4)


@pytest.mark.parametrize(
    "text",
    [
        "[Sequence]\nframeRate=25\nseqLength=9",
        "\ufeff[sequence]\r\n  SEQLENGTH = 9.0\r\nFrameRate: 25 ; fps",
        'seqLength="9"\nframeRate=25',
    ],
)
def test_seqinfo_in_any_order_and_case(saved, text):
    sequence = open_sequence(saved(text, "seqinfo.ini").parent)
    assert (sequence.fps, sequence.length) == (25, 9)


def test_images_are_found_in_numeric_order(saved, tmp_path):
    for name in ["10.JPG", "2.png", "1.jpg", "notes.txt", "._3.jpg", "cover.jpg", "Thumbs.db"]:
        saved("", f"straße 1/{name}")
    (sequence,) = find_sequences(tmp_path)
    assert (sequence.name, [path.name for path in sequence.images]) == ("straße 1", ["1.jpg", "2.png", "10.JPG"])
    saved("seqLength=4", "straße 1/seqinfo.ini")
    with pytest.raises(InputError, match="holds 3 images"):
        find_sequences(tmp_path)


@pytest.mark.parametrize("pixel", [np.uint8(200), np.uint16(200 * 257), np.uint8([200, 200, 200, 255])])
def test_grey_deep_and_transparent_images(saved, pixel):
    image = np.broadcast_to(pixel, (5, 7, *pixel.shape)).copy()
    for bgr in (as_bgr(image), read_image(saved(cv2.imencode(".png", image)[1].tobytes(), "é 1.png"))):
        assert bgr.shape == (5, 7, 3) and bgr.dtype == np.uint8 and (bgr == 200).all()


def test_a_huge_or_broken_image_is_refused(saved, tmp_path):
    Image.new("1", (20_000, 6_000)).save(tmp_path / "huge.png")
    with pytest.raises(InputError, match="limit"):
        read_image(tmp_path / "huge.png")
    with pytest.raises(InputError, match=r"bad\.jpg"):
        read_image(saved("no image", "bad.jpg"))


def test_kitti_labels(saved):
    text = (
        "0 -1 DontCare -1 -1 -10 1 2 3 4 -1000 -1000 -1000 -10 -1 -1 -1\n4 7 Car 0 2 0.1 10 20 50 60 2 1.6 4 3 1 4 0\n"
    )
    boxes = kitti.read_kitti(saved(text)).boxes
    assert (boxes.frames.tolist(), boxes.classes.tolist(), boxes.bboxes[1].tolist()) == (
        [1, 5],
        [9, 1],
        [10, 20, 50, 60],
    )
    np.testing.assert_array_equal(boxes.distances, [np.nan, 5])


@pytest.mark.parametrize("first", [0, 1])
def test_motsynths_two_formats_agree(saved, first):
    person = dict(
        image_id=70, ped_id=5, bbox=[10, 20, 30, 40], keypoints=[0, 0, 2, 0, 0, 1] * 11, keypoints_3d=[3, 0, 4, 2] * 22
    )
    coco = motsynth.read_coco_style(
        saved(json.dumps(dict(images=[dict(id=70, frame_n=first)], annotations=[person]))), joint=1
    )
    mot = motsynth.read_mot_style(saved(f"{first},5,11,21,30,40,1,1,0.5,3,0,4"))
    np.testing.assert_equal(vars(coco), vars(mot))
    assert (mot.frames[0], mot.distances[0]) == (1, 5)


def test_crowdhuman_conversion(saved, tmp_path):
    cv2.imwrite(str(tmp_path / "a,b.jpg"), np.zeros((30, 50, 3), np.uint8))
    boxes = [
        dict(tag="person", fbox=[-1, 2, 3, 4]),
        dict(tag="person", fbox=[1, 1, 1, 1], extra=dict(ignore=1)),
        dict(tag="mask", fbox=[0, 0, 9, 9]),
    ]
    coco = crowdhuman_to_coco(saved(json.dumps(dict(ID="a,b", gtboxes=boxes)) + "\n\n"), tmp_path)
    assert coco["images"] == [dict(id=1, file_name="a,b.jpg", width=50, height=30)]
    assert [(box["bbox"][0], box["iscrowd"]) for box in coco["annotations"]] == [(-1, 0), (1, 1), (0, 1)]


def test_coco_numbers_as_text_are_numbers_and_broken_boxes_are_named(tmp_path):
    def read(bbox):
        images = [dict(id=n, frame_id=n, video_id="1", file_name=f"{n}.jpg") for n in ("10", "9")]
        box = dict(id="1", image_id="10", category_id="3", iscrowd="0", bbox=bbox)
        content = dict(images=images, annotations=[box], categories=[dict(id="3", name="cat")])
        (tmp_path / "a.json").write_text(json.dumps(content))
        return read_coco_videos(tmp_path / "a.json", tmp_path, ["cat"])

    class_ids, (video,) = read(["1", "2", "30", "40"])
    assert (class_ids, video.boxes.frames.tolist(), video.boxes.scores.tolist()) == ([3], [2], [1])
    assert video.boxes.bboxes.tolist() == [[1, 2, 31, 42]]
    for value in (float("nan"), None, "n/a"):
        with pytest.raises(InputError, match=r"a\.json"):
            read([value, 2, 30, 40])
