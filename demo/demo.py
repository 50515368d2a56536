"""Train a tiny DiffusionTrack on generated scenes, then track and score one that it has not seen."""

import subprocess
import sys
from pathlib import Path

from mmdiffusiontrack.apis import runs
from mmdiffusiontrack.datasets.scenes import Scene
from mmdiffusiontrack.runtime import configs

ROOT = Path(__file__).resolve().parents[1]
CONFIG = ROOT / "configs/diffusiontrack/diffusiontrack_tiny_cpu_scenes.py"
OUT = Path("work_dirs/demo")


def main() -> None:
    print("Drawing scenes...", flush=True)
    for seed in range(60):
        Scene(seed, length=12).write(OUT / f"scenes/train/scene-{seed}")
    Scene(1000, length=150).write(OUT / "scenes/test/unseen")

    print(f"Training with tools/train.py; its log is in {OUT}.", flush=True)
    command = [sys.executable, ROOT / "tools/train.py", CONFIG, "--work-dir", OUT]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as training:
        for line in training.stdout:
            if "Iter(train)" in line:
                print(line.split(" - ")[-1].split("  time")[0], flush=True)
    if training.returncode:
        sys.exit(training.returncode)

    config = configs.load_config(CONFIG, {"log_level": "ERROR"}, str(OUT))
    scores = runs.test(config, (OUT / "last_checkpoint").read_text(), show_dir=str(OUT))
    print(f"HOTA {scores['mot/HOTA']:.1f} on a generated scene. Its tracks are drawn in {OUT / 'unseen.mp4'}")


if __name__ == "__main__":
    main()
