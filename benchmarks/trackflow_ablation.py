"""Train TrackFlow's variants on the general model's data, all on one short schedule, and score them."""

import argparse
from pathlib import Path

import common

from mmdiffusiontrack import create_tracker
from mmdiffusiontrack.apis import runs
from mmdiffusiontrack.io.shipped import CONFIGS

SHORT = {
    "train_cfg.max_epochs": 3,
    "train_cfg.val_interval": 3,
    "train_dataloader.dataset.batches": 1200,
    "train_dataloader.dataset.frames_per_batch": 24,
    "train_dataloader.dataset.frames_per_recording": 12_000,
    "log_level": "ERROR",
}
VARIANTS = {
    "ours": ("trackflow_general.py", {}),
    "weighted-sum": ("trackflow_general.py", {"model.linker.type": "mmdiffusiontrack.WeightedSumLinker"}),
    "no-score": ("trackflow_general.py", {"model.use_scores": False}),
    "paper": ("trackflow_paper.py", {}),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("variants", nargs="*", default=list(VARIANTS))
    parser.add_argument("--data", type=Path, default=Path("data"))
    args = parser.parse_args()
    for name in args.variants:
        (config, changes), folder = VARIANTS[name], f"work_dirs/trackflow_ablation/{name}"
        options = SHORT | changes | {"data_root": str(args.data), "experiment_name": name}
        runner = runs.train(runs.load_config(CONFIGS / "trackflow" / config, options, folder))
        scores = {"NLL": runner.message_hub.get_scalar("val/held_out/NLL").current()}
        for data_set in common.DATA_SETS:
            scores[data_set] = common.hota(common.run(create_tracker(folder), common.load(args.data, data_set)))
        print(name, *(f"{key} {value:.2f}" for key, value in scores.items()), flush=True)


if __name__ == "__main__":
    main()
