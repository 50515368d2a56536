"""Convert CrowdHuman's labels to a COCO file."""

import argparse
import json
from pathlib import Path

from mmdiffusiontrack.cli.reporting import reports_errors
from mmdiffusiontrack.io.conversion import crowdhuman_to_coco
from mmdiffusiontrack.io.files import whole_file


@reports_errors
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("odgt", type=Path, help="such as annotation_train.odgt")
    parser.add_argument("images", type=Path, help="the folder of its images")
    parser.add_argument("out", type=Path, help="the .json file to write")
    args = parser.parse_args()
    if args.out.suffix != ".json":
        parser.error("the output's name must end in .json")
    with whole_file(args.out) as partial:
        partial.write_text(json.dumps(crowdhuman_to_coco(args.odgt, args.images)))


if __name__ == "__main__":
    main()
