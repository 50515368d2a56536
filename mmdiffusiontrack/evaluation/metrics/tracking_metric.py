"""Tracking scores for `tools/test.py` and validation."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.dist import is_main_process
from mmengine.logging import MMLogger

from mmdiffusiontrack.evaluation.metrics.gathering import GatheringMetric
from mmdiffusiontrack.evaluation.rules import guess_benchmark, mot_rules
from mmdiffusiontrack.evaluation.scoring import score
from mmdiffusiontrack.io.files import whole_file
from mmdiffusiontrack.io.mot import Boxes, format_boxes
from mmdiffusiontrack.registry import METRICS


@METRICS.register_module()
class TrackingMetric(GatheringMetric):
    """HOTA, CLEAR and Identity in percent, on `MOTVideoDataset`.

    Args:
        out_dir: If given, gets a MOTChallenge result file per sequence. Nothing else in it is touched.
    """

    default_prefix = "mot"

    def __init__(self, out_dir: str | None = None, prefix: str | None = None) -> None:
        super().__init__(prefix=prefix)
        self.out_dir = out_dir

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        for frame in (frame for clip in data_samples for frame in clip["video_data_samples"]):
            frame = frame if isinstance(frame, dict) else frame.to_dict()
            number, class_ids = frame["frame_id"] + 1, frame["class_ids"]
            labelled = {
                key: np.array([box[key] for box in frame["instances"]])
                for key in ("instance_id", "bbox", "mot_conf", "category_id")
            }
            truth = Boxes.of(
                np.full(len(labelled["bbox"]), number), labelled["instance_id"], labelled["bbox"],
                scores=labelled["mot_conf"], classes=labelled["category_id"],
            )  # fmt: skip
            found = {
                key: value.cpu().numpy() for key, value in frame["pred_track_instances"].items() if key != "is_metric"
            }
            found = {
                key: value[found["labels"] < len(class_ids)] for key, value in found.items()
            }  # the dataset's classes
            results = Boxes.of(
                np.full(len(found["bboxes"]), number), found["instances_id"], found["bboxes"],
                scores=found["scores"], classes=np.array(class_ids)[found["labels"]],
            )  # fmt: skip
            self.results.append((frame["video_name"], class_ids, truth, results))

    def compute_metrics(self, results: list[Any]) -> dict[str, float]:
        frames = defaultdict(list)
        for name, _, *boxes in results:
            frames[name].append(boxes)
        classes = dict(zip(self.dataset_meta["classes"], results[0][1], strict=True))
        sequences, has_labels = {}, False
        for name, boxes in frames.items():
            truth, found = (Boxes.join(list(part)) for part in zip(*boxes, strict=True))
            if self.out_dir and is_main_process():
                with whole_file(Path(self.out_dir) / f"{name}.txt") as partial:
                    partial.write_text(format_boxes(found))
            benchmark = guess_benchmark(name, truth) if len(classes) == 1 else "plain"
            sequences[name] = {key: mot_rules(truth, found, class_id, benchmark) for key, class_id in classes.items()}
            has_labels |= len(truth) > 0
        log = MMLogger.get_current_instance().info
        if not has_labels:
            log("The dataset has no labels, so nothing is scored.")
            return {}
        report = score(sequences)
        for name, by_class in report.sequences.items():
            for class_name, scores in by_class.items():
                log(f"{name} {class_name}: " + "  ".join(f"{key} {value:.4g}" for key, value in scores.items()))
        return report.combined
