"""Batches as a bandit sees them: an arm, a time of day, and a score from 0 to 1."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from crowdpilot.sdk import Batch

DAY_SECONDS = 86400

#: A batch's lead is pulled towards its arm's, and that towards everyone's, by so many checks.
_PRIOR_CHECKS = 10
#: Keeps cost and delay in the running where nobody seems to do better than guessing.
_LEAST_LEAD = 0.2
#: The spread of an arm's scores, until repeats show otherwise, and how many repeats that is worth.
_USUAL_SPREAD, _PRIOR_REPEATS = 0.15, 4

Weight = Annotated[float, Field(ge=0, le=10)]


class Arm(NamedTuple):
    market: str
    #: A multiple of that market's pay for a question.
    pay: float
    page_size: int


@dataclass(frozen=True, slots=True)
class Trial:
    arm: Arm
    #: Its place among the batches of its part of the day, and the chance that its arm had.
    round: int
    chance: float
    batch: Batch
    #: None until enough of it is in.
    score: float | None


class Yield(NamedTuple):
    """What a response is like, on average."""

    #: From 0 for a guess to 1 if it is always right.
    lead: float
    cents: float
    seconds: float


class Weights(BaseModel):
    """The aim is a high lead ** (2 * accuracy) / (cents ** cost * seconds ** delay) overall.

    The votes that an answer needs go as one over the square of their lead over guessing. So equal
    weights on accuracy and cost ask for the most evidence for the money, whatever the units.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    accuracy: Weight = 1
    cost: Weight = 1
    delay: Weight = 0.5

    @model_validator(mode="after")
    def _has_an_aim(self) -> Self:
        if not (self.accuracy or self.cost or self.delay):
            raise ValueError("give accuracy, cost or delay a weight above zero")
        return self

    def score(self, own: Yield, usual: Yield) -> float:
        """How more of `own` would move the aim, from 0 to 1. The usual scores a half.

        The aim's own value would not do. By it a cheap, slow arm can tie with a dear, quick one,
        though a mix of the two is both dear and slow.
        """
        gain = 2 * self.accuracy * (own.lead - usual.lead) / max(usual.lead, _LEAST_LEAD)
        gain -= self.cost * (own.cents / usual.cents - 1) if usual.cents else 0
        gain -= self.delay * (own.seconds / usual.seconds - 1) if usual.seconds else 0
        return min(max(0.5 + gain / (2 * self.accuracy + self.cost + self.delay), 0), 1)


def note_of(arm: Arm, round_number: int, chance: float) -> dict[str, Any]:
    return {"arm": list(arm), "round": round_number, "chance": chance}


def as_trials(batches: Sequence[Batch], weights: Weights) -> list[Trial]:
    """Leaves out those of another sort of policy, and those cut short before anyone came."""
    noted: list[tuple[Any, Batch]] = [
        (it.note, it)
        for it in batches
        if isinstance(it.note, dict) and it.note.keys() == {"arm", "round", "chance"}
        if it.filled or it.given_up or not it.is_over
    ]
    by_arm = defaultdict[Arm, list[Batch]](list)
    for note, batch in noted:
        by_arm[Arm(*note["arm"])].append(batch)
    overall = _lead(batches, 1.0, 1e-9)
    leads = {arm: _lead(own, overall, _PRIOR_CHECKS) for arm, own in by_arm.items()}
    usual, trials = _yield([it for it in batches if _is_telling(it)], overall), []
    for note, batch in noted:
        arm = Arm(*note["arm"])
        own = _yield([batch], _lead([batch], leads[arm], _PRIOR_CHECKS))
        score = weights.score(own, usual) if batch.responses else 0.0
        known = score if _is_telling(batch) else None
        trials.append(Trial(arm, note["round"], note["chance"], batch, known))
    return trials


def _is_telling(batch: Batch) -> bool:
    return batch.is_over or batch.filled >= batch.places / 2


def _yield(batches: Sequence[Batch], lead: float) -> Yield:
    responses = sum(each.responses for each in batches) or 1
    waited = sum(each.waited_seconds * each.offer.page_size for each in batches)
    return Yield(lead, sum(each.cost_cents for each in batches) / responses, waited / responses)


def _lead(batches: Iterable[Batch], prior: float, prior_checks: float) -> float:
    total, checks = prior * prior_checks, prior_checks
    for each in batches:
        if each.accuracy is not None:
            total += each.checked * (each.accuracy - each.chance) / (1 - each.chance)
            checks += each.checked
    return total / checks


def part_of_day(at: float, parts: int) -> int:
    return int(at % DAY_SECONDS * parts // DAY_SECONDS)


def scores_by_arm(trials: Iterable[Trial]) -> defaultdict[Arm, list[float]]:
    scores = defaultdict[Arm, list[float]](list)
    for each in trials:
        if each.score is not None:
            scores[each.arm].append(each.score)
    return scores


def noise(trials: Iterable[Trial]) -> float:
    """The variance of a score, from each arm's successive ones, so that drift adds little."""
    steps = [step for own in scores_by_arm(trials).values() for step in np.diff(own).tolist()]
    squares = math.fsum(step**2 for step in steps) / 2 + _PRIOR_REPEATS * _USUAL_SPREAD**2
    return squares / (len(steps) + _PRIOR_REPEATS)
