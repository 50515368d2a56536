"""Files that ship in the package."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
WEIGHTS = PACKAGE / "weights"
# A checkout keeps the configs beside the package, and a wheel where mim looks for them.
CONFIGS = PACKAGE / ".mim/configs" if (PACKAGE / ".mim/configs").is_dir() else PACKAGE.parent / "configs"
DISTSYNTH_CONFIG = CONFIGS / "distsynth/distsynth_r18_cpu_kitti.py"
