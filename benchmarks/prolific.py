"""Accuracy for the money on Prolific's fake, where every arrival is paid, fee and tax included."""

import argparse
import gc
import json
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from functools import partial
from pathlib import Path
from random import Random
from statistics import mean
from typing import Any

import sqlalchemy as sa

import crowdpilot
from benchmarks.report import Figure, report
from crowdpilot import sdk
from crowdpilot.api.replaying import scratch_workspace
from crowdpilot.control import steering
from crowdpilot.loop.site import WorkSite
from crowdpilot.sdk.tables import write_table
from crowdpilot.store.tables import submissions
from crowdpilot_adapters.mock import crowd as mock
from crowdpilot_adapters.prolific.fake.crowd import (
    Answering,
    Crowd,
    DirectVisitor,
    Progress,
    answering_as,
)
from crowdpilot_adapters.prolific.fake.platform import Participant, Platform, Submission
from crowdpilot_adapters.prolific.fake.server import serving

ITEMS, PAGE_SIZE, SECONDS_PER_QUESTION = 1000, 20, 8
RECORDED_SETS, RECORDED_PAGE_SIZE = ("blimp", "bluebird", "cf_amt", "rte", "temp"), 10
FIVE_VOTES = {"controller": {"name": "fixed", "votes": 5}, "aggregator": {"name": "majority"}}
#: By name, the tables of a campaign and its budget, as a share of five votes on full pages.
SETUPS: dict[str, tuple[Mapping[str, Any], float]] = {
    "five fixed votes, majority": (FIVE_VOTES, 2),
    "five fixed votes, default aggregator": ({"controller": FIVE_VOTES["controller"]}, 2),
    "defaults, 60% of that money": ({}, 0.6),
    "the same, most-valuable router": ({"router": {"name": "most-valuable"}}, 0.6),
    "defaults, 80%": ({}, 0.8),
}
BASELINE, _, DEFAULTS, _, _ = SETUPS

#: Lets participants finish, and others come. False once all have been.
Step = Callable[[], bool]


@dataclass(frozen=True)
class Venue:
    """What the participants of one run come to."""

    platform: Platform
    market: sdk.Market
    site: sdk.Site
    subject: sdk.Subject

    def visitor(self, answer: Answering) -> DirectVisitor:
        return DirectVisitor(self.market, self.site, self.platform.clock, answer)


@dataclass(frozen=True)
class Task:
    truth: Mapping[str, str]
    options: Sequence[str]
    page_size: int
    places_per_participant: int
    recruit: Callable[[Venue], Step]

    @property
    def reward_cents(self) -> int:
        """Prolific's minimum of $8 an hour."""
        return math.ceil(self.page_size * SECONDS_PER_QUESTION * 800 / 3600)

    @property
    def five_votes_cents(self) -> int:
        return math.ceil(5 * len(self.truth) / self.page_size) * Platform().cost(self.reward_cents)


@dataclass(frozen=True)
class Outcome:
    accuracy: float
    dollars: float
    votes: float
    #: Of the arrivals that were paid, the share that got no work.
    idle: float
    right_per_dollar: float


class Replayed:
    """A worker comes once for each ten responses, and can answer only what they once did."""

    def __init__(self, said: Mapping[str, Mapping[str, str]], seed: int, stage: Venue) -> None:
        self._said = {f"{number:024x}": labels for number, labels in enumerate(said.values())}
        self._stage, self._under_way = stage, list[tuple[Submission, Progress]]()
        self._coming = [
            Participant(worker)
            for worker, labels in self._said.items()
            for _ in range(math.ceil(len(labels) / RECORDED_PAGE_SIZE))
        ]
        Random(seed).shuffle(self._coming)

    def __call__(self) -> bool:
        platform = self._stage.platform
        for submission, hand_in in self._under_way:
            hand_in()
            platform.complete(submission, "CROWDPILOT")
        self._under_way = []
        while self._coming and any(
            it.state == "ACTIVE" and it.vacancies for it in platform.studies.values()
        ):
            participant = self._coming.pop()
            said = self._said[participant.id]
            visitor = replace(
                self._stage.visitor(partial(self._answer, said)),
                able_to_answer=[(item, sdk.DEFAULT_TEMPLATE) for item in said],
            )
            for study in platform.open_to(participant)[:1]:
                submission = platform.start(participant, study)
                self._under_way.append(
                    (submission, visitor(participant, platform.link(submission)))
                )
        return bool(self._coming or self._under_way)

    @staticmethod
    def _answer(
        said: Mapping[str, str], _: Participant, page: Sequence[sdk.PageQuestion]
    ) -> dict[str, str]:
        return {each.key: said[each.item] for each in page}


def simulated(seed: int, participants: int, places_each: int) -> Task:
    def recruit(stage: Venue) -> Step:
        options = mock.CrowdOptions(workers=participants, seed=seed, truth="truth")
        visitor = stage.visitor(answering_as(mock.Crowd(options, stage.subject)))
        crowd = Crowd(stage.platform, participants, seed)

        def step() -> bool:
            crowd.step(visitor, 50)
            return True

        return step

    truth = {f"i{n}": Random(f"{seed} {n}").choice(["yes", "no"]) for n in range(ITEMS)}
    return Task(truth, ["yes", "no"], PAGE_SIZE, places_each, recruit)


def recorded(folder: Path, seed: int) -> Task:
    truth = {item: label for (item, _), label in sdk.read_truth(folder / "truth.csv", "").items()}
    said: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for each in sdk.read_responses(folder / "responses.csv", ""):
        if each.item in truth:
            said[each.worker][each.item] = each.label
    options = sorted({label for labels in (truth, *said.values()) for label in labels.values()})
    return Task(truth, options, RECORDED_PAGE_SIZE, 1000, partial(Replayed, said, seed))


def write(folder: Path, task: Task, setup: str, endpoint: str) -> Path:
    tables, share = SETUPS[setup]
    write_table(folder / "items.csv", ["id", "truth"], task.truth.items())
    document = {
        "question": {"prompt": "Which?", "show": ["id"], "options": task.options},
        "market": {
            "adapter": "prolific",
            "endpoint_url": endpoint,
            "page_size": task.page_size,
            "reward": sdk.format_money(task.reward_cents),
            "time_per_question": f"{SECONDS_PER_QUESTION}s",
            "places_per_participant": task.places_per_participant,
        },
        "limits": {"budget": sdk.format_money(round(share * task.five_votes_cents))},
        **tables,
    }
    lines = ['name = "bench"', 'items = "items.csv"']
    for name, table in document.items():
        lines += [f"[{name}]", *(f"{key} = {json.dumps(it)}" for key, it in table.items())]
    (file := folder / "campaign.toml").write_text("\n".join(lines))
    return file


def run(task: Task, setup: str) -> Outcome:
    """Each step of the clock is the time of one page."""
    now = time.time()
    platform = Platform(lambda: now)
    with serving(platform) as fake, scratch_workspace() as (workspace, folder):
        workspace.engine.wall = platform.clock
        campaign = workspace.load(write(folder, task, setup, fake.url))
        steering.move_site(workspace.engine, campaign.id, "https://work.example.org")
        items = {item: {"truth": label} for item, label in task.truth.items()}
        with campaign.reading() as (_, runtime):
            subject = sdk.Subject(
                seed=0, templates=runtime.lineup.kinds, read_items=lambda _: items
            )
        site = WorkSite(workspace.engine, campaign.id)
        step = task.recruit(Venue(platform, runtime.market, site, subject))
        campaign.start()
        while (status := campaign.step()).busy:
            now += task.page_size * SECONDS_PER_QUESTION
            if not step() and status.state == "running":
                campaign.cancel()
        if problems := campaign.audit().problems:
            raise RuntimeError(f"the audit fails: {problems}")
        right = sum(it.answer == task.truth[it.item] for it in campaign.results().answers)
        with campaign.reading() as (view, _):
            pages = list(view.execute(sa.select(submissions.c.questions)).scalars())
    dollars = sum(each.cost_cents for each in platform.payments) / 100
    return Outcome(
        accuracy=right / len(task.truth),
        dollars=dollars,
        votes=status.responses / len(task.truth),
        idle=pages.count(0) / len(pages),
        right_per_dollar=right / dollars,
    )


def compare(caption: str, tasks: Sequence[Task], setups: Iterable[str]) -> dict[str, Outcome]:
    print(f"\n{caption}\n{'':38}accuracy    cost  votes  no work  right answers a dollar")
    means = {}
    for setup in setups:
        runs = [astuple(run(task, setup)) for task in tasks]
        it = means[setup] = Outcome(*map(mean, zip(*runs, strict=True)))
        print(
            f"{setup:38}{it.accuracy:8.1%}{it.dollars:8.2f}{it.votes:7.2f}{it.idle:9.1%}"
            f"{it.right_per_dollar:8.1f}",
            flush=True,
        )
    return means


def against_five_votes(name: str, means: Mapping[str, Outcome]) -> Figure:
    lead = 100 * (means[DEFAULTS].accuracy - means[BASELINE].accuracy)
    return f"{name}: points over five votes, for 60% of their price", lead, "0 or more", lead >= 0


def against_forecast(task: Task, actual: Outcome) -> Iterator[Figure]:
    with scratch_workspace() as (_, folder):
        file = write(folder, task, DEFAULTS, "http://127.0.0.1:1")
        # The simulated crowd shares no mistakes. All else is left to the defaults.
        forecast = crowdpilot.forecast(
            file, database_url=f"sqlite:///{folder}/none.db", shared_mistakes=0
        )
    (row,) = (each for each in forecast.rows if each.is_budget)
    (low, middle, high), dollars = row.accuracy, (row.cost_cents or 0) / 100
    print(
        f"\nForecast of the defaults at 60%: {middle:.1%} ({low:.1%} to {high:.1%}), "
        f"{dollars:.2f}, {row.votes_per_item:.2f} votes"
    )
    ratio = dollars / row.votes_per_item / (actual.dollars / actual.votes)
    yield "Forecast price of a vote, over the run's", ratio, "0.9 to 1.1", 0.9 <= ratio <= 1.1
    yield "Accuracy of the run", actual.accuracy, "in the forecast", low <= actual.accuracy <= high


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--data", type=Path, help="a folder of recorded crowds, to replay instead")
    arguments = parser.parse_args()
    gc.set_threshold(200_000)
    if arguments.data:
        tasks = [recorded(arguments.data / "choice" / name, 0) for name in RECORDED_SETS]
        means = compare(f"Recorded: {', '.join(RECORDED_SETS)}", tasks, SETUPS)
        report([against_five_votes("Recorded", means)])
    seeds = range(arguments.seeds)
    fresh = [simulated(seed, 1000, 1) for seed in seeds]
    once = compare("Simulated: 1,000 participants, one place each", fresh, SETUPS)
    regulars = [simulated(seed, 50, 20) for seed in seeds]
    often = compare("Simulated: 50 participants, up to 20 places each", regulars, SETUPS)
    figures = [against_five_votes("One place each", once), against_five_votes("Regulars", often)]
    report([*figures, *against_forecast(fresh[0], once[DEFAULTS])])


if __name__ == "__main__":
    main()
