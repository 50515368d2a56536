"""Hooks for training and testing."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

from mmengine.hooks import Hook

from mmdiffusiontrack.io.samples import clock_of, image_of, to_tracks
from mmdiffusiontrack.io.video import write_video
from mmdiffusiontrack.registry import HOOKS
from mmdiffusiontrack.visualization.drawing import TrackPainter


@HOOKS.register_module()
class StopMixingHook(Hook):
    """From `epoch` on, skips the transforms of a `MultiImageMixDataset` whose types are in `skipped`."""

    def __init__(self, epoch: int, skipped: list[str]) -> None:
        self.epoch, self.skipped = epoch, skipped

    def before_train_epoch(self, runner: Any) -> None:
        if runner.epoch >= self.epoch:
            runner.train_dataloader.dataset.update_skip_type_keys(self.skipped)


@HOOKS.register_module()
class DrawTracksHook(Hook):
    """Writes `<out_dir>/<sequence>.mp4` with the tracks of a test."""

    def __init__(self, out_dir: str) -> None:
        self.out_dir = Path(out_dir)
        self._open_video = ExitStack()

    def after_test_iter(self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        for frame in outputs[0].video_data_samples:
            if frame.frame_id == 0:
                self._open_video.close()
                path = self.out_dir / f"{frame.get('video_name', frame.video_id)}.mp4"
                self._writer = self._open_video.enter_context(write_video(path, clock_of(frame)[1]))
                self._painter = TrackPainter()
            self._writer.write(self._painter.draw(image_of(frame), to_tracks(frame.pred_track_instances)))

    def after_test_epoch(self, runner: Any, metrics: Any = None) -> None:
        self._open_video.close()
