"""The aggregators: accuracy and calibration on real crowds, and speed beside crowd-kit."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.aggregate import choices, kinds, speed
from benchmarks.report import report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data"), help="holds choice/ and other/")
    parser.add_argument("--only", choices=("choices", "kinds", "speed"))
    arguments = parser.parse_args()
    figures = []
    with TemporaryDirectory(prefix=".bench-", dir=Path.cwd()) as scratch:
        if arguments.only in (None, "choices"):
            figures += choices.figures(arguments.data)
        if arguments.only in (None, "kinds"):
            figures += kinds.figures(arguments.data)
        if arguments.only in (None, "speed"):
            figures += speed.figures(Path(scratch))
    report(figures)


if __name__ == "__main__":
    main()
