"""Files that ship in the package."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
WEIGHTS = PACKAGE / "weights"
# A checkout keeps the configs beside the package, and a wheel where mim looks for them.
CONFIGS = PACKAGE / ".mim/configs" if (PACKAGE / ".mim/configs").is_dir() else PACKAGE.parent / "configs"

FLOWS = ("trackflow", "trackflow-open", "trackflow-paper", "trackflow-mot17", "trackflow-dancetrack")
FAST_GEARS = [(768, 0.15)]  # of `diffusiontrack-fast`, as in its config
# Each network's config, and the name of its weights.
NETWORKS: dict[str, tuple[Path, str | None]] = {
    "diffusiontrack": (CONFIGS / "diffusiontrack/diffusiontrack_r50_cpu_pedestrians.py", "diffusiontrack"),
    "diffusiontrack-fast": (CONFIGS / "diffusiontrack/diffusiontrack_r50_cpu_pedestrians-fast.py", "diffusiontrack"),
    "distsynth": (CONFIGS / "distsynth/distsynth_boxes_cpu_kitti.py", "distsynth-boxes"),
    "distsynth-pixels": (CONFIGS / "distsynth/distsynth_pixels_cpu_kitti.py", "distsynth-pixels"),
}
