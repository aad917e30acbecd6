"""TurKontrol's spend beside TurKit's for the same true quality, on two simulated crowds."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from benchmarks.catalogue.running import finished
from benchmarks.report import Figure
from crowdpilot.forecasting.plot import Panel, Series, draw
from crowdpilot_adapters.mock.writing import quality

ITEMS, WORDS, SEED = 1000, 60, 101
#: Dai's costs and utility.
WRITING_CENTS, BALLOT_CENTS, PAGE = 30, 10, 5
UTILITY = {"worth": "10.00", "curve": 1}
#: For each item, when there is no utility.
BUDGETS_CENTS = 100, 260
TURKIT_ROUNDS = 7
CROWDS: dict[str, dict[str, Any]] = {
    "the paper's crowd": {"spammers": 0, "writing": {"first_draft": 0.1}},
    "another crowd": {
        "spammers": 0.1,
        "writing": {
            "crowd": "steady",
            "first_draft": 0.3,
            "position_bias": 0.2,
            "vandals": 0.05,
            "unchanged": 0.05,
        },
    },
}
IDEAL = " ".join(f"w{number}" for number in range(WORDS))


@dataclass(frozen=True)
class Run:
    #: Means over the items.
    cents: float
    quality: float
    versions: list[Mapping[str, Any]]

    def ballots_by_round(self) -> dict[int, float]:
        """Of the rounds that a twentieth of the items reached."""
        votes = defaultdict(list)
        for it in self.versions:
            if it["version"]:
                votes[it["version"]].append(it["votes_for"] + it["votes_against"])
        return {number: fmean(it) for number, it in votes.items() if len(it) >= ITEMS / 20}


def run(crowd: str, controller: Mapping[str, Any], budget_cents: int = 10_000) -> Run:
    document = {
        "seed": SEED,
        "question": {
            "kind": "transcript",
            "prompt": "Write it out.",
            "show": ["scan"],
            "reward": f"{WRITING_CENTS * PAGE / 100:.2f}",
        },
        "market": {
            "adapter": "mock",
            "truth": "ideal",
            "reward": f"{BALLOT_CENTS * PAGE / 100:.2f}",
            "page_size": PAGE,
            "fee_percent": 0,
            "workers": 100,
            **CROWDS[crowd],
        },
        "limits": {"budget": f"{budget_cents * ITEMS / 100:.2f}"},
        "policy": {"share": 0.25},
        "controller": controller,
    }
    with finished(document, [{"scan": "A note", "ideal": IDEAL}] * ITEMS) as campaign:
        results = campaign.results()
        (report,) = results.reports.values()
        return Run(
            campaign.status().spent_cents / ITEMS,
            fmean(quality(str(it.answer or ""), IDEAL) for it in results.answers),
            list(report.tables["versions"]),
        )


def turkit_curve(turkit: Run) -> tuple[list[float], list[float]]:
    """Spend and quality after each round, since a shorter run is the start of a longer one."""
    nominal, qualities, best = np.zeros(TURKIT_ROUNDS + 1), np.zeros(TURKIT_ROUNDS + 1), 0.0
    for it in turkit.versions:
        number, ayes, noes = it["version"], it["votes_for"] or 0, it["votes_against"] or 0
        nominal[number:] += WRITING_CENTS + BALLOT_CENTS * (ayes + noes)
        if not number or ayes > noes:
            before, best = best if number else 0.0, quality(it["text"], IDEAL)
            qualities[number:] += (best - before) / ITEMS
    return (nominal * turkit.cents / nominal[-1]).tolist(), qualities.tolist()


def figures(plot: Path) -> Iterator[Figure]:
    ballots = []
    for at, crowd in enumerate(CROWDS):
        turkit = run(crowd, {"name": "turkit", "rounds": TURKIT_ROUNDS})
        spends, qualities = turkit_curve(turkit)
        runs = {"the paper's utility": run(crowd, {"name": "turkontrol", **UTILITY})}
        for cents in BUDGETS_CENTS:
            runs[f"{cents} cents an item"] = run(crowd, {"name": "turkontrol"}, cents)
        for name, it in runs.items():
            # Beyond TurKit's best this gives its whole spend, which understates the saving.
            needed = float(np.interp(it.quality, qualities, spends))
            print(f"{crowd}, {name}: {it.quality:.3f} for {it.cents:.0f} cents, not {needed:.0f}")
            saving, least = 1 - it.cents / needed, 0.3 if "utility" in name and not at else 0
            yield f"TurKontrol's saving: {crowd}, {name}", saving, f"over {least}", saving > least
        by_round = runs[f"{BUDGETS_CENTS[-1]} cents an item"].ballots_by_round()
        ballots.append(Series([*by_round], [*by_round.values()], name=f"TurKontrol, {crowd}"))
        if not at:
            rise = fmean([*by_round.values()][-2:]) - fmean([by_round[1], by_round[2]])
            yield "Ballots in the last two rounds, less the first two", rise, "over 0", rise > 0
            fixed = turkit.ballots_by_round()
            ballots.append(Series([*fixed], [*fixed.values()], name=f"TurKit, {crowd}"))
    draw(
        plot,
        [Panel("Ballots for each revision", ballots)],
        title="Ballots by round",
        x_label="Round",
        caption=f"{ITEMS:,} texts on simulated crowds. "
        f"TurKontrol has {BUDGETS_CENTS[-1]} cents an item.",
    )
