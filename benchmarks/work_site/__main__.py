"""The work site beside Turkle: one question a page, 8 clients, SQLite with durable commits."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.report import report
from benchmarks.work_site.ours import measure_ours
from benchmarks.work_site.turkle_peer import measure_turkle

CLIENTS = 8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=20_000, help="the smaller size")
    parser.add_argument("--seconds", type=float, default=20)
    arguments = parser.parse_args()
    items, seconds = arguments.items, arguments.seconds
    # Beside the checkout, since the system's temporary folder may be in memory.
    with TemporaryDirectory(prefix=".bench-", dir=Path.cwd()) as scratch:
        peer = measure_turkle(Path(scratch, "turkle"), items, CLIENTS, seconds)
        small = measure_ours(Path(scratch, "small"), items, CLIENTS, seconds)
        large = measure_ours(Path(scratch, "large"), 10 * items, CLIENTS, seconds)

    print()
    runs = [
        ("Turkle", items, peer),
        ("Crowdpilot", items, small),
        ("Crowdpilot", 10 * items, large),
    ]
    for name, size, load in runs:
        print(
            f"{name:<11}{size:>8,} items: {load.pairs_per_second:>6,.0f} pairs a second, "
            f"p50 {load.p50_ms:.0f} ms, p99 {load.p99_ms:.0f} ms, {load.errors} errors"
        )
    rate, errors = small.pairs_per_second, small.errors + large.errors
    p99, kept = max(small.p99_ms, large.p99_ms), large.pairs_per_second / rate
    lead = rate / peer.pairs_per_second
    figures = [
        ("pairs a second", rate, "at least 150", rate >= 150),
        ("errors", errors, "none", not errors),
        ("p99 in ms, at either size", p99, "under 200", p99 < 200),
        ("rate, large / small", kept, "at least 0.8", kept >= 0.8),
        ("rate, ours / Turkle's", lead, "at least 10", lead >= 10),
    ]
    report(figures)


if __name__ == "__main__":
    main()
