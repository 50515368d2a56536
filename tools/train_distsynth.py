"""Train a PinholeDistSynth, such as the shipped ones. Prints its scores on drives left out, and writes its weights."""

import argparse
from collections import defaultdict
from pathlib import Path

from mmdiffusiontrack.cli.reporting import reports_errors
from mmdiffusiontrack.engine.distance_training import DistanceTrainer

# isort: split
import numpy as np
from mmengine.config import DictAction

from mmdiffusiontrack.evaluation.distance_scores import MAX_SCORED_METRES, score_distances
from mmdiffusiontrack.io.checkpoints import write_weights
from mmdiffusiontrack.io.files import check_writable
from mmdiffusiontrack.runtime.configs import load_config

SCORED = ("car", "pedestrian")


def report(trainer: DistanceTrainer, models: np.ndarray, is_counted: np.ndarray) -> None:
    """Means over drives, for each source of boxes. `models` (M, 3, N) are `in_metres`."""
    rows, labels = trainer.rows, np.flatnonzero(np.isin(trainer.classes, SCORED))
    is_scored = is_counted & (trainer.ranges <= MAX_SCORED_METRES)
    is_scored &= np.isin(rows["label"], labels) & np.isin(rows["true_label"], labels)
    results = defaultdict(list)
    for drive, source in np.unique(rows[is_scored][["drive", "source"]]).tolist():
        kept = is_scored & (rows["drive"] == drive) & (rows["source"] == source)
        scores = [score_distances(model[0, kept], model[1, kept], trainer.ranges[kept]) for model in models]
        results[source].append([*(each["RMSE"] for each in scores), scores[-1]["coverage@90"]])
    for source, cells in results.items():
        *errors, held = np.array(cells).T
        print(
            f"  {source}, {len(held)} drives: RMSE {' to '.join(f'{values.mean():.3f}' for values in errors)} m; "
            f"the 90% intervals hold {held.mean():.1f}%, and at least {held.min():.1f}%"
        )


@reports_errors
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", help="such as configs/distsynth/distsynth_boxes_cpu_kitti.py")
    parser.add_argument("--work-dir", help="folder for the results (default: work_dirs/<config>)")
    parser.add_argument("--cfg-options", nargs="+", action=DictAction, default={}, metavar="KEY=VALUE")
    args = parser.parse_args()
    config = load_config(args.config, args.cfg_options, args.work_dir)
    check_writable(folder := Path(config.work_dir))
    trainer = DistanceTrainer(config)
    model, left_out = trainer.train()
    path = folder / f"distsynth-{'boxes' if model.reader is None else 'pixels'}.safetensors"
    weights = {name: values.half() if values.dim() > 2 else values for name, values in model.state_dict().items()}
    write_weights(weights, path)

    print("On drives left out, without pixels:")
    report(trainer, left_out[:1], np.ones(len(trainer.rows), bool))
    if model.reader is not None:
        print("On those with frames, without and with pixels:")
        report(trainer, left_out, trainer.has_image)
    print(f"Wrote {path}")


if __name__ == "__main__":
    main()
