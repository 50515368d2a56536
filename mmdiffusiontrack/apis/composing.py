"""Configs of detectors, distance estimators and trackers, joined into a `TrackingChain`."""

from pathlib import Path
from typing import Any

from mmdiffusiontrack import registry  # noqa: F401  # puts mmcv's stand-in before mmdet.datasets

# isort: split
from mmdet.registry import DATASETS
from mmengine.config import Config

from mmdiffusiontrack.errors import InputError

CHAIN = "mmdiffusiontrack.TrackingChain"


def _test_set(config: Config) -> Any:
    if "model" not in config or not config.get("test_dataloader"):
        raise InputError(f"{config.filename} needs a model, and a test_dataloader whose pipeline prepares its images.")
    dataset = config.test_dataloader.dataset
    while "pipeline" not in dataset:
        dataset = dataset.get("dataset") or dataset.datasets[0]
    return dataset


def test_pipeline(config: Config) -> list[dict[str, Any]]:
    return _test_set(config).pipeline


def class_names(config: Config) -> tuple[str, ...]:
    dataset = _test_set(config)
    named = config.model.get("classes") or (dataset.get("metainfo") or {}).get("classes")
    return tuple(named or DATASETS.get(dataset.type).METAINFO["classes"])


def is_chain(config: Config) -> bool:
    return config.get("model", {}).get("type") == CHAIN


def as_chain(config: Config, checkpoint: str | Path | None, tracker: dict[str, Any]) -> Config:
    """A chain that takes its boxes from the model of `config`, unless that is a chain already."""
    if is_chain(config):
        if checkpoint:
            config.model.detector.checkpoint = checkpoint
        return config
    detector = {"pipeline": test_pipeline(config), "model": config.model, "checkpoint": checkpoint}
    model = {"type": CHAIN, "detector": detector, "classes": class_names(config), "tracker": tracker}
    return Config(
        {"model": model, "test_dataloader": {"dataset": {"pipeline": [{"type": "mmdiffusiontrack.PackClip"}]}}}
    )


def add_distances(chain: Config, exported: str | Path | None, intrinsics: Any, field_of_view: float | None) -> None:
    """Give a chain the `exported` DistSynth, or else its own or the shipped one, and the camera, if known."""
    chain.model.distance = chain.model.get("distance") or {}
    if exported:
        chain.model.distance.exported = str(exported)
    if intrinsics is not None or field_of_view is not None:
        chain.model.distance.update(intrinsics=intrinsics, field_of_view=field_of_view)
