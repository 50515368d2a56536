"""The `mmdiffusiontrack` command. It imports a subcommand's code only to run it."""

import argparse
import ast
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

from mmdiffusiontrack.cli.reporting import censored, reports_errors
from mmdiffusiontrack.cli.signals import handling_stops, terminate
from mmdiffusiontrack.version import __version__


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(censored(message))


def _setting(text: str) -> tuple[str, Any]:
    name, separator, value = text.partition("=")
    if not separator:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    try:
        return name, ast.literal_eval(value)
    except (ValueError, SyntaxError):
        return name, value


def _parser() -> argparse.ArgumentParser:
    parser = _Parser("mmdiffusiontrack", description="Multi-object tracking.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)

    add = commands.add_parser("track", help="track objects in video, or link given detections").add_argument
    add(
        "source",
        nargs="?",
        help="a video, an image or MOT sequence folder, a folder of those, a camera's number or a stream's URL",
    )
    add("--detections", type=Path, metavar="PATH", help="a MOT detection file, or a folder of <sequence>.txt")
    add(
        "--detector",
        metavar="NAME|FILE",
        help="diffusiontrack (default), diffusiontrack-fast, detr, a YOLO's .onnx or .pt, an mmdet config, "
        "an exported folder, or a Hugging Face name or folder",
    )
    add(
        "--tracker",
        metavar="NAME|FILE",
        help="trackflow (default), trackflow-open, trackflow-mot17, trackflow-dancetrack, a fitted .onnx file, "
        "or sort, bytetrack or ocsort, each also with -trackflow",
    )
    add(
        "--model",
        metavar="NAME|CONFIG",
        help="both at once: diffusiontrack, diffusiontrack-fast, detr-trackflow, a config or an exported folder; "
        "or a tracker",
    )
    add("--checkpoint", type=Path, action="append", metavar="FILE", help="a config's weights; twice for DeepSORT's")
    add("--device", metavar="NAME", help="cpu, cuda, cuda:1 or mps (default: a GPU where there is one)")
    add("--size", type=int, metavar="PIXELS", help="the longer side of the detector's input")
    add("--out", type=Path, required=True, metavar="DIR", help="gets <sequence>.txt")
    add(
        "--appearance",
        metavar="NAME|FILE",
        help="embedder (default, wherever there are frames), colours, none, or a re-identification model's .onnx",
    )
    add("--offline", action="store_true", help="use the whole video for each frame's tracks")
    add("--detect-every", type=int, metavar="N", help="detect on every n-th frame, and still report all")
    add("--video", action="store_true", help="also write <sequence>.mp4 with the tracks drawn")
    add("--json", action="store_true", help="also write <sequence>.jsonl")
    add("--csv", action="store_true", help="also write <sequence>.csv, and <sequence>.tracks.csv with a row per track")
    add("--cvat", action="store_true", help="also write <sequence>.xml, pre-annotations for CVAT")
    add(
        "--reconnect",
        type=float,
        metavar="SECONDS",
        help="how long to call a silent stream again (default: 60), or inf",
    )
    add("--fps", type=float, help="frames per second (default: the video's or seqinfo.ini's, or else 30)")
    add("--classes", nargs="+", metavar="NAME", help="track only these classes, by name or number")
    add(
        "--class-names",
        nargs="+",
        metavar="NAME",
        help="of classes that are bare numbers, from 1: person car, or coco. To count from 0, begin with 0=NAME",
    )
    add(
        "--distances",
        action="store_true",
        help="estimate distances with DistSynth; in metres with --fov or --intrinsics",
    )
    add("--fov", type=float, metavar="DEGREES", help="the camera's horizontal field of view")
    add("--intrinsics", type=float, nargs=4, metavar=("FX", "FY", "CX", "CY"), help="of the camera, in pixels")
    add(
        "--camera-motion", metavar="frames|boxes|PATH", help="estimate it, or read a file or a folder of <sequence>.txt"
    )
    add(
        "--fill-gaps",
        type=float,
        default=0,
        metavar="SECONDS",
        help="afterwards, interpolate gaps up to this long in the .txt",
    )
    add(
        "--submission",
        action="store_true",
        help="copy each MOT17 result to all three detector names, as its server asks",
    )
    add("--set", nargs="+", type=_setting, default=[], metavar="NAME=VALUE", help="options of create_tracker")
    add("--workers", type=int, metavar="N", help="processes that share the sequences (default: as is fastest)")
    add("--launcher", choices=["none", "pytorch", "slurm", "mpi"], default="none", help="share them among its ranks")
    add(
        "--overwrite",
        action="store_true",
        help="replace files that are not our results, and track again those up to date",
    )

    add = commands.add_parser("eval", help="score results against labels").add_argument
    add("labels", type=Path, metavar="GT", help="a gt.txt, a sequence folder, a folder of those, or KITTI's label_02")
    add("results", type=Path, nargs="+", metavar="RESULTS", help="each a result file, or a folder of <sequence>.txt")
    add("--json", action="store_true", help="print one JSON object")
    add("--report", type=Path, metavar="FILE.html", help="also write a page that shows where each result fails")
    add("--frames", type=Path, metavar="PATH", help="videos or images for that page (default: any beside the labels)")
    add("--overwrite", action="store_true", help="replace FILE.html even if it is no report of ours")
    class_map: dict[str, Any] = {"nargs": "+", "type": _setting, "default": [], "metavar": "OWN=LABEL"}
    add("--class-map", **class_map, help="which of the results' classes is which of the labels', by number or name")
    add(
        "--benchmark",
        choices=["MOT15", "MOT17", "MOT20", "DanceTrack", "KITTI", "VisDrone"],
        help="its rules (default: told from the labels)",
    )

    add = commands.add_parser("fit", help="fit TrackFlow and its settings to your own labels").add_argument
    add("labels", type=Path, metavar="GT", help="a sequence folder with gt/gt.txt, or a folder of those")
    add("--detections", type=Path, metavar="PATH", help="your detector's, as for track (default: simulate them)")
    add("--class-map", **class_map, help="which of the detections' classes is which of the labels'")
    add("--out", type=Path, required=True, metavar="DIR", help="gets trackflow.onnx")
    add(
        "--held-out",
        nargs="+",
        metavar="NAME",
        help="names or patterns of the sequences to score on (default: every third)",
    )
    add("--fps", type=float, help="frames per second, for sequences without a seqinfo.ini")
    add(
        "--start-from",
        default="trackflow",
        metavar="NAME|FILE",
        help="trackflow (default), trackflow-open, or a .safetensors file that training wrote",
    )
    add("--epochs", type=int, default=3)
    add("--trials", type=int, default=20, help="of the search for settings")

    add = commands.add_parser("export", help="write a model as ONNX").add_argument
    add("model", metavar="NAME|CONFIG", help="a shipped DiffusionTrack, TrackFlow or DistSynth, or a config of one")
    add("--checkpoint", type=Path, metavar="FILE", help="weights for the model")
    add("--out", type=Path, required=True, metavar="DIR", help="gets the graphs")
    add("--cfg-options", nargs="+", type=_setting, default=[], metavar="KEY=VALUE", help="changes to the config")
    return parser


@reports_errors
def main(argv: list[str] | None = None) -> None:
    args = _parser().parse_args(argv)
    with handling_stops(terminate):
        import_module(f"mmdiffusiontrack.cli.{args.command}").run(args)
