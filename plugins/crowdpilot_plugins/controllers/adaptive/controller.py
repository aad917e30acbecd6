"""The default controller: optimal stopping on the aggregator's own belief."""

from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import Field
from scipy.special import logit

from crowdpilot.sdk import BoolArray, FloatArray, IntArray, Review, Ruling, Sheet, Verdicts
from crowdpilot_plugins.controllers import goals
from crowdpilot_plugins.controllers.adaptive.plan import Plan, plan_for
from crowdpilot_plugins.controllers.adaptive.prospects import Prospects, advise, responses_allowed
from crowdpilot_plugins.controllers.fitted import Fit, fits_of, with_fits
from crowdpilot_plugins.controllers.next_vote import lasting_doubt
from crowdpilot_plugins.controllers.worth import PRICES, WorthController, unanswered

_SKILL_QUANTILES = (1 / 6, 1 / 2, 5 / 6)
#: Early checks aim at this many a worker, and take at most this share of the spare responses.
_CHECKS_PER_WORKER, _MOST_FOR_CHECKS = 30, 0.5
_CHECK = "an early second opinion shows which workers can be trusted"
#: Multiples of it spread evenly over [0, 1), however few are taken.
_GOLDEN = 0.6180339887498949
#: A campaign this short would keep volunteers waiting if it asked for one vote at a time.
_FEW_PAGES, _MOST_AT_ONCE = 20, 3


class Adaptive(WorthController):
    #: The n-th vote on a question counts for 1 / (1 + fatigue × (n - 1)) of a first vote.
    fatigue: float = Field(default=0.2, ge=0, le=10)

    def decide(self, review: Review) -> Ruling:
        review = with_fits(review, _size_up)
        state: Any = review.state
        if review.is_whole or "bar" not in state:
            state = state | self._look_ahead(review)
        ruling = super().decide(review)
        verdicts = [
            self._hasten(each, sheet, review, state["bar"], state["is_tight"])
            for each, sheet in zip(ruling.verdicts, review.sheets, strict=True)
        ]
        return replace(
            ruling,
            verdicts=verdicts,
            going_rate=state["bar"] if state["is_tight"] else 0.0,
            advice="" if goals.target_met(review, review.goal.accuracy) else state["advice"],
            state=state,
        )

    def appraise(self, sheet: Sheet, review: Review, horizon: int) -> FloatArray:
        return self._plan(sheet, review).value_at(sheet.responses, _log_odds(sheet, review))

    def _plan(self, sheet: Sheet, review: Review) -> Plan:
        weights = fits_of(review)[sheet.template]["weights"]
        return plan_for(tuple(weights), self.fatigue, self.horizon(sheet))

    def _look_ahead(self, review: Review) -> dict[str, Any]:
        """`bar` is the value of the last response that the campaign will buy."""
        responses, right = np.zeros((2, len(PRICES)))
        total = 0
        for sheet in review.sheets:
            plan, log_odds = self._plan(sheet, review), _log_odds(sheet, review)
            votes = np.where(sheet.room > 0, sheet.responses, self.max_votes)
            gold = sheet.evidence.gold
            counts = np.ones(len(votes), bool) if gold is None else gold < 0
            blank = unanswered(sheet) & (sheet.room > 0)
            rest = counts & ~blank
            further, errors = plan.totals(votes[rest], log_odds[rest], int(blank.sum()))
            responses += further
            floor, span = _range_of_confidence(sheet, review)
            right += counts.sum() * (floor + span) - span * errors
            total += int(counts.sum())
        prospects = Prospects(responses, right / max(total, 1))
        least = goals.price_in_errors(review, self.least_value)
        by_limits = prospects.price_spending(responses_allowed(review))
        by_target = prospects.price_reaching(review.goal.accuracy or 1)
        return {
            "bar": max(least, by_limits, by_target),
            "is_tight": by_limits > least,
            "advice": advise(prospects, review, least),
        }

    def _hasten(
        self, verdicts: Verdicts, sheet: Sheet, review: Review, bar: float, is_tight: bool
    ) -> Verdicts:
        """Bring forward responses that would be bought anyway."""
        asks, reasons = verdicts.asks, list(verdicts.reasons)
        is_early = review.progress.overlap < goals.OVERLAP_NEEDED / 2
        checks = (
            _due_for_a_check(sheet, review) & (asks > 0) & (is_early | (verdicts.values >= bar))
        )
        for row in np.flatnonzero(checks).tolist():
            reasons[row] = _CHECK
        is_short = review.progress.questions <= _FEW_PAGES * review.page_size
        if is_short and not (is_tight or review.price_cents):
            asks = asks * self._surely_needed(sheet, review, bar)
        values = np.where(checks, 1 + verdicts.values, verdicts.values)
        return replace(verdicts, asks=asks, values=values, reasons=reasons)

    def _surely_needed(self, sheet: Sheet, review: Review, bar: float) -> IntArray:
        """The votes that a question will want even if the best workers all back its leader."""
        plan, log_odds = self._plan(sheet, review), _log_odds(sheet, review)
        best = max(fits_of(review)[sheet.template]["weights"])
        needed, goes_on = np.ones(len(log_odds), np.int64), np.ones(len(log_odds), bool)
        for more in range(1, _MOST_AT_ONCE if goals.is_measured(review) else 2):
            log_odds = log_odds + best
            goes_on &= plan.value_at(sheet.responses + more, log_odds) > bar
            needed += goes_on
        return needed


def _size_up(sheet: Sheet, review: Review) -> Fit:
    """The log-odds that a vote adds at a few levels of skill, rounded so that plans are reused."""
    skill = sheet.model.skill(np.arange(max(len(review.workers), 1)))
    classes = _classes(sheet)
    weights = logit(np.quantile(skill, _SKILL_QUANTILES).clip(0.01, 0.99)) + np.log(classes - 1) / 2
    has_chances = sheet.beliefs.probabilities is not None and len(sheet.evidence.classes) > 1
    return {
        "weights": np.round(weights.clip(min=0.1), 1).tolist(),
        "doubt": lasting_doubt(sheet) if has_chances else 0.0,
    }


def _classes(sheet: Sheet) -> int:
    return 2 if sheet.beliefs.probabilities is None else max(len(sheet.evidence.classes), 2)


def _range_of_confidence(sheet: Sheet, review: Review) -> tuple[float, float]:
    """Its floor and span. No votes remove the model's last doubt, so none is bought to that end."""
    doubt = fits_of(review)[sheet.template]["doubt"]
    return doubt / _classes(sheet), 1 - doubt


def _log_odds(sheet: Sheet, review: Review) -> FloatArray:
    floor, span = _range_of_confidence(sheet, review)
    # With many classes the leader may be under evens, which is as doubtful as evens.
    firm = np.clip((sheet.beliefs.confidence - floor) / span, 0.5, 1 - 1e-6)
    return np.where(unanswered(sheet), 0.0, logit(firm))


def _due_for_a_check(sheet: Sheet, review: Review) -> BoolArray:
    """Lone votes to check before the first round is over, while it can still gain from that."""
    progress = review.progress
    if not progress.unanswered:
        return np.zeros(len(sheet.questions), bool)
    spare = responses_allowed(review) + progress.overlap - progress.unanswered
    wanted = max(goals.OVERLAP_NEEDED, _CHECKS_PER_WORKER * len(review.workers))
    share = min(_MOST_FOR_CHECKS * spare / progress.questions, wanted / max(progress.responses, 1))
    due: BoolArray = (sheet.responses == 1) & (sheet.questions * _GOLDEN % 1 < share)
    return due
