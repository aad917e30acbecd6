"""Holding work back for a better part of the day."""

import math
from collections.abc import Sequence
from statistics import fmean

from crowdpilot.sdk import Outlook
from crowdpilot_plugins.policies.trials import DAY_SECONDS, Trial, noise, part_of_day

#: A part of the day is judged by its latest scores, once it has a few.
_LEAST_SCORES, _MOST_SCORES = 3, 10
#: The other part must be ahead by this much, and by this many standard errors.
_LEAST_GAIN, _SURE = 0.07, 2
#: Before a deadline, leave this many times what the rest of the work should take.
_MARGIN = 3


def better_time(outlook: Outlook, trials: Sequence[Trial], parts: int, wait: float) -> float | None:
    """When a clearly better part of the day begins, if the work can wait for it."""
    scores: list[list[float]] = [[] for _ in range(parts)]
    for each in trials:
        if each.score is not None:
            scores[part_of_day(each.batch.opened_at, parts)].append(each.score)
    present = scores[part_of_day(outlook.now, parts)][-_MOST_SCORES:]
    if len(present) < _LEAST_SCORES:
        return None
    latest = trials[-1].batch.opened_at + wait
    if outlook.deadline is not None:
        latest = min(latest, outlook.deadline - _MARGIN * _seconds_needed(outlook, trials))
    length, variance = DAY_SECONDS / parts, noise(trials)
    for ahead in range(1, parts):
        start = (outlook.now // length + ahead) * length
        other = scores[part_of_day(start + length / 2, parts)][-_MOST_SCORES:]
        if start <= latest and len(other) >= _LEAST_SCORES:
            doubt = _SURE * math.sqrt(variance * (1 / len(present) + 1 / len(other)))
            if fmean(other) - fmean(present) > max(_LEAST_GAIN, doubt):
                return start
    return None


def _seconds_needed(outlook: Outlook, trials: Sequence[Trial]) -> float:
    """To use up the limits one batch at a time, as nobody knows how many asks are yet to come."""
    batches = [each.batch for each in trials]
    seconds = sum(each.waited_seconds / each.places for each in batches)
    rates = (
        (outlook.cents_left, sum(each.cost_cents for each in batches)),
        (outlook.responses_left, sum(each.responses for each in batches)),
    )
    needs = (seconds * left / used for left, used in rates if left is not None and used)
    return min(needs, default=math.inf)
