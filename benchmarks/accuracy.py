"""True and expected accuracy of the default plugins on recorded crowds, through `replay`."""

import argparse
import sys
from pathlib import Path
from statistics import mean

import crowdpilot

SETS = ("blimp", "bluebird", "cf_amt", "rte", "temp", "zencrowd_all")
FIVE_AND_MAJORITY = {"controller": {"name": "fixed", "votes": 5}, "aggregator": "majority"}


def measure(
    folder: Path, votes: float, seeds: int, tables: dict[str, object]
) -> tuple[float, float]:
    runs = [
        crowdpilot.replay(
            folder / "responses.csv",
            votes_per_item=votes,
            seed=seed,
            truth=folder / "truth.csv",
            tables=tables,
        )
        for seed in range(1, seeds + 1)
    ]
    return mean(run.true_accuracy or 0 for run in runs), mean(
        run.expected_accuracy or 0 for run in runs
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, required=True, help="holds SET/responses.csv and truth.csv"
    )
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    print(f"{'':<14}{'5, majority':>12}{'3, ours':>12}{'expected':>12}")
    rows = {}
    for name in SETS:
        folder = arguments.data / name
        baseline, _ = measure(folder, 5, arguments.seeds, dict(FIVE_AND_MAJORITY))
        rows[name] = baseline, *measure(folder, 3, arguments.seeds, {})
        print(f"{name:<14}" + "".join(f"{each:>12.1%}" for each in rows[name]), flush=True)
    means = [mean(column) for column in zip(*rows.values(), strict=True)]
    print(f"{'mean':<14}" + "".join(f"{each:>12.1%}" for each in means))
    met = rows["rte"][1] > 0.85 and means[1] > means[0]
    print(f"{'ok' if met else 'SHORT'} (target: over 85% on rte, and over five votes on average)")
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()
