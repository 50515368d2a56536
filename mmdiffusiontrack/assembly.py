"""Joins a tracker's parts, and gives each its share of the settings."""

from pathlib import Path
from typing import Any

from mmdiffusiontrack.classes import as_names, labels_of
from mmdiffusiontrack.cues.appearance import AppearanceCue
from mmdiffusiontrack.cues.cue import Cue
from mmdiffusiontrack.detectors.detector import Detector
from mmdiffusiontrack.errors import InputError
from mmdiffusiontrack.io.shipped import FLOWS
from mmdiffusiontrack.offline.witness import Witness
from mmdiffusiontrack.pipeline import Tracker
from mmdiffusiontrack.trackers.class_rules import ClassRules
from mmdiffusiontrack.trackers.coasting import Coaster, CoastingSettings
from mmdiffusiontrack.trackers.linker import GivenIds, Linker
from mmdiffusiontrack.trackers.locator import Locator
from mmdiffusiontrack.trackers.recogniser import Recogniser
from mmdiffusiontrack.trackers.trackflow.flow_linker import FlowLinker

OUR_TRACKER = "mmdiffusiontrack.TrackFlowTracker"
# mmdet's trackers with the settings of its MOT17 configs, then what changes with TrackFlow as the cost.
WRAPPED: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "sort": (
        {
            "type": "TrackFlowSORTTracker",
            "obj_score_thr": 0.5,
            "match_iou_thr": 0.5,
            "reid": None,
            "max_lost_seconds": 1 / 3,
        },
        {"obj_score_thr": 0.45, "max_lost_seconds": 1.5},
    ),
    "bytetrack": ({"type": "TrackFlowByteTracker", "max_lost_seconds": 1.0}, {"max_lost_seconds": 1.5}),
    "ocsort": (
        {"type": "TrackFlowOCSORTTracker", "max_lost_seconds": 1.0},
        {"obj_score_thr": 0.45, "max_lost_seconds": 1.5},
    ),
}
TRACKERS = (*FLOWS, *(name + suffix for name in WRAPPED for suffix in ("", "-trackflow")))


def tracker_config(name: str | Path) -> dict[str, Any]:
    """The `tracker` entry of a config, for one of TRACKERS or a TrackFlow file."""
    if isinstance(name, str) and (parent := name.removesuffix("-trackflow")) in WRAPPED:
        settings, with_flow = WRAPPED[parent]
        config = settings | ({"weights": None} if name == parent else with_flow)
        return config | {"type": f"mmdiffusiontrack.{config['type']}", "motion": {"type": "mmdet.KalmanFilter"}}
    if name in FLOWS or Path(name).exists():
        return {"type": OUR_TRACKER, "weights": name}
    raise InputError(f"The tracker {name} is not a file, nor one of {', '.join(TRACKERS)}.")


def assemble(
    detector: Detector | None, fps: float, device: str | None = None, engine: str | None = None, **given: Any
) -> Tracker:
    """`given` are the options of `create_tracker`, which replace those of the detector's preset.

    Among them, `tracker` may also be the `tracker` entry of a config.
    """
    preset = dict(detector.preset) if detector else {}
    if given.keys() & {"intrinsics", "field_of_view"}:
        preset |= {"intrinsics": None, "field_of_view": None}
    options = preset | given
    classes, groups = options.pop("classes", None), options.pop("class_groups", None)
    appearance, colours = options.pop("appearance", None), options.pop("colours", None)
    every, is_offline = options.pop("detect_every", None), options.pop("offline", False)
    names = as_names(options.pop("class_names", None)) or (detector.names if detector else {})
    cues, locator = _distance_parts(options, device, engine)
    rules = ClassRules(classes, groups, needs_names=bool(cues))
    if names:
        labels_of([name for name in rules.wanted if isinstance(name, str)], list(names.values()))  # a misspelt one
    coaster = None
    if detector is not None:
        detector.configure(names, options, may_skip=every is None)
        coaster = Coaster(CoastingSettings().taking(options)) if detector.uses_priors else None

    linker, weights = _linker(options, given, is_offline, detector, coaster)
    if isinstance(linker, GivenIds):
        rules.groups = ()
    if isinstance(linker, FlowLinker) and linker.settings.camera_motion == "frames":
        from mmdiffusiontrack.cues.camera import CameraCue

        cues.append(CameraCue())
    if colours is not None and "appearance" not in given:
        appearance = "colours" if colours else "none"
    is_asked_for, is_weighed = appearance not in (None, "none", False), "appearance" in linker.cues
    if is_asked_for or (appearance is None and is_weighed):
        usual = "colours" if weights == "trackflow-open" else "embedder"  # which is not for commercial use
        cues.append(AppearanceCue(usual if appearance in (None, True) else appearance, not is_asked_for, device))
    recogniser = Recogniser() if is_asked_for or is_weighed else None
    every = 1 if every is None else every
    return Tracker(linker, fps, detector, cues, coaster, rules, names, recogniser, every, is_offline, locator)


def _linker(options: dict[str, Any], given: dict[str, Any], is_offline: bool, *parts: Any) -> tuple[Linker, Any]:
    """The linker and its weights, from the `options` that the other `parts` have left.

    Of a preset's settings, only our own tracker takes any.
    """
    tracker = options.pop("tracker", "trackflow")
    own = {name: value for name, value in options.items() if name in given}
    if hasattr(tracker, "link"):  # a tracking model, which is also the detector
        tracker.link(own)
        return GivenIds(), None
    config = dict(tracker if isinstance(tracker, dict) else tracker_config(tracker))
    if config["type"] != OUR_TRACKER:
        from mmdiffusiontrack.trackers.sample_linker import SampleLinker

        return SampleLinker(config | own), (config | own).get("weights")
    config = (options | config if "tracker" in given else config | options) | own
    del config["type"]
    if unknown := config.keys() - FlowLinker.OPTIONS:
        known = [*FlowLinker.OPTIONS, *(name for part in parts if part for name in vars(part.settings))]
        raise InputError(f"This tracker has no setting {', '.join(sorted(unknown))}, only {', '.join(known)}.")
    return (Witness if is_offline else FlowLinker)(**config), config.get("weights")


def _distance_parts(
    options: dict[str, Any], device: str | None, engine: str | None
) -> tuple[list[Cue], Locator | None]:
    """Takes its own of `options`."""
    model, intrinsics, view = (options.pop(name, None) for name in ("distances", "intrinsics", "field_of_view"))
    if not model and intrinsics is None and view is None:
        return [], None
    from mmdiffusiontrack.cues.distance_models import create_distance_estimator

    model = model if isinstance(model, str | Path | dict) else "distsynth"
    estimator = create_distance_estimator(model, intrinsics, view, device=device, engine=engine)
    return [estimator], Locator(estimator.camera)
