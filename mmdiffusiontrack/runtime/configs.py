"""OpenMMLab's configs, and the models in them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmdiffusiontrack.registry import MODELS  # first, to say what to install if mmengine is missing

# isort: split
from mmdet.registry import DATASETS
from mmengine import DefaultScope
from mmengine.config import Config

from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.checkpoints import Checkpoints, load_checkpoint
from mmdiffusiontrack.runtime.devices import torch_device


def load_config(
    path: str | Path, options: dict[str, Any] | None = None, work_dir: str | None = None, launcher: str = "none"
) -> Config:
    """Read a config and apply `options`. Among them, `data_root` moves every dataset that is under the old one."""
    if not Path(path).is_file():
        raise InputError(f"The config {path} does not exist.")
    config = Config.fromfile(path)
    options = dict(options or {})
    if "data_root" in options and "data_root" in config:
        _move_data(config._cfg_dict, Path(config.data_root), Path(str(options.pop("data_root"))))
    config.merge_from_dict(options)
    if config.get("shares_classes") and config.get("classes"):
        _share_classes(config)
    config.launcher = launcher
    config.work_dir = work_dir or config.get("work_dir") or f"work_dirs/{Path(path).stem}"
    return config


def _share_classes(config: Config) -> None:
    """So that a user names them once."""
    config.classes = [config.classes] if isinstance(config.classes, str) else list(config.classes)
    config.model.track_head.num_classes = len(config.classes)
    for split in ("train", "val", "test"):
        if loader := config.get(f"{split}_dataloader"):
            loader.dataset.setdefault("metainfo", {"classes": config.classes})


def _move_data(node: Any, old: Path, new: Path) -> None:
    if isinstance(node, dict):
        if node.get("data_root") and Path(node["data_root"]).is_relative_to(old):
            node["data_root"] = str(new / Path(node["data_root"]).relative_to(old))
        node = list(node.values())
    for child in node if isinstance(node, list | tuple) else ():
        _move_data(child, old, new)


def build_model(config: Config, checkpoint: Checkpoints, device: str | None = None) -> Any:
    """The config's model with its weights, ready to predict on `device`: by default, a GPU where there is one."""
    device = torch_device(device)
    with DefaultScope.overwrite_default_scope("mmdet"):
        model = MODELS.build(config.model)
    load_checkpoint(model, checkpoint)
    model.to(device).eval()
    return model


def _test_set(config: Config) -> Any:
    if "model" not in config or not config.get("test_dataloader"):
        raise InputError(f"{config.filename} needs a model, and a test_dataloader whose pipeline prepares its images.")
    dataset = config.test_dataloader.dataset
    while "pipeline" not in dataset:
        dataset = dataset.get("dataset") or dataset.datasets[0]
    return dataset


def test_pipeline(config: Config) -> list[dict[str, Any]]:
    return _test_set(config).pipeline


def class_names(config: Config, model: Any) -> Sequence[str] | None:
    """Those that the config states, or else its checkpoint, or else its kind of data set."""
    dataset = _test_set(config)
    stated = config.get("class_names") or (dataset.get("metainfo") or {}).get("classes")
    stated = stated or getattr(model, "dataset_meta", {}).get("classes")
    return stated or DATASETS.get(dataset.type).METAINFO.get("classes")


def canvas_size(steps: list[dict[str, Any]]) -> tuple[int, int] | None:
    """Width and height, if a test pipeline does no more than to load, letterbox and pack."""
    is_plain = [step["type"].rpartition(".")[2] for step in steps] == ["LoadClip", "Letterbox", "PackClip"]
    is_plain = is_plain and not steps[0].get("transforms")
    return steps[1]["size"] if is_plain else None
