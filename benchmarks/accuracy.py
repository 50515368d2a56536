"""HOTA of each tracker on the same detections: at its defaults, and at the best of a few settings."""

import argparse
from pathlib import Path

import common

FLOW_GRID = [{}, {"link_probability": 0.2}, {"max_lost_seconds": 1.5}, {"confirm_probability": 0.35}]
BYTE_SCORES = {"obj_score_thrs": {"high": 0.5, "low": 0.1}, "init_track_thr": 0.6}
GRIDS = {
    "trackflow": FLOW_GRID,
    "trackflow-mot17": FLOW_GRID,
    "trackflow-dancetrack": FLOW_GRID,
    "sort": [
        {},
        {"match_iou_thr": 0.2},
        {"match_iou_thr": 0.2, "obj_score_thr": 0.35},
        {"match_iou_thr": 0.1, "obj_score_thr": 0.6},
    ],
    "sort-trackflow": [{}, {"obj_score_thr": 0.6}, {"link_probability": 0.03}, {"obj_score_thr": 0.35}],
    "bytetrack": [
        {},
        {"weight_iou_with_det_scores": False, "match_iou_thrs": {"high": 0.2, "low": 0.5, "tentative": 0.3}},
        {"max_lost_seconds": 2.0},
        BYTE_SCORES,
    ],
    "bytetrack-trackflow": [{}, {"link_probability": 0.2}, {"link_probability": 0.03}, BYTE_SCORES],
    "ocsort": [
        {},
        {"obj_score_thr": 0.6, "weight_iou_with_det_scores": False},
        {"obj_score_thr": 0.5, "match_iou_thr": 0.2},
        {"obj_score_thr": 0.4, "match_iou_thr": 0.15, "max_lost_seconds": 2.0},
        {"obj_score_thr": 0.55, "match_iou_thr": 0.2, "weight_iou_with_det_scores": False},
    ],
    "ocsort-trackflow": [
        {},
        {"obj_score_thr": 0.6, "link_probability": 0.25},
        {"obj_score_thr": 0.6},
        {"link_probability": 0.03},
        {"obj_score_thr": 0.35},
    ],
    "trackers-botsort": [
        {},
        {"lost_track_buffer": 60},
        {"high_conf_det_threshold": 0.5, "track_activation_threshold": 0.6},
        {"minimum_iou_threshold_first_assoc": 0.1, "high_conf_det_threshold": 0.7},
    ],
}
GRIDS["trackers-cbiou"] = GRIDS["trackers-botsort"]
FITTED_TO = {"trackflow-mot17": "MOT17", "trackflow-dancetrack": "DanceTrack"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(GRIDS), help="names, or TrackFlow files (default: all names)")
    parser.add_argument("--data", type=Path, default=Path("data"))
    parser.add_argument("--sets", nargs="+", default=list(common.DATA_SETS), choices=list(common.DATA_SETS))
    parser.add_argument("--camera-motion", action="store_true", help="give the trackers the camera motion files")
    parser.add_argument("--trials", type=int, help="try only the first few settings")
    parser.add_argument("--weights", help="for the wrapped trackers, such as trackflow-paper")
    parser.add_argument("--offline", action="store_true")
    parser.add_argument("--detect-every", type=int, default=1)
    args = parser.parse_args()

    for data_set in args.sets:
        videos = common.load(args.data, data_set, args.camera_motion)
        for model in (model for model in args.models if FITTED_TO.get(model, data_set) == data_set):
            options = {"weights": args.weights} if args.weights and model.endswith("-trackflow") else {}
            options |= {} if model in common.PEERS else {"offline": args.offline, "detect_every": args.detect_every}
            grid = GRIDS.get(model, [{}])[: args.trials]
            scores = [common.hota(common.run(common.make(model, **options, **settings), videos)) for settings in grid]
            print(
                f"{data_set:11}{model:22} default {scores[0]:.2f}  best {max(scores):.2f}  all",
                *(f"{s:.2f}" for s in scores),
                flush=True,
            )


if __name__ == "__main__":
    main()
