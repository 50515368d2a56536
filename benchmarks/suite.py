"""HOTA on 18 pairings of scene and detector, beside the best of the peers in suite_peers.csv.

A return is an id that comes back after half a second or more. It is right if it is on the same object.
"""

import argparse
import ast
import csv
from pathlib import Path

import common
import numpy as np

from mmdiffusiontrack.evaluation.rules import match_boxes
from mmdiffusiontrack.io.mot import Boxes

RETURN_SECONDS = 0.5


def read_peers() -> dict[str, dict[str, float]]:
    with Path(__file__).with_name("suite_peers.csv").open() as file:
        return {row.pop("row"): {peer: float(hota) for peer, hota in row.items()} for row in csv.DictReader(file)}


def returns(truth: Boxes, results: Boxes, fps: float) -> np.ndarray:
    """For each return, whether it is right."""
    owners = match_boxes(truth, results)
    found, objects = results[owners >= 0], truth.ids[owners[owners >= 0]]
    order = np.lexsort((found.frames, found.ids))
    gaps = np.diff(found.frames[order])
    is_return = (np.diff(found.ids[order]) == 0) & (gaps > 1) & (gaps / fps >= RETURN_SECONDS)
    return (np.diff(objects[order]) == 0)[is_return]


def draw(scores: dict[str, dict[str, float]], peers: dict[str, dict[str, float]], path: Path) -> None:
    """Each row's scores, relative to its best peer's."""
    import matplotlib.pyplot as plt

    first = next(iter(scores.values()))
    rows = sorted(first, key=lambda row: first[row] - max(peers[row].values()))
    best = np.array([max(peers[row].values()) for row in rows])
    figure, axes = plt.subplots(figsize=(8.5, 6), layout="constrained")
    for peer, marker in zip(peers[rows[0]], "s^vD<>", strict=True):
        behind = np.maximum([peers[row][peer] for row in rows] - best, -14.7)
        axes.scatter(behind, rows, 22, "none", marker=marker, edgecolors="0.45", label=peer)
    for (model, ours), colour in zip(scores.items(), ("#0b62d6", "#e8890c", "#2a9d5c"), strict=False):
        axes.scatter([ours[row] for row in rows] - best, rows, 55, colour, label=model, zorder=3)
    axes.axvline(0, color="0.2", linewidth=0.8)
    axes.set_yticks(rows, [f"{row}  ({first[row]:.1f})" for row in rows])
    axes.set(xlim=(-15, None), xlabel="HOTA above the row's best peer (further behind than 15 is drawn at the edge)")
    axes.grid(axis="y", color="0.92")
    axes.set_axisbelow(True)
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "models", nargs="*", default=["trackflow", "trackflow-open"], help="ours, or a peer of common.py"
    )
    parser.add_argument("--suite", type=Path, default=Path("data/suite"))
    parser.add_argument("--set", nargs="+", default=[], metavar="NAME=VALUE", help="options of create_tracker")
    parser.add_argument("--picture", type=Path, help="a .png to draw")
    args = parser.parse_args()
    settings = {name: ast.literal_eval(value) for name, _, value in (text.partition("=") for text in args.set)}
    peers, scores = read_peers(), {}
    for model in args.models:
        scores[model], are_right = {}, []
        for row, theirs in peers.items():
            videos = common.load_sequences(args.suite / row)
            results = common.run(common.make(model, **settings), videos)
            scores[model][row] = hota = common.hota(results)
            are_right += [right for video in videos for right in returns(*results[video.name], video.fps)]
            print(f"{model:16}{row:22}{hota:6.1f}{hota - max(theirs.values()):+7.1f}", flush=True)
        leads = [hota - max(peers[row].values()) for row, hota in scores[model].items()]
        print(
            f"{model}: mean lead {np.mean(leads):+.2f}, worst {min(leads):+.2f}, "
            f"{sum(are_right)} right returns of {len(are_right)} ({np.mean(are_right):.0%})"
        )
    if args.picture:
        draw(scores, peers, args.picture)


if __name__ == "__main__":
    main()
