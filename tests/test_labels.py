"""Results and detections beside labels that number their classes, frames or pixels in another way."""

import json

import cv2
import numpy as np
import pytest
from test_layouts import NAMES, ROWS, SIZE, TABLES, coco_annotations, coco_boxes, save, save_yolo, text_of

from mmdiffusiontrack import InputError
from mmdiffusiontrack.apis.fitting import stage_detections
from mmdiffusiontrack.cli.main import main
from mmdiffusiontrack.errors import InputWarning
from mmdiffusiontrack.evaluation.result_files import evaluate
from mmdiffusiontrack.io.mot import read_detections

pytestmark = pytest.mark.filterwarnings("error::mmdiffusiontrack.errors.InputWarning")

PERFECT = pytest.approx(100)


def numbered(person, car, tail=(-1, -1), score=1):
    return [(*row[:6], score, person if row[7] == 1 else car, *tail) for row in ROWS]


def save_ours(path):
    header, cells = TABLES["ours"]
    return save(path, header + "\n" + text_of(cells(*row) for row in ROWS))


def hota_by_class(*arguments, **options):
    return {name: round(scores["HOTA"]) for name, scores in evaluate(*arguments, **options).classes.items()}


def test_visdrones_classes_and_regions(tmp_path):
    regions = [(f, 0, x, 300, 100, 150, 0, 0, 0, 0) for f in range(1, 13) for x in (400, 500)]
    labels = save(tmp_path / "labels.txt", numbered(1, 4, (0, 1)) + regions)
    inside, across, outside = (
        [(1, 7 + n, x, 320, 300 if n == 1 else 30, 60, 0.9, 4, -1, -1)] for n, x in enumerate((450, 380, 390 - 20))
    )
    results = save(tmp_path / "results.txt", numbered(1, 4) + inside + across + outside)
    assert {name: scores["FP"] for name, scores in evaluate(labels, results).classes.items()} == {
        "pedestrian": 0,
        "car": 1,
    }
    with pytest.warns(InputWarning, match="class 1 lies on the labels' class car"):
        assert evaluate(labels, save(tmp_path / "swapped.txt", numbered(4, 1))).combined["HOTA"] == 0


@pytest.fixture(params=["KITTI", "VisDrone"])
def named_labels(request, tmp_path):
    if request.param == "VisDrone":
        return save(tmp_path / "labels.txt", numbered(1, 4, (0, 0)))
    kinds = {1: "Pedestrian", 3: "Car"}
    rows = [(f - 1, i, kinds[c], 0, 0, 0, x, y, x + w, y + h, 1, 1, 1, 0, 0, 9, 0) for f, i, x, y, w, h, _, c in ROWS]
    return save(tmp_path / "labels.txt", text_of(rows, " "))


def test_classes_are_matched_by_name_and_bare_numbers_are_checked(tmp_path, named_labels):
    both, text = {"car": 100, "pedestrian": 100}, save(tmp_path / "out/a.txt", numbered(1, 3))
    with pytest.raises(InputError, match=r"--class-map 1=pedestrian 3=car"):
        evaluate(named_labels, text)
    assert hota_by_class(named_labels, text, class_map={"1": "pedestrian", "3": "car"}) == both
    assert hota_by_class(named_labels, save_ours(tmp_path / "out/a.csv")) == both
    assert hota_by_class(named_labels, text) == both  # the CSV of the same run names its numbers


def test_our_pedestrians_are_not_kittis_cars(tmp_path, named_labels):
    people = save(tmp_path / "people.txt", [row for row in numbered(1, 3) if row[7] == 1])
    if "Car" in named_labels.read_text():
        with pytest.raises(InputError, match="class 1 lies on the labels' class pedestrian"):
            evaluate(named_labels, people)
    assert hota_by_class(named_labels, people, class_map={"1": "person"}) == {"car": 0, "pedestrian": 100}


def test_names_that_the_labels_lack_are_refused(tmp_path, named_labels):
    results = save(tmp_path / "a.csv", "frame,id,x,y,w,h,class\n1,1,5,5,30,40,Auto\n")
    with pytest.raises(InputError, match="but the results' are Auto"):
        evaluate(named_labels, results)


@pytest.mark.parametrize("frames", [(1, 6, 11), (2, 4, 8, 12), (1, 4, 9, 11)])
def test_sparse_labels_are_scored_on_their_frames(tmp_path, frames):
    labels = save(tmp_path / "labels.txt", [row for row in ROWS if row[0] in frames])
    with pytest.warns(InputWarning, match="labels only some frames"):
        scores = evaluate(labels, save(tmp_path / "results.txt", ROWS)).combined
    assert (scores["FN"], scores["FP"]) == (0, 4 if frames[0] == 2 else 0)  # frames 6 and 10 are labelled as empty


def test_a_pause_in_dense_labels_is_scored(tmp_path):
    labels = save(tmp_path / "labels.txt", [row for row in ROWS if not 4 <= row[0] <= 8])
    assert evaluate(labels, save(tmp_path / "results.txt", ROWS)).combined["FP"] == 10


def test_cocos_results_name_their_images_by_the_annotations_ids(tmp_path):
    labels = save(tmp_path / "labels.json", json.dumps(coco_annotations(lambda frame: 13 - frame)))
    results = save(tmp_path / "results.json", json.dumps(coco_boxes(lambda frame: 13 - frame)))
    assert hota_by_class(labels, results) == dict.fromkeys(NAMES.values(), 100)


def test_shares_are_scored_against_pixels_once_the_size_is_known(tmp_path):
    labels, results = save(tmp_path / "a/gt/gt.txt", ROWS), save_yolo(tmp_path / "labels", lambda i, _: [i])
    with pytest.raises(InputError, match="one is in pixels and the other runs from 0 to 1"):
        evaluate(labels, results)
    save(tmp_path / "a/seqinfo.ini", "imWidth={}\nimHeight={}".format(*SIZE))
    assert evaluate(labels, results).combined["HOTA"] == PERFECT


def test_several_results_share_one_table(tmp_path, capsys):
    for name in "ab":
        save(tmp_path / f"labels/{name}.txt", [row[:6] for row in ROWS])
        save_ours(tmp_path / f"good/{name}.csv"), save(tmp_path / f"half/{name}.txt", ROWS[::2])
    command = ["eval", *(str(tmp_path / name) for name in ("labels", "good", "half"))]
    main(command)
    header, *rows = (line.replace(f"{tmp_path}/", "").split() for line in capsys.readouterr().out.splitlines())
    assert [(row[0], row[2], row[header.index("MOTA")]) for row in rows] == [
        (name, *result) for name in ("a", "b", "COMBINED") for result in (("good", "100.00"), ("half", "50.00"))
    ]
    main([*command, "--json"])
    assert {name: own["FN"] for name, own in json.loads(capsys.readouterr().out).items()} == dict(
        zip(command[2:], (0, 24), strict=True)
    )


def test_fit_takes_what_track_takes(tmp_path):
    for name in "abc":
        save(tmp_path / f"labels/{name}/gt/gt.txt", numbered(1, 3))
    for frame in range(1, 13):
        save(image := tmp_path / f"labels/c/img1/{frame}.png", "")
    cv2.imwrite(image.with_stem("1"), np.zeros(SIZE[::-1], np.uint8))
    save_ours(tmp_path / "found/a.csv"), save(tmp_path / "found/b/det/det.txt", ROWS)
    save_yolo(tmp_path / "found/c", lambda _, score: [score], "{}.txt")
    staged = stage_detections(tmp_path / "labels", tmp_path / "found", tmp_path / "staged", {"1": 1, "3": 3})
    expected = vars(read_detections(tmp_path / "found/b/det/det.txt"))
    for name in "abc":
        found = read_detections(staged / f"{name}.txt")
        for column in ("frames", "bboxes", "scores", "classes"):
            np.testing.assert_array_equal(getattr(found, column), expected[column])
    with pytest.raises(InputError, match="one sequence's detections, but there are 3"):
        stage_detections(tmp_path / "labels", tmp_path / "found/a.csv", staged)
    save(tmp_path / "labels/a/gt/gt.txt", [row for row in ROWS if row[0] % 5 == 1])
    with pytest.raises(InputError, match="labels only some frames"):
        stage_detections(tmp_path / "labels", tmp_path / "found", staged)
