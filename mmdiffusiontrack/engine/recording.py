"""Fitting TrackFlow on the tracker's own decisions."""

from pathlib import Path
from typing import Any

from mmengine.dist import get_rank, is_main_process
from mmengine.hooks import Hook
from mmengine.model import is_model_wrapper

from mmdiffusiontrack.io.checkpoints import write_weights
from mmdiffusiontrack.io.files import whole_file
from mmdiffusiontrack.models.trackflow.export import export_flow
from mmdiffusiontrack.registry import HOOKS


@HOOKS.register_module()
class RecordingHook(Hook):
    """Records an `AssociationDataset` before each epoch, and writes `trackflow.onnx` after training.

    The labels guide the first recording of an untrained model, and those for validation and testing.
    """

    def before_run(self, runner: Any) -> None:
        self.model = runner.model.module if is_model_wrapper(runner.model) else runner.model
        self.clusters = None

    def before_train(self, runner: Any) -> None:
        if self.model.scene_clusters:
            self.clusters = runner.train_dataloader.dataset.fit_scene_clusters(**self.model.scene_clusters)

    def before_train_epoch(self, runner: Any) -> None:
        guided = runner.epoch == 0 and not runner.cfg.get("load_from")
        seed = (runner.seed + runner.epoch * 1009 + get_rank()) % 2**32
        runner.train_dataloader.dataset.record(export_flow(self.model), guided, seed, self.clusters)

    def before_val_epoch(self, runner: Any) -> None:
        self._record_once(runner.val_dataloader.dataset)

    def before_test_epoch(self, runner: Any) -> None:
        self._record_once(runner.test_dataloader.dataset)

    def after_train(self, runner: Any) -> None:
        if is_main_process():
            with whole_file(path := Path(runner.work_dir) / "trackflow.onnx") as partial:
                partial.write_bytes(export_flow(self.model, self.clusters and self.clusters.centroids))
            write_weights(self.model.state_dict(), path.with_suffix(".safetensors"))  # to fine-tune from
            runner.logger.info(f"Wrote {path}, which trackers take as their weights.")

    def _record_once(self, dataset: Any) -> None:
        if not dataset.examples:
            dataset.record(export_flow(self.model), guided=True, seed=0, clusters=self.clusters)
