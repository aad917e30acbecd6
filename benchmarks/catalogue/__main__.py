"""Each published method beside its paper's baseline, through the real loop on simulated crowds."""

import argparse
from importlib import import_module

from benchmarks.report import report

GROUPS = ("stopping", "ways", "items", "routers")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=GROUPS, action="append")
    groups = parser.parse_args().only or GROUPS
    report([row for name in groups for row in import_module(f"{__package__}.{name}").figures()])


if __name__ == "__main__":
    main()
