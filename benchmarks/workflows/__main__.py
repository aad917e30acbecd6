"""Each workflow beside its baseline, through the real loop."""

import argparse
from pathlib import Path

from benchmarks.report import report
from benchmarks.workflows import improve, ranking, taxonomy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="holds other/SET/*.csv, for the recorded crowds")
    parser.add_argument("--only", choices=("improve", "taxonomy", "ranking"), action="append")
    parser.add_argument("--plot", type=Path, default=Path("ballots.png"))
    arguments = parser.parse_args()
    parts = {
        "improve": improve.figures(arguments.plot),
        "taxonomy": taxonomy.figures(arguments.data),
        "ranking": ranking.figures(),
    }
    report([figure for name in arguments.only or parts for figure in parts[name]])


if __name__ == "__main__":
    main()
