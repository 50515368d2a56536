"""The command lines of `tools/train.py` and `tools/test.py`."""

import argparse
from importlib.util import find_spec

from mmdiffusiontrack.cli.reporting import reports_errors
from mmdiffusiontrack.errors import InputError


def _parser(description: str) -> argparse.ArgumentParser:
    from mmdiffusiontrack import registry  # noqa: F401  # says what to install, if mmengine is missing

    # isort: split
    from mmengine.config import DictAction

    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("config", help="a config file")
    parser.add_argument("--work-dir", help="folder for logs and results (default: work_dirs/<config>)")
    parser.add_argument(
        "--cfg-options", nargs="+", action=DictAction, default={}, metavar="KEY=VALUE",
        help="override settings of the config; data_root=FOLDER moves all of its datasets",
    )  # fmt: skip
    parser.add_argument("--launcher", choices=["none", "pytorch", "slurm", "mpi"], default="none")
    parser.add_argument("--local_rank", "--local-rank", type=int, help=argparse.SUPPRESS)  # from torch's launcher
    return parser


@reports_errors
def train(argv: list[str] | None = None) -> None:
    parser = _parser("Train a model.")
    parser.add_argument(
        "--resume", nargs="?", const="auto", metavar="CHECKPOINT", help="go on from a checkpoint (default: the latest)"
    )
    parser.add_argument("--amp", action="store_true", help="train in mixed precision")
    parser.add_argument("--tensorboard", action="store_true", help="also log the losses and scores to TensorBoard")
    parser.add_argument("--auto-scale-lr", action="store_true", help="scale the learning rate with the batch size")
    args = parser.parse_args(argv)
    from mmdiffusiontrack.apis import runs
    from mmdiffusiontrack.runtime.configs import load_config

    config = load_config(args.config, args.cfg_options, args.work_dir, args.launcher)
    if args.tensorboard:
        if not find_spec("tensorboard"):
            raise InputError("--tensorboard needs: pip install tensorboard")
        config.visualizer.vis_backends.append({"type": "TensorboardVisBackend"})
    runs.train(config, resume=args.resume, amp=args.amp, auto_scale_lr=args.auto_scale_lr)


@reports_errors
def test(argv: list[str] | None = None) -> None:
    parser = _parser("Test a model.")
    parser.add_argument("checkpoint", nargs="?", help="a .pth or .safetensors file")
    parser.add_argument("--checkpoint", dest="named_checkpoint", help=argparse.SUPPRESS)  # as mmdet's test_tracking.py
    parser.add_argument("--show-dir", help="folder for a video of each sequence with its tracks")
    args = parser.parse_args(argv)
    from mmdiffusiontrack.apis import runs
    from mmdiffusiontrack.runtime.configs import load_config

    config = load_config(args.config, args.cfg_options, args.work_dir, args.launcher)
    runs.test(config, args.checkpoint or args.named_checkpoint, args.show_dir)
