"""Retainer pools: how soon a waiting worker is alerted, and what a pool buys in simulation."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.report import Figure, report
from benchmarks.retainer import alerts, simulated

PARTS = {
    "alerts": alerts.measure,
    "erlang": simulated.against_erlang,
    "sharing": simulated.sharing,
    "speed": simulated.against_posting,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append")
    figures: list[Figure] = []
    for name in parser.parse_args().only or PARTS:
        with TemporaryDirectory() as folder:
            print(f"Measuring {name}", flush=True)
            figures += PARTS[name](Path(folder))
    report(figures)


main()
