"""Accuracy against votes on recorded crowds: the default plugins beside common practice."""

import argparse
import gc
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import mean

from benchmarks.report import Figure, report
from benchmarks.savings.trials import Outcome, Setup, run
from crowdpilot.forecasting.plot import Panel, Series, draw

SETS = ("blimp", "bluebird", "cf_amt", "rte", "temp", "zencrowd_all")
TARGETS, MOST_VOTES = (0.8, 0.85, 0.9), 5

#: By set, an outcome for each seed.
Outcomes = Sequence[Sequence[Outcome]]
Measure = Callable[[str, Setup], Outcomes]


def fixed(votes: int, aggregator: str) -> Setup:
    return Setup(
        votes, tables={"controller": {"name": "fixed", "votes": votes}, "aggregator": aggregator}
    )


_LEAST_CONFIDENT = {
    "controller": {"name": "threshold", "confidence": 0.999999, "max_votes": 100},
    "aggregator": "weighted-vote",
}
CURVES = {
    "Crowdpilot, hosted": [Setup(it, "hosted") for it in (1.67, 2, 2.5, 3)],
    "Crowdpilot, posted": [Setup(it) for it in (1.67, 2, 2.5, 3)],
    "hosted, nobody turned away": [
        Setup(it, "hosted", {"router": {"turn_away": False}}) for it in (2, 2.5)
    ],
    "least confident first": [Setup(it, tables=_LEAST_CONFIDENT) for it in (1.67, 2.5, 3)],
    "fixed votes, Dawid-Skene": [fixed(it, "dawid-skene") for it in (3, 5)],
    "fixed votes, majority": [fixed(it, "majority") for it in (2, 3, 5)],
}


def average(outcomes: Outcomes, figure: Callable[[Outcome], float]) -> float:
    """Each set counts once."""
    return mean(mean(map(figure, each)) for each in outcomes if each)


def points(outcomes: Outcomes) -> float:
    return 100 * average(outcomes, lambda it: it.accuracy)


def budgets(measure: Measure, plot: Path) -> Iterator[Figure]:
    runs = {(name, it.votes): measure(name, it) for name, curve in CURVES.items() for it in curve}
    score = {key: points(each) for key, each in runs.items()}
    hosted, posted, _, least_confident, dawid_skene, majority = CURVES
    for ours, theirs, margin in (
        ((posted, 2.5), (majority, 5), 0),
        ((posted, 2.5), (least_confident, 2.5), 1),
        ((hosted, 2), (majority, 5), 0),
        ((hosted, 2.5), (dawid_skene, 5), 0),
    ):
        bar = score[theirs] + margin
        target = f"{bar:.2f}, from {theirs[0]} at {theirs[1]}"
        yield f"{ours[0]} at {ours[1]}", score[ours], target, score[ours] >= bar
    own = [it for (name, _), each in runs.items() if "Crowdpilot" in name for it in each]
    worst = 100 * min(it.lead for each in own for it in each)
    yield "worst lead over a majority of the same votes", worst, "at least -3", worst >= -3
    series = [
        Series([it.votes for it in curve], [score[name, it.votes] / 100 for it in curve], name=name)
        for name, curve in CURVES.items()
    ]
    draw(
        plot,
        [Panel("Accuracy", series, is_share=True)],
        title="Accuracy against votes",
        x_label="Votes an item",
        caption=f"Recorded crowds: the mean over {len(runs[posted, 2])} sets "
        f"and {len(own[0])} seeds, with no gold.",
    )


def aiming(accuracy: float, machine: float | None = None) -> Setup:
    return Setup(MOST_VOTES, tables={"goal": {"accuracy": accuracy}}, machine=machine)


def targets(measure: Measure) -> Iterator[Figure]:
    for target in TARGETS:
        runs = measure(f"target {target:.0%}", aiming(target))
        reached = [[it for it in each if it.reached_target] for each in runs]
        gap = points(reached) - 100 * target
        yield f"true accuracy less a reached target of {target:.0%}", gap, "over -2", gap >= -2


def machines(measure: Measure) -> Iterator[Figure]:
    alone = measure("no machine", Setup(2.5))
    helped = points(measure("machine 85% right", Setup(1.25, machine=0.85)))
    bar = points(alone)
    yield "1.25 votes and a machine", helped, f"{bar:.2f}, from 2.5 without", helped >= bar
    votes = [
        average(measure(f"target 85%, {name}", aiming(0.85, machine)), lambda it: it.votes)
        for name, machine in (("no machine", None), ("useless machine", 0), ("good machine", 0.85))
    ]
    more = 100 * (votes[1] / votes[0] - 1)
    yield "% more votes with a useless machine", more, "at most 5", more <= 5


def describe(name: str, setup: Setup, outcomes: Outcomes) -> str:
    line = f"{name:<30}{average(outcomes, lambda it: it.votes):6.2f}"
    line += "".join(f"{points([each]):9.1f}" for each in outcomes)
    line += f"{points(outcomes):9.2f}{100 * average(outcomes, lambda it: it.expected):9.1f}"
    if "goal" in setup.tables:
        line += f"   reached in {average(outcomes, lambda it: it.reached_target):.0%}"
    if setup.market == "hosted":
        away = average(outcomes, lambda it: it.facts["Turned away"] / it.facts["Visits"])
        short = average(outcomes, lambda it: it.facts["Under-filled"] / it.facts["Visits"])
        line += f"   {away:.0%} of visits got nothing, {short:.0%} a short page"
    return line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds choice/SET/*.csv")
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--only", choices=("budgets", "targets", "machines"), action="append")
    parser.add_argument("--plot", type=Path, default=Path("savings.png"))
    arguments = parser.parse_args()
    folders = [arguments.data / "choice" / name for name in arguments.sets]
    seeds, known = range(1, arguments.seeds + 1), dict[str, Outcomes]()
    headings = "".join(f"{it[:8]:>9}" for it in [*arguments.sets, "mean", "expected"])
    print(f"{'':<30}{'votes':>6}{headings}")

    with ProcessPoolExecutor(initializer=gc.set_threshold, initargs=(200_000,)) as pool:

        def measure(name: str, setup: Setup) -> Outcomes:
            if repr(setup) not in known:
                jobs = [[pool.submit(run, it, setup, seed) for seed in seeds] for it in folders]
                known[repr(setup)] = [[job.result() for job in each] for each in jobs]
            print(describe(name, setup, known[repr(setup)]), flush=True)
            return known[repr(setup)]

        parts = {
            "budgets": budgets(measure, arguments.plot),
            "targets": targets(measure),
            "machines": machines(measure),
        }
        figures = [figure for name in arguments.only or parts for figure in parts[name]]
    report(figures)


if __name__ == "__main__":
    main()
