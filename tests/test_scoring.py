"""Our scores against TrackEval's own readers and rules, on random labels full of special cases."""

import json
import tracemalloc

import numpy as np
import pytest
import trackeval
from conftest import walkers, write_mot

from mmdiffusiontrack import InputError
from mmdiffusiontrack.cli.main import main
from mmdiffusiontrack.evaluation import overlaps
from mmdiffusiontrack.evaluation.result_files import evaluate
from mmdiffusiontrack.evaluation.rules import Scored
from mmdiffusiontrack.evaluation.scoring import score
from mmdiffusiontrack.io.kitti import CLASSES
from mmdiffusiontrack.io.mot import Boxes

LENGTH = 30


def scene(seed):
    """Rows of frame from 0, id, x1, y1, x2, y2: labels, and results with noise, misses, switches and false alarms."""
    random = np.random.default_rng(seed)
    starts, sizes = random.uniform(0, 200, (12, 2)), random.uniform(18, 70, (12, 2))
    truth = np.array(
        [[f, i, *(starts[i] + f), *(starts[i] + f + sizes[i])] for f in range(LENGTH) for i in range(12) if f != 9]
    )
    results = truth + np.pad(random.normal(0, 3, (len(truth), 4)), ((0, 0), (2, 0)))
    results[:, 2:] += 30 * (random.random((len(results), 1)) < 0.15)
    results[:, 1] += 20 * (results[:, 0] > 5 + 2 * results[:, 1])
    return truth.round(2), results[(random.random(len(results)) < 0.9) & (results[:, 0] != 20)].round(2)


def reference(dataset, class_name):
    raw = {name: dataset.get_raw_seq_data("results", name) for name in dataset.seq_list}
    return scores_of({name: dataset.get_preprocessed_seq_data(part, class_name) for name, part in raw.items()})


def scores_of(data):
    scores = {}
    for metric in (trackeval.metrics.HOTA(), trackeval.metrics.CLEAR(), trackeval.metrics.Identity()):
        scores |= metric.combine_sequences({name: metric.eval_sequence(part) for name, part in data.items()})
    shares = {name: 100 * np.mean(scores[name]) for name in ("HOTA", "DetA", "AssA", "IDF1", "MOTA", "MOTP")}
    return pytest.approx(shares | {"IDSW": scores["IDSW"], "FP": scores["CLR_FP"], "FN": scores["CLR_FN"]})


def crowd(seed, count, length=LENGTH, room=150):
    """Labels that overlap heavily, and results that are noisy, doubled, swapped and cut into fragments."""
    random = np.random.default_rng(seed)
    frames, ids = np.indices((length, count)).reshape(2, -1)
    corners = random.uniform(0, room, (count, 2))[ids] + random.normal(0, 2, (count, 2))[ids] * frames[:, None]
    truth = Boxes.of(frames + 1, ids, np.hstack([corners, corners + random.uniform(30, 60, (count, 2))[ids]]))
    moved = (ids + (frames > 15)) % count + count * (frames // random.integers(3, 20, count)[ids] * (ids % 2))
    found = [
        Boxes.of(frames + 1, names, truth.bboxes + random.normal(0, 4, (len(ids), 4)))[random.random(len(ids)) < share]
        for names, share in ((moved, 0.85), (10_000 + (ids + frames // 4) % count, 0.3))
    ]
    results = Boxes.join(found)
    return Scored(truth[(random.random(len(ids)) < 0.95) & (truth.frames != 7)], results[results.frames != 12])


def as_trackeval_data(scored):
    frames = np.arange(1, LENGTH + 1)
    data = {"num_timesteps": LENGTH}
    for key, boxes in (("gt", scored.truth), ("tracker", scored.results)):
        distinct, ids = np.unique(boxes.ids, return_inverse=True)
        data |= {f"{key}_ids": [ids[rows] for rows in boxes.slices(frames)]}
        data |= {f"num_{key}_ids": len(distinct), f"num_{key}_dets": len(boxes)}
    ious = trackeval.datasets.MotChallenge2DBox._calculate_box_ious
    pairs = zip(scored.truth.slices(frames), scored.results.slices(frames), strict=True)
    similarities = [ious(scored.truth.bboxes[a], scored.results.bboxes[b], "x0y0x1y1") for a, b in pairs]
    return data | {"similarity_scores": similarities}


@pytest.mark.parametrize("count", [2, 9, 27, 111])
def test_scores_equal_trackevals_in_a_crowd(count, monkeypatch):
    monkeypatch.setattr(overlaps, "PAIRS_AT_ONCE", 3000)
    sequences = {seed: crowd(seed, count) for seed in range(3)}
    sequences["no results"] = Scored(sequences[0].truth, sequences[0].results[:0])
    sequences["no labels"] = Scored(sequences[0].truth[:0], sequences[0].results)
    report = score({name: {"all": scored} for name, scored in sequences.items()})
    assert report.combined == scores_of({name: as_trackeval_data(scored) for name, scored in sequences.items()})


def test_memory_grows_with_the_rows_and_not_with_the_ids():
    frames, places = np.indices((400, 50)).reshape(2, -1)
    boxes = Boxes.of(frames + 1, frames // 2 * 50 + places, 20.0 * places[:, None] + [0, 0, 40, 40])
    tracemalloc.start()
    scores = score({"a": {"all": Scored(boxes, boxes)}}).combined
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (len(set(boxes.ids)), scores["HOTA"], scores["IDF1"]) == (10_000, 100, 100) and peak < 20e6


def test_too_many_overlaps_are_refused(monkeypatch):
    monkeypatch.setattr(overlaps, "MAX_OVERLAPS", 1000)
    pile = Boxes.of(np.ones(50), np.arange(50), np.tile([0, 0, 9, 9], (50, 1)))
    with pytest.raises(InputError, match="More than 1,250 pairs"):
        score({"a": {"all": Scored(pile, pile)}})


def save(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines))


@pytest.mark.parametrize("benchmark_name", ["MOT15", "MOT17", "MOT20", "dancetrack"])
def test_mot_rules(tmp_path, benchmark_name):
    kinds = [1] * 12 if benchmark_name == "dancetrack" else [1, 1, 1, 1, 1, 1, 2, 3, 6, 7, 8, 12]
    names = [f"{benchmark_name}-0{seed}" for seed in range(2)]
    for seed, name in enumerate(names):
        truth, results = (
            [f"{f + 1:.0f},{i:.0f},{a},{b},{c - a:.2f},{d - b:.2f}" for f, i, a, b, c, d in rows]
            for rows in scene(seed)
        )
        tails = [f"{kind == 1:d}," + ("2.5,-3.1,0" if benchmark_name == "MOT15" else f"{kind},1") for kind in kinds]
        save(tmp_path / "gt" / name / "gt/gt.txt", [f"{line},{tails[index % 12]}" for index, line in enumerate(truth)])
        save(tmp_path / f"results/{name}.txt", [f"{line},1,-1,-1,-1" for line in results])
    options = dict(
        GT_FOLDER=str(tmp_path / "gt"),
        TRACKERS_FOLDER=str(tmp_path),
        TRACKERS_TO_EVAL=["results"],
        TRACKER_SUB_FOLDER="",
    )
    options |= dict(
        SKIP_SPLIT_FOL=True,
        SEQ_INFO=dict.fromkeys(names, LENGTH),
        BENCHMARK=benchmark_name.replace("dancetrack", "MOT17"),
    )
    expected = reference(trackeval.datasets.MotChallenge2DBox(options), "pedestrian")
    assert evaluate(tmp_path / "gt", tmp_path / "results").combined == expected


def test_kitti_rules(tmp_path):
    kinds = ["Car"] * 4 + ["Pedestrian"] * 4 + ["Van", "Person", "DontCare", "Cyclist"]
    random, (truth, results) = np.random.default_rng(0), scene(0)

    def line(frame, identity, kind, levels, box):
        return f"{frame:.0f} {identity:.0f} {kind} {levels[0]} {levels[1]} 0 {' '.join(map(str, box))} 1 1 1 0 0 9 0"

    levels = zip(random.choice(3, len(truth), p=[0.8, 0.1, 0.1]), random.integers(4, size=len(truth)), strict=True)
    save(
        tmp_path / "label_02/0000.txt",
        [line(f, -1 if i == 10 else i, kinds[int(i)], next(levels), box) for f, i, *box in truth],
    )
    guesses = ["Car"] * 4 + ["Pedestrian"] * 4 + ["Car", "Pedestrian"] * 2
    save(
        tmp_path / "results/0000.txt", [line(f, i, guesses[int(i) % 20], (0, 0), box) + " 1" for f, i, *box in results]
    )
    save(tmp_path / "evaluate_tracking.seqmap.training", [f"0000 empty 000000 {LENGTH}"])
    options = dict(
        GT_FOLDER=str(tmp_path), TRACKERS_FOLDER=str(tmp_path), TRACKERS_TO_EVAL=["results"], TRACKER_SUB_FOLDER=""
    )
    dataset = trackeval.datasets.Kitti2DBox(options)
    assert CLASSES.items() <= dataset.class_name_to_class_id.items()
    assert evaluate(tmp_path / "label_02", tmp_path / "results").classes == {
        c: reference(dataset, c) for c in ("car", "pedestrian")
    }


def two_classes(path, frames, first, second):
    lines = write_mot(path, frames, with_ids=True, tail="{},1").read_text().splitlines()
    save(path, [line.format(second if index % 5 == 4 else first) for index, line in enumerate(lines)])
    return path


def test_own_classes_are_scored_apart_and_together(tmp_path, capsys):
    frames = walkers(10)
    labels = two_classes(tmp_path / "gt.txt", frames, 2, 7)  # both would be distractors in MOT17
    main(["eval", str(labels), str(two_classes(tmp_path / "found.txt", frames, 2, 2)), "--json"])
    report = json.loads(capsys.readouterr().out)
    assert [(scores["FP"], scores["FN"]) for scores in report["classes"].values()] == [(10, 0), (0, 10)]
    assert report["MOTA"] == pytest.approx(60)
    main(["eval", str(labels), str(labels)])
    assert capsys.readouterr().out.splitlines()[-1].split()[:3] == ["COMBINED", "all", "100.00"]


def test_a_mismatch_never_scores_a_silent_zero(tmp_path):
    frames = walkers(10)
    labels = two_classes(tmp_path / "labels/a.txt", frames, 1, 2)
    assert evaluate(labels, write_mot(tmp_path / "plain.txt", frames, with_ids=True)).combined["HOTA"] == pytest.approx(
        100
    )
    one, zero = (write_mot(tmp_path / f"{c}.txt", frames, with_ids=True, tail=f"{c},1") for c in (1, 0))
    assert evaluate(one, zero).combined["HOTA"] == pytest.approx(100)
    with pytest.raises(InputError, match="Number them alike"):
        evaluate(labels, two_classes(tmp_path / "from0.txt", frames, 0, 1))
    with pytest.raises(InputError, match=r"lacks a\.txt"):
        evaluate(labels.parent, tmp_path)
