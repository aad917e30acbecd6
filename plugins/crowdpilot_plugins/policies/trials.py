"""Batches as a bandit sees them: an arm, a time of day, and a score from 0 to 1."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from crowdpilot.sdk import Batch

DAY_SECONDS = 86400

#: A batch's accuracy is pulled towards its arm's, and that towards everyone's, by so many checks.
_PRIOR_CHECKS = 5
#: Keeps cost and delay in the running where nobody seems to do better than guessing.
_LEAST_LEAD = 0.05
#: This quantile of the batches scores 1, so that one lucky batch does not flatten the rest.
_TOP = 0.9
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


class Weights(BaseModel):
    """A batch is worth lead ** (2 * accuracy) / (cents a response ** cost * seconds ** delay).

    The votes that an answer needs go as one over the square of their lead over guessing. So equal
    weights on accuracy and cost ask for the most evidence for the money, whatever the units.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    accuracy: Weight = 1
    cost: Weight = 1
    delay: Weight = 0.5

    def worth(self, lead: float, cents: float, seconds: float) -> float:
        evidence = math.pow(max(lead, _LEAST_LEAD), 2 * self.accuracy)
        # On an unpaid market, every response costs the same effort.
        return evidence / math.pow(cents or 1, self.cost) / math.pow(max(seconds, 1), self.delay)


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
    usual = {arm: _lead(own, overall, _PRIOR_CHECKS) for arm, own in by_arm.items()}
    worths = [_worth(batch, usual[Arm(*note["arm"])], weights) for note, batch in noted]
    top = float(np.quantile([each for each in worths if each] or [1], _TOP))
    return [
        Trial(Arm(*note["arm"]), note["round"], note["chance"], batch, it and min(it / top, 1))
        for (note, batch), it in zip(noted, worths, strict=True)
    ]


def _worth(batch: Batch, usual_lead: float, weights: Weights) -> float | None:
    if not batch.is_over and batch.filled < batch.places / 2:
        return None
    if not batch.responses:
        return 0.0
    lead = _lead([batch], usual_lead, _PRIOR_CHECKS)
    return weights.worth(lead, batch.cost_cents / batch.responses, batch.delay_seconds)


def _lead(batches: Iterable[Batch], prior: float, prior_checks: float) -> float:
    """From 0 for guesses to 1 for responses that are always right."""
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
