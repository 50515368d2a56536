"""What training TrackFlow needs around mmengine's loop."""

from pathlib import Path
from typing import Any

from mmengine.dist import get_rank, is_main_process
from mmengine.hooks import Hook
from mmengine.model import is_model_wrapper

from mmdiffusiontrack.io.checkpoints import write_weights
from mmdiffusiontrack.io.files import whole_file
from mmdiffusiontrack.models.trackflow.flow_export import export_flow
from mmdiffusiontrack.registry import HOOKS


@HOOKS.register_module()
class TrackFlowHook(Hook):
    """Seeds an `AssociationDataset`'s clips for each epoch, and writes `trackflow.onnx` after training."""

    def before_run(self, runner: Any) -> None:
        self.model = runner.model.module if is_model_wrapper(runner.model) else runner.model
        self.clusters = None

    def before_train(self, runner: Any) -> None:
        dataset = runner.train_dataloader.dataset
        if self.model.scene_clusters:
            self.clusters = dataset.clusters = dataset.fit_scene_clusters(**self.model.scene_clusters)
        self.model.teacher.batches_done = runner.iter + (
            self.model.teacher.WARM_UP if runner.cfg.get("load_from") else 0
        )

    def before_train_epoch(self, runner: Any) -> None:
        runner.train_dataloader.dataset.restart(runner.seed + 1009 * (runner.epoch + 1) + get_rank())

    def before_val_epoch(self, runner: Any) -> None:
        self._start_over(runner.val_dataloader.dataset)

    def before_test_epoch(self, runner: Any) -> None:
        self._start_over(runner.test_dataloader.dataset)

    def after_train(self, runner: Any) -> None:
        if is_main_process():
            write_weights(self.model.state_dict(), Path(runner.work_dir) / "trackflow.safetensors")  # to fine-tune from
            with whole_file(path := Path(runner.work_dir) / "trackflow.onnx") as partial:
                partial.write_bytes(export_flow(self.model, self.clusters and self.clusters.centroids))
            runner.logger.info(f"Wrote {path}, which trackers take as their weights.")

    def _start_over(self, dataset: Any) -> None:
        dataset.clusters = self.clusters
        dataset.restart(get_rank())
