"""Child registries of mmengine's. Configs name their entries in full: `mmdiffusiontrack.DiffusionTrack`."""

from mmdiffusiontrack.errors import require

require("torch", "torchvision", "mmengine", "mmcv", "mmdet", extra="lite")

from mmengine import registry as root  # noqa: E402
from mmengine.config.utils import MODULE2PACKAGE  # noqa: E402

from mmdiffusiontrack import mmcv_ops  # noqa: E402

SCOPE = "mmdiffusiontrack"

mmcv_ops.install()
MODULE2PACKAGE[SCOPE] = SCOPE  # allows `_base_ = "mmdiffusiontrack::..."`


class _Registry(root.Registry):
    """Falls back on mmdet's. Configs inherited through `mmdiffusiontrack::` run mmdet's modules in our scope."""

    def get(self, key: str) -> type | None:
        return super().get(key) or (None if "." in key else super().get(f"mmdet.{key}"))


def _child(parent: root.Registry, *locations: str) -> root.Registry:
    return _Registry(parent.name, parent=parent, scope=SCOPE, locations=[f"{SCOPE}.{name}" for name in locations])


MODELS = _child(root.MODELS, "models")
TASK_UTILS = _child(root.TASK_UTILS, "models")
DATASETS = _child(root.DATASETS, "datasets")
DATA_SAMPLERS = _child(root.DATA_SAMPLERS, "datasets")
TRANSFORMS = _child(root.TRANSFORMS, "datasets")
METRICS = _child(root.METRICS, "evaluation.metrics")
HOOKS = _child(root.HOOKS, "engine")
LOOPS = _child(root.LOOPS, "engine")
RUNNERS = _child(root.RUNNERS, "engine")
OPTIMIZERS = _child(root.OPTIMIZERS, "engine")
OPTIM_WRAPPERS = _child(root.OPTIM_WRAPPERS, "engine")
FUNCTIONS = _child(root.FUNCTIONS, "datasets")
