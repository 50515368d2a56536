"""Detectors that another library, or the user's own function, runs."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from mmdiffusiontrack.classes import as_names
from mmdiffusiontrack.detectors.detector import BoxSettings, Detector
from mmdiffusiontrack.errors import InputError, require
from mmdiffusiontrack.io.foreign import as_detections
from mmdiffusiontrack.runtime.devices import torch_device
from mmdiffusiontrack.structures import Detections, Frame


class FunctionDetector(Detector):
    """From a BGR image to anything that `Tracker.update` takes as detections."""

    settings = BoxSettings(detection_score=0)

    def __init__(self, function: Callable[[np.ndarray], Any]) -> None:
        super().__init__({})
        self.function = function

    def __call__(self, frame: Frame, priors: np.ndarray | None) -> Detections:
        found = as_detections(self.function(frame.image), None, self.names)
        self.names = found.names
        return found if self.settings == FunctionDetector.settings else self.filtered(found)


class UltralyticsDetector(Detector):
    """A `.pt` file. `size` is the input's longer side."""

    settings = BoxSettings(nms_thr=0.7)

    def __init__(self, path: str, device: str | None, size: int | None) -> None:
        require("ultralytics")
        os.environ.setdefault("YOLO_OFFLINE", "true")  # or else it reports each use to its makers
        from ultralytics import YOLO

        try:
            model = YOLO(path)
        except Exception as error:  # it passes on whatever unpickling raises
            raise InputError(f"ultralytics cannot load {path}: {error}") from error
        super().__init__(as_names(model.names))
        options = {"device": torch_device(device), "verbose": False} | ({"imgsz": size} if size else {})
        self.predict = partial(model.predict, **options)

    def __call__(self, frame: Frame, priors: np.ndarray | None) -> Detections:
        results = self.predict(frame.image, conf=self.settings.detection_score, iou=self.settings.nms_thr)
        found = as_detections(results, None, self.names)
        found.rows[:, 4] **= self.settings.score_exponent
        return found


class TransformersDetector(Detector):
    """An object detection model of transformers, with its image processor."""

    def __init__(self, model: Any, processor: Any) -> None:
        super().__init__(as_names(model.config.id2label))
        self.model, self.processor = model.eval(), processor

    @classmethod
    def named(cls, name: str, device: str | None, size: int | None) -> "TransformersDetector":
        """From Hugging Face, or a folder. `size` is the input's longer side."""
        require("transformers", "torch")
        from transformers import AutoImageProcessor, AutoModelForObjectDetection

        try:
            model, loading = AutoModelForObjectDetection.from_pretrained(name, output_loading_info=True)
            processor = AutoImageProcessor.from_pretrained(name)
        except (OSError, ValueError, ImportError) as error:
            raise InputError(f"transformers cannot load {name} as a detector: {str(error).strip()}") from error
        if missing := sorted(loading["missing_keys"]):
            raise InputError(f"{name} is no trained detector: it lacks {len(missing)} tensors, such as {missing[0]}.")
        if size:
            sides = [side for side, pixels in dict(processor.size).items() if pixels]
            processor = AutoImageProcessor.from_pretrained(name, size=dict.fromkeys(sides, size))
        return cls(model.to(torch_device(device)), processor)

    def __call__(self, frame: Frame, priors: np.ndarray | None) -> Detections:
        import cv2
        import torch

        image = cv2.cvtColor(frame.image, cv2.COLOR_BGR2RGB)
        inputs = self.processor(images=image, return_tensors="pt", input_data_format="channels_last")
        with torch.no_grad():
            outputs = self.model(**inputs.to(device=self.model.device, dtype=self.model.dtype))
        results = self.processor.post_process_object_detection(outputs, threshold=0, target_sizes=[image.shape[:2]])
        return self.filtered(as_detections(results, None, self.names))
