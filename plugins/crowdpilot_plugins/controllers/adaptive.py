"""The default controller: optimal stopping on the aggregator's own belief.

The log-odds of the leading answer take a random step with each vote. Its size depends on who
comes, so the crowd is summed up in a few levels of skill; and it shrinks with each vote, since
a question that has split its voters is likely a hard one.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from pydantic import Field
from scipy.special import expit, logit

from crowdpilot.sdk import FloatArray, Review, Sheet
from crowdpilot_plugins.controllers.worth import PRICES, WorthController, break_even_price

_MANY = 100
_STEP = 0.05
_LOG_ODDS = np.arange(0, 8 + _STEP, _STEP)
_SKILL_QUANTILES = (1 / 6, 1 / 2, 5 / 6)


class Adaptive(WorthController):
    #: The n-th vote on a question counts for 1 / (1 + fatigue × (n - 1)) of a first vote.
    fatigue: float = Field(default=0.2, ge=0, le=10)

    def appraise(self, sheet: Sheet, review: Review, horizon: int) -> FloatArray:
        table = value_table(_vote_weights(sheet, review), self.fatigue, horizon)
        # No number of votes removes the model's last doubt, so none is bought to that end.
        doubt = _last_doubt(sheet)
        confidence = (sheet.beliefs.confidence - doubt) / (1 - 2 * doubt)
        # With many classes the leader may be under evens, which is as doubtful as evens.
        log_odds = logit(np.clip(confidence, 0.5, expit(_LOG_ODDS[-2])))
        cell, share = np.divmod(log_odds / _STEP, 1)
        votes, at = np.minimum(sheet.responses, horizon), cell.astype(np.int64)
        values: FloatArray = table[votes, at] * (1 - share) + table[votes, at + 1] * share
        return values


def _last_doubt(sheet: Sheet) -> float:
    """The doubt left after a great many newcomers have agreed."""
    if len(sheet.evidence.classes) < 2 or sheet.beliefs.probabilities is None:
        return 0.0
    same, first = np.zeros(_MANY, np.int64), sheet.evidence.worker_count
    unanimous = replace(
        sheet.evidence,
        questions=sheet.questions[:1],
        rows=same,
        workers=first + np.arange(_MANY),
        labels=same,
        worker_count=first + _MANY,
        gold=None,
        read_cells=None,
    )
    return min(1 - float(sheet.model.infer(unanimous).confidence[0]), 0.05)


def _vote_weights(sheet: Sheet, review: Review) -> tuple[float, ...]:
    """The log-odds that a vote adds, at a few levels of skill. Rounded, to reuse tables."""
    skill = sheet.model.skill(np.arange(max(len(review.workers), 1)))
    has_classes = sheet.beliefs.probabilities is not None
    others = max(len(sheet.evidence.classes) - 1, 1) if has_classes else 1
    weights = logit(np.quantile(skill, _SKILL_QUANTILES).clip(0.01, 0.99)) + np.log(others) / 2
    return tuple(np.round(weights.clip(min=0.1), 1).tolist())


@lru_cache(maxsize=64)
def value_table(weights: tuple[float, ...], fatigue: float, horizon: int) -> FloatArray:
    """By votes so far and log-odds, the value of the next response: backward induction."""
    belief = expit(_LOG_ODDS)
    stop_loss = np.broadcast_to(1 - belief, (len(PRICES), len(belief)))
    loss, table = stop_loss, np.zeros((horizon + 1, len(belief)))
    for votes in reversed(range(horizon)):
        ask_loss = np.zeros_like(loss) + PRICES[:, None]
        for weight in np.array(weights) / (1 + fatigue * votes):
            agrees = belief * expit(weight) + (1 - belief) * expit(-weight)
            ask_loss += agrees * _loss_after(loss, weight) / len(weights)
            ask_loss += (1 - agrees) * _loss_after(loss, -weight) / len(weights)
        table[votes] = break_even_price(stop_loss - ask_loss)
        loss = np.minimum(stop_loss, ask_loss)
    return table


def _loss_after(loss: FloatArray, step: float) -> FloatArray:
    """Interpolate as a share of the loss of stopping, so that stopping stays exact."""
    moved = np.abs(_LOG_ODDS + step)
    cell, share = np.divmod(np.minimum(moved, _LOG_ODDS[-2]) / _STEP, 1)
    at, ratio = cell.astype(np.int64), loss / expit(-_LOG_ODDS)
    after: FloatArray = (ratio[:, at] * (1 - share) + ratio[:, at + 1] * share) * expit(-moved)
    return after
