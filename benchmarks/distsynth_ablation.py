"""Train and score the CPU DistSynth with each of its parts removed. Train `geometry_cpu_kitti.py` first."""

import argparse

from mmdiffusiontrack.apis import runs
from mmdiffusiontrack.io.shipped import CONFIGS
from mmdiffusiontrack.runtime import configs

CONFIG = CONFIGS / "distsynth/distsynth_r18_cpu_kitti.py"
VARIANTS = {
    "full": {},
    "one-frame": {f"{part}.num_frames": 1 for part in ("model", "train_dataloader.dataset", "test_dataloader.dataset")},
    "no-fpn": {"model.backbone.backbone.out_indices": (3,), "model.neck.in_channels": [512], "model.head.stride": 32},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1)
    args = parser.parse_args()
    features = {}  # the backbone is frozen, so all variants share its maps
    for name, changes in VARIANTS.items():
        for seed in range(args.seeds):
            options = changes | {"log_level": "ERROR", "randomness.seed": seed, "experiment_name": f"{name}-{seed}"}
            runner = runs.Runner.from_cfg(configs.load_config(CONFIG, options, f"work_dirs/distsynth/{name}-{seed}"))
            levels = len(runner.cfg.model.neck.in_channels)
            runner.model.feature_cache = (
                features if levels == 3 else {key: maps[-levels:] for key, maps in features.items()}
            )
            runner.train()
            scores = {key.removeprefix("distance/"): round(value, 3) for key, value in runner.test().items()}
            print(name, f"seed {seed}", scores, flush=True)


if __name__ == "__main__":
    main()
