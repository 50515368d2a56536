"""The page of `eval --report`."""

import base64
import re

import cv2
import numpy as np
import pytest
from test_layouts import save
from test_scoring import crowd

from mmdiffusiontrack.cli.main import main
from mmdiffusiontrack.evaluation.failures import Failures
from mmdiffusiontrack.evaluation.scoring import score
from mmdiffusiontrack.io.video import write_video

LABELS = [(f, i, 40 * i + f, 20, 20, 40) for f in range(1, 31) for i in (1, 2)]
# Object 1 is missed in frames 11 to 14 and returns as id 7; track 9 is false.
RESULTS = [(f, 7 if i == 1 and f > 10 else i, *box) for f, i, *box in LABELS if i == 2 or not 11 <= f <= 14]
RESULTS += [(f, 9, 5, 70, 20, 20) for f in range(1, 6)]


def report(folder, *arguments):
    main(["eval", *map(str, arguments), "--report", str(folder / "report.html")])
    return (folder / "report.html").read_text()


def words(page):
    return " ".join(re.sub(r"<style>.*</style>|<[^>]*>", " ", page, flags=re.DOTALL).split())


@pytest.mark.parametrize("seed", range(3))
def test_failures_add_up_to_the_scores(seed):
    scored = crowd(seed, 27)
    failures, scores = Failures.of(scored), score({"a": {"all": scored}}).combined
    counts = len(failures.switches), (failures.matches < 0).sum(), failures.is_false.sum()
    assert counts == (scores["IDSW"], scores["FN"], scores["FP"]) and min(counts) > 0


@pytest.mark.parametrize("as_video", [False, True])
def test_timelines_and_the_frames_around_a_switch(tmp_path, as_video):
    labels, results = save(tmp_path / "a/gt/gt.txt", LABELS), save(tmp_path / "ours/a.txt", RESULTS)
    images = [np.full((96, 160, 3), 8 * frame, np.uint8) for frame in range(1, 31)]
    if as_video:
        with write_video(tmp_path / "clip.mp4", 10) as video:
            for image in images:
                video.write(image)
    else:
        for frame, image in enumerate(images, 1):
            cv2.imwrite(save(tmp_path / f"a/img1/{frame}.png", ""), image)
    page = report(tmp_path, labels, results, labels, *["--frames", tmp_path / "clip.mp4"] * as_video)
    assert (
        '<path class="held" d="M0 0H10"/><path class="next" d="M14 0H30"/><path class="missed" d="M10 0H14"/>' in page
    )
    assert '<path class="false" d="M0 0H5"/>' in page and "Track 9" in words(page)
    assert "Object 1 goes from id 1 to id 7 in frame 15, after a gap of 4 frames" in words(page)
    pictures = re.findall(r'aria-label="Frame (\d+)"><image [^>]*base64,([^"]*)', page)
    assert [frame for frame, _ in pictures] == ["10", "12", "15", "25"]
    for frame, jpeg in pictures:
        shade = np.median(cv2.imdecode(np.frombuffer(base64.b64decode(jpeg), np.uint8), cv2.IMREAD_GRAYSCALE))
        assert shade == pytest.approx(8 * int(frame), abs=3)


def test_users_text_stays_text_and_the_page_loads_nothing(tmp_path):
    table = "frame,id,x,y,w,h,class\n1,1,5,5,20,40,<script>\n1,2,50,5,20,40,car\n"
    page = report(tmp_path, save(tmp_path / "<i>.csv", table), save(tmp_path / "<img src=x>.csv", table))
    assert "&lt;script&gt;" in page and "&lt;img src=x&gt;" in page
    assert not re.search("<script|<img|<i>.csv|https?:", page)


def test_a_page_without_frames_says_how_to_get_them_and_replaces_only_its_like(tmp_path):
    files = save(tmp_path / "labels.txt", LABELS), save(tmp_path / "a.txt", RESULTS)
    assert "1 switch. Give the video or the images with --frames" in words(report(tmp_path, *files))
    assert "2 of 2 labelled objects" in words(report(tmp_path, files[0], save(tmp_path / "none.txt", "")))
    notes = save(tmp_path / "report.html", "<p>My notes")
    with pytest.raises(SystemExit, match="is no report of ours"):
        report(tmp_path, *files)
    assert notes.read_text() == "<p>My notes"
    assert "Tracking report" in report(tmp_path, *files, "--overwrite")


def test_the_page_stays_small_with_many_objects(tmp_path):
    rows = [(f, f // 4 * 10 + i, 30 * i, 20, 20, 40) for f in range(1, 2001) for i in range(10)]
    switched = [(f, 2 * i + f % 2, *box) for f, i, *box in rows]
    page = report(tmp_path, save(tmp_path / "labels.txt", rows), save(tmp_path / "a.txt", switched))
    assert "5,000 of 5,010 labelled objects" in words(page) and len(page) < 200_000
