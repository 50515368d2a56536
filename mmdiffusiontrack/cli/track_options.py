"""From the arguments of `track` to the options of `create_tracker`."""

import argparse
from typing import Any

from mmdiffusiontrack.classes import as_names
from mmdiffusiontrack.errors import InputError


def tracker_options(args: argparse.Namespace) -> dict[str, Any]:
    classes = args.classes and [int(name) if name.isdigit() else name for name in _listed(args.classes)]
    if classes and not args.detections:  # results count a detector's classes from 1
        classes = [name if isinstance(name, str) else name - 1 for name in classes]
    named = {
        name: getattr(args, name)
        for name in ("detector", "tracker", "device", "size", "intrinsics", "appearance", "detect_every")
    }
    named |= {
        "classes": classes,
        "distances": args.distances or None,
        "field_of_view": args.fov,
        "offline": args.offline or None,
    }
    named["class_names"] = args.class_names and _class_names(args.class_names, 0 if args.detections else 1)
    named["checkpoint"] = args.checkpoint and (args.checkpoint if len(args.checkpoint) > 1 else args.checkpoint[0])
    options = {name: value for name, value in named.items() if value is not None}
    options |= dict(args.set)
    if args.camera_motion in ("frames", "boxes"):
        options["camera_motion"] = args.camera_motion
    return options


def _listed(words: list[str]) -> list[str]:
    return [name.strip() for word in words for name in word.split(",") if name.strip()]


def _class_names(words: list[str], shift: int) -> dict[int, str]:
    """They count from 1, or on from a `NUMBER=NAME`. A label is its number less `shift`."""
    names, number = dict[int, str](), 1
    for word in _listed(words):
        start, _, word = word.rpartition("=")
        if start and not start.isdigit():
            raise InputError(f"--class-names takes NAME or NUMBER=NAME, not {start}={word}.")
        names |= dict(enumerate(as_names(word).values(), int(start or number) - shift))
        number = int(start or number) + len(as_names(word))
    return names
