"""The crowd that a forecast expects: what was stated, else what a pilot shows, else the usual."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, JsonValue

from crowdpilot import sdk
from crowdpilot.forecasting import agreement, choices, pace
from crowdpilot.forecasting.pilot import Pilot, Vote
from crowdpilot.forecasting.plan import Plan
from crowdpilot.forecasting.result import COVERAGE, Assumption, Interval
from crowdpilot.forecasting.sample import imagine, sample_items
from crowdpilot.forecasting.traits import DRAWS, MIDDLING, Traits, shifted

#: With fewer questions that two workers answered, a pilot says nothing of their accuracy.
LEAST_OVERLAP = 15
#: Of a larger pilot, this much is sampled for each question: little is gained from more.
_MOST_VOTES, _MOST_CELLS, _MOST_PAIRS = 2500, 8000, 600
#: Shared mistakes, as a share of one vote's mistakes, are Beta distributed with these shapes.
_ALLOWANCE = 0.8, 3.2

_ACCURACY = "skill", "difficulty", "spammers"


class Stated(BaseModel):
    """Assumptions about the crowd. Each replaces what a pilot shows, and the default."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    skill: Annotated[float, Field(gt=0, le=1)] | None = None
    difficulty: Annotated[float, Field(ge=0, lt=1)] | None = None
    spammers: Annotated[float, Field(ge=0, le=0.9)] | None = None
    shared_mistakes: Annotated[float, Field(ge=0, lt=1)] | None = None
    workers: Annotated[int, Field(ge=1, le=10_000_000)] | None = None
    visits_per_hour: Annotated[float, Field(ge=1e-4, le=3600)] | None = None
    seconds_per_question: Annotated[float, Field(gt=0, le=86400)] | None = None
    #: The factor by which an assumption may be off, either way. For a share, that is its odds.
    spread: Annotated[float, Field(ge=1, le=10)] = 1.5


@dataclass(frozen=True)
class Crowd:
    """Arrays hold equally likely draws."""

    #: By question name.
    traits: Mapping[str, Traits]
    shared_mistakes: sdk.FloatArray
    workers: sdk.FloatArray
    visits_per_hour: sdk.FloatArray
    seconds_per_question: sdk.FloatArray
    #: The workers are all that there are, so nobody replaces one who reaches a cap.
    is_closed: bool
    assumptions: Sequence[Assumption]
    #: By question name, how many of the pilot's questions two or more workers answered.
    overlap: Mapping[str, int]

    @property
    def size(self) -> int:
        return max(round(float(np.median(self.workers))), 1)


def expect_crowd(plan: Plan, pilot: Pilot, stated: Stated, rng: np.random.Generator) -> Crowd:
    sources = _Sources(plan, stated, rng)
    votes = _by_question(pilot, plan)
    overlap = {name: sum(len(it) > 1 for it in each) for name, each in votes.items()}
    traits = {}
    for name in plan.lineup.kinds:
        found = _assumed_traits(plan, name, sources)
        is_known = overlap[name] >= LEAST_OVERLAP
        if is_known:
            found = _estimate(plan, name, votes[name], found, rng)
        question = name if len(votes) > 1 and max(overlap.values()) >= LEAST_OVERLAP else None
        skill, difficulty, spammers = (
            sources.choose(key, getattr(found, key) if is_known else None, question)
            for key in _ACCURACY
        )
        traits[name] = replace(found, skill=skill, difficulty=difficulty, spammers=spammers)

    slips = 1 - np.mean([each.vote_accuracy() for each in traits.values()], axis=0)
    allowance = None if plan.is_simulated else slips * rng.beta(*_ALLOWANCE, DRAWS)
    shared = sources.choose("shared_mistakes", allowance, source="allowance")
    counted = None
    if pilot.votes and not plan.is_simulated:
        counted = pace.workers(pilot, plan.offer.page_size, sources.usual["workers"], rng)
    workers, arrivals = sources.choose("workers", counted), pace.visits_per_hour(pilot.pages, rng)
    # The pilot shows the whole crowd's rate, so doubt about its size must cancel.
    visits = sources.choose("visits_per_hour", None if arrivals is None else arrivals / workers)
    seconds = sources.choose("seconds_per_question", pace.seconds_per_question(pilot.pages, rng))
    is_closed = plan.is_simulated or stated.workers is not None
    listed = list(sources.listed.values())
    return Crowd(traits, shared, workers, visits, seconds, is_closed, listed, overlap)


class _Sources:
    """Chooses where each figure comes from, and keeps the list."""

    def __init__(self, plan: Plan, stated: Stated, rng: np.random.Generator) -> None:
        self.usual = plan.stand_in.usual_crowd() | {"shared_mistakes": 0.0}
        self.listed: dict[tuple[str, str | None], Assumption] = {}
        self._stated = stated.model_dump(exclude_none=True)
        self._from_file = set(self.usual) if plan.is_simulated else set()
        # A simulated crowd keeps its own pace, whatever the requester expects.
        if (seconds := plan.lineup.spec.market.time_per_question) and not plan.is_simulated:
            self.usual["seconds_per_question"] = seconds
            self._from_file.add("seconds_per_question")
        # Mirrored and scaled, so that the interval is just the one that was asked for.
        steps = np.sort(np.abs(rng.normal(size=DRAWS // 2)))
        steps *= math.log(stated.spread) / np.quantile(steps, COVERAGE)
        self._errors = {key: rng.permutation([*steps, *-steps]) for key in Stated.model_fields}

    def assumed(self, name: str) -> sdk.FloatArray:
        value, errors = self._stated.get(name, self.usual[name]), self._errors[name]
        if name in (*_ACCURACY, "shared_mistakes"):
            return shifted(value, errors)
        return np.asarray(value * np.exp(errors), float).clip(min=1 if name == "workers" else 0)

    def choose(
        self,
        name: str,
        estimate: sdk.FloatArray | None,
        question: str | None = None,
        source: str = "pilot",
    ) -> sdk.FloatArray:
        if estimate is None or name in self._stated:
            estimate = self.assumed(name)
            usual = "campaign file" if name in self._from_file else "default"
            source = "stated" if name in self._stated else usual
        self.listed[name, question] = Assumption(name, Interval.of(estimate), source, question)
        return estimate


def _assumed_traits(plan: Plan, name: str, sources: _Sources) -> Traits:
    classes = plan.lineup.kinds[name].classes
    # Gold that is mostly one option would mislead the aggregator about a truth that is not.
    gold = [answer for _, template, answer in plan.gold if template == name]
    shares = tuple(gold.count(each) + 1.0 for each in classes) if gold else ()
    weight = np.full(DRAWS, float(sources.usual["skill_concentration"]))
    skill, difficulty, spammers = map(sources.assumed, _ACCURACY)
    return Traits(skill, weight, difficulty, spammers, 1 / len(classes) if classes else 0, shares)


def _by_question(pilot: Pilot, plan: Plan) -> dict[str, list[list[Vote]]]:
    """By question name, the votes on each item."""
    grouped = {name: defaultdict[str, list[Vote]](list) for name in plan.lineup.kinds}
    for vote in pilot.votes:
        grouped[vote.template][vote.item].append(vote)
    return {name: list(each.values()) for name, each in grouped.items()}


def _estimate(
    plan: Plan, name: str, questions: Sequence[list[Vote]], start: Traits, rng: np.random.Generator
) -> Traits:
    kind, items = plan.lineup.kinds[name], plan.draft.items
    shuffled = [questions[at] for at in rng.permutation(len(questions)).tolist()]
    overlapping = [each for each in shuffled if len(each) > 1]

    def parsed(vote: Vote) -> JsonValue:
        try:
            return kind.parse(vote.response, items.get(vote.item, {}))
        except sdk.InvalidResponseError as error:
            raise sdk.InputError(
                f"{plan.lineup.source}: a response to item {vote.item!r} no longer fits the "
                f"question: {error}"
            ) from None

    if not kind.classes or kind.form(items[plan.open_items[0]]).widget != "choice":
        firsts = [each[:2] for each in overlapping[:_MOST_PAIRS]]
        pairs = [(parsed(first), parsed(second)) for first, second in firsts]
        workers = _numbered([vote.worker for each in firsts for vote in each]).reshape(-1, 2)
        return agreement.estimate(kind, pairs, workers, start, partial(_pairs, plan, name), rng)

    most = max(_MOST_CELLS // len(kind.classes), LEAST_OVERLAP * 2)
    room = max(int(np.searchsorted(np.cumsum([len(it) for it in shuffled]), _MOST_VOTES)), 100)
    # A sample may hold too few of the questions that tell anything, and then takes only those.
    kept = shuffled[: min(most, room)]
    if sum(len(each) > 1 for each in kept) < min(len(overlapping), len(kept) / 4):
        kept = overlapping[: len(kept)]
    votes = [vote for each in kept for vote in each]
    return choices.estimate(
        _numbered([vote.item for vote in votes]),
        _numbered([vote.worker for vote in votes]),
        np.array([kind.classes.index(parsed(vote)) for vote in votes]),
        len(kind.classes),
        kind.scale == "ordinal",
        rng,
    )


def _pairs(plan: Plan, name: str, traits: Traits) -> list[agreement.Pair]:
    """Two simulated workers' responses to each of some items."""
    kind, count = plan.lineup.kinds[name], agreement.SIMULATED_PAIRS
    items = {str(at): plan.draft.items[key] for at, key in enumerate(sample_items(plan, count, 0))}
    workers = np.random.default_rng(0).permutation(2 * count).tolist()
    asked = [(str(at // 2), name, worker) for at, worker in enumerate(workers)]
    said = imagine(plan, {name: traits.at_rank(MIDDLING)}, items, asked, seed=0)
    values = [kind.parse(text, items[item]) for text, (item, _, _) in zip(said, asked, strict=True)]
    return list(zip(values[::2], values[1::2], strict=True))


def _numbered(names: Sequence[str]) -> sdk.IntArray:
    return np.unique(names, return_inverse=True)[1]
