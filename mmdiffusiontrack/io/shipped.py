"""Files that ship in the package."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
WEIGHTS = PACKAGE / "weights"
# A checkout keeps the configs beside the package, and a wheel where mim looks for them.
CONFIGS = PACKAGE / ".mim/configs" if (PACKAGE / ".mim/configs").is_dir() else PACKAGE.parent / "configs"

FLOWS = ("trackflow", "trackflow-open", "trackflow-paper", "trackflow-mot17", "trackflow-dancetrack")
FAST_GEARS = [(768, 0.23)]  # of `diffusiontrack-fast`, as in its config
_DIFFUSION = "diffusiontrack/diffusiontrack_r50_cpu_people-vehicles"
# Each network's config, and the name of its weights.
NETWORKS: dict[str, tuple[Path, str | None]] = {
    "diffusiontrack": (CONFIGS / f"{_DIFFUSION}.py", "diffusiontrack-people-vehicles"),
    "diffusiontrack-fast": (CONFIGS / f"{_DIFFUSION}-fast.py", "diffusiontrack-people-vehicles"),
    "distsynth": (CONFIGS / "distsynth/distsynth_boxes_cpu_kitti.py", "distsynth-boxes"),
    "distsynth-pixels": (CONFIGS / "distsynth/distsynth_pixels_cpu_kitti.py", "distsynth-pixels"),
}
