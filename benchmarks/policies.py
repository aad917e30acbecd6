"""Posting policies on simulated markets that drift, through the real loop.

Every run buys three votes on the same questions. It is scored against the truth by the policies'
own objective, over the whole campaign: lead over guessing squared, per dollar, per root hour.
"""

import argparse
import csv
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from statistics import fmean, stdev
from typing import Any, NamedTuple

from scipy.stats import t as student

from benchmarks.report import Figure, report
from crowdpilot import sdk
from crowdpilot.api.replaying import scratch_workspace
from crowdpilot.campaign import vetting
from crowdpilot.campaign.draft import Draft
from crowdpilot.campaign.lineup import CHOOSING_POLICY, Lineup
from crowdpilot_adapters.mock.drift import Drift, Mood
from crowdpilot_plugins.policies.bandit import Bandit, Round, only
from crowdpilot_plugins.policies.trials import Arm

POLICIES = "thompson", "gp-ucb", "epsilon-smart", "epsilon-greedy", "exp3"
ITEMS, PAGE, REWARD_CENTS = 1500, 10, 30
ACTIVITY = 0.15
MIDNIGHT = 20_000 * 86400
FIXED, HINDSIGHT = "the file's terms", "best fixed, in hindsight"
WANDERING = {"care_wander": 0.6, "turnout_wander": 0.8, "step": 0.2, "every": "30m"}
MILDLY = {**WANDERING, "care_wander": 0.2, "turnout_wander": 0.3}


@dataclass(frozen=True)
class World:
    #: Each market's drift, by name.
    drifts: Mapping[str, Mapping[str, Any]]
    options: Mapping[str, Any] = field(default_factory=dict)
    workers: int = 40

    def market(self, name: str, pay: float = 1, page_size: int = PAGE) -> dict[str, Any]:
        reward = sdk.format_money(round(REWARD_CENTS * pay * page_size / PAGE))
        crowd = {"workers": self.workers, "activity": ACTIVITY, "drift": self.drifts[name]}
        terms = {"reward": reward, "page_size": page_size, "time_allowed": "15m"}
        return {"adapter": "mock", "truth": "truth", **terms, **crowd}

    @property
    def arms(self) -> list[Arm]:
        pay, sizes = self.options.get("pay", [1]), self.options.get("page_sizes", [PAGE])
        return [Arm(*each) for each in product(self.drifts, pay, sizes)]


WORLDS = {
    "markets": World({name: {**WANDERING, "walk": n} for n, name in enumerate(["", "b", "c"])}),
    "terms": World(
        {"": {**MILDLY, "going_rate": "5.00", "elasticity": 4, "tiring": 0.1}},
        {"pay": [1, 2, 3], "page_sizes": [PAGE, 5]},
    ),
    "hours": World(
        {
            name: {**MILDLY, "care_at_night": 0.6, "turnout_at_night": 0.9, "best_hour": hour}
            | {"walk": hour}
            for name, hour in (("", 9), ("b", 21))
        },
        {"day_parts": 4},
        workers=12,
    ),
}


def worth(lead: float, cost: float, time: float) -> float:
    return lead**2 / cost / math.sqrt(time)


class Outcome(NamedTuple):
    responses_right: float
    answers_right: float
    dollars: float
    hours: float

    @property
    def worth(self) -> float:
        return worth(2 * self.responses_right - 1, self.dollars, self.hours)


class Seer(Bandit):
    """Is told each market's present care and turnout, and plays the arm that they favour."""

    drifts: dict[str, Drift]
    workers: int
    seed: int

    def chances(self, turn: Round) -> sdk.FloatArray:
        return only(turn, {arm: self._worth(arm, turn.now) for arm in turn.arms})

    def _worth(self, arm: Arm, now: float) -> float:
        mood = Mood(self.drifts[arm.market], self.seed, MIDNIGHT)
        cents = arm.pay * REWARD_CENTS / PAGE
        care = fmean(mood.care(now, cents, at) for at in range(arm.page_size))
        places = self.share * ITEMS / arm.page_size
        rounds = 1 + places / (self.workers * ACTIVITY * max(mood.turnout(now, cents), 1e-9))
        return worth(care, cents, rounds)


class Plugins:
    @sdk.hookimpl
    def register_policies(self) -> list[sdk.Entry]:
        return [sdk.Entry("seer", "", Seer)]


def run(seed: int, tables: Mapping[str, Any]) -> Outcome:
    cells = {str(n): {"text": str(n), "truth": ("yes", "no")[n % 2]} for n in range(ITEMS)}
    document = {
        "name": "benchmark",
        "items": "items.csv",
        "seed": seed,
        "question": {"prompt": "Is it so?", "show": ["text"], "options": ["yes", "no"]},
        "controller": {"name": "fixed", "votes": 3},
        "limits": {"budget": "1000.00"},
        **tables,
    }
    with scratch_workspace([Plugins()]) as (workspace, folder):
        # A simulated market's clock starts at the time of loading.
        workspace.engine.wall = lambda: MIDNIGHT
        lineup = Lineup(workspace.plugins, document, folder, "benchmark")
        vetting.check(lineup)
        campaign = workspace.load(Draft(lineup, cells, [], {}, {}))
        campaign.start()
        while (status := campaign.step()).busy:
            pass
        if status.state != "done":
            raise RuntimeError(status.reason)
        campaign.export(folder / "out")
        with campaign.reading() as (_, runtime):
            pass

        def right(file: str, column: str) -> float:
            with (folder / "out" / file).open(newline="") as rows:
                return fmean(
                    it[column] == cells[it["item"]]["truth"] for it in csv.DictReader(rows)
                )

        shares = right("responses.csv", "label"), right("answers.csv", "answer")
        return Outcome(*shares, status.spent_cents / 100, (runtime.now() - MIDNIGHT) / 3600)


def contest(world: World, seed: int) -> dict[str, Outcome]:
    others = {name: world.market(name) for name in world.drifts if name}

    def learning(name: str, **options: object) -> Outcome:
        policy = {"name": name, **world.options, **options}
        return run(seed, {"market": world.market(""), "markets": others, "policy": policy})

    fixed = [run(seed, {"market": world.market(*it)}) for it in world.arms]
    return {
        FIXED: fixed[0],
        "any terms, at random": learning("epsilon-greedy", epsilon=1),
        **{name: learning(name) for name in POLICIES},
        HINDSIGHT: max(fixed, key=lambda each: each.worth),
        "told the drift": learning("seer", drifts=world.drifts, workers=world.workers, seed=seed),
    }


def holding(turnout_at_night: float, seed: int) -> dict[str, Outcome]:
    """One market with poor nights, for a requester who is in no hurry."""
    drift = {**WORLDS["hours"].drifts[""], "turnout_at_night": turnout_at_night}
    terms = {"market": World({"": drift}, workers=6).market("")}
    waiting = {"name": CHOOSING_POLICY, "wait": "16h"}
    return {FIXED: run(seed, terms), "wait = 16h": run(seed, {**terms, "policy": waiting})}


def interval(values: Sequence[float]) -> tuple[float, float]:
    """The mean, and the half-width of its 95% interval."""
    count = len(values)
    return fmean(values), student.ppf(0.975, count - 1) * stdev(values) / math.sqrt(count)


def against(runs: Sequence[Mapping[str, Outcome]], name: str, base: str) -> tuple[float, str]:
    """The geometric mean of the ratio of worths, seed by seed, and that with its interval."""
    mean, half = interval([math.log(each[name].worth / each[base].worth) for each in runs])
    low, ratio, high = (math.exp(mean + it * half) for it in (-1, 0, 1))
    return ratio, f"{ratio:.2f} ({low:.2f}-{high:.2f})"


def show(title: str, play: Callable[[int], dict[str, Outcome]], seeds: range) -> list[Figure]:
    runs = [play(seed) for seed in seeds]
    bases = [each for each in (FIXED, HINDSIGHT) if each in runs[0]]
    print(f"\n{title}: responses right, answers right, dollars, hours; worth against", bases)
    for name in runs[0]:
        means = [interval(column) for column in zip(*(each[name] for each in runs), strict=True)]
        shares = "".join(f"{100 * mean:7.1f} ±{100 * half:4.1f}" for mean, half in means[:2])
        amounts = "".join(f"{mean:7.1f} ±{half:4.1f}" for mean, half in means[2:])
        ratios = "   ".join(against(runs, name, base)[1] for base in bases)
        print(f"  {name:<25}{shares}{amounts}   {ratios}", flush=True)
    if CHOOSING_POLICY not in runs[0]:
        return []
    ratio, _ = against(runs, CHOOSING_POLICY, FIXED)
    return [(f"{title}: {CHOOSING_POLICY} against {FIXED}", ratio, "above 1", ratio > 1)]


def main() -> None:
    plays: dict[str, Callable[[int], dict[str, Outcome]]] = {
        name: partial(contest, world) for name, world in WORLDS.items()
    }
    plays |= {"quiet-nights": partial(holding, 0.9), "busy-nights": partial(holding, 0)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=list(plays))
    parser.add_argument("--seeds", type=int, default=5, choices=range(2, 101), metavar="N")
    given = parser.parse_args()
    figures = [
        figure
        for name in ([given.only] if given.only else plays)
        for figure in show(name, plays[name], range(1, given.seeds + 1))
    ]
    if figures:
        report(figures)


if __name__ == "__main__":
    main()
