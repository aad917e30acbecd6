"""The default controller: optimal stopping on the aggregator's own belief."""

from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import Field

from crowdpilot.sdk import BoolArray, FloatArray, IntArray, Review, Ruling, Sheet, Verdicts
from crowdpilot_plugins.controllers import goals
from crowdpilot_plugins.controllers.adaptive.plan import Plan, plan_for
from crowdpilot_plugins.controllers.adaptive.prospects import Prospects, advise
from crowdpilot_plugins.controllers.adaptive.votes import log_odds_of, range_of_confidence, size_up
from crowdpilot_plugins.controllers.fitted import fits_of, with_fits
from crowdpilot_plugins.controllers.worth import PRICES, WorthController, unanswered

#: Early checks aim at this many a worker, and take at most this share of the spare responses.
_CHECKS_PER_WORKER, _MOST_FOR_CHECKS = 30, 0.5
_CHECK = "an early second opinion shows which workers can be trusted"
#: When fewer disagree, nothing shows which of them is wrong.
_FEWEST_TO_CHECK = 3
#: Multiples of it spread evenly over [0, 1), however few are taken.
_GOLDEN = 0.6180339887498949
#: A campaign this short would keep volunteers waiting if it asked for one vote at a time.
_FEW_PAGES, _MOST_AT_ONCE = 20, 3
#: Caps under this many votes are what ends a campaign, if they cost it this much accuracy.
_AMPLE_VOTES, _NOTABLE_LOSS = 20, 0.01
_CAPPED = "The questions that are still in doubt can get no more responses."


class Adaptive(WorthController):
    #: The n-th vote on a question counts for 1 / (1 + fatigue × (n - 1)) of a first vote.
    fatigue: float = Field(default=0.2, ge=0, le=10)

    def decide(self, review: Review) -> Ruling:
        review = with_fits(review, size_up)
        state: Any = review.state
        if review.is_whole or "bar" not in state:
            state = state | self._look_ahead(review)
        ruling = super().decide(review)
        verdicts = [
            self._hasten(each, sheet, review, state)
            for each, sheet in zip(ruling.verdicts, review.sheets, strict=True)
        ]
        is_met = goals.target_met_so_far(review, review.goal.accuracy)
        is_capped = state.get("is_capped") and not is_met
        return replace(
            ruling,
            verdicts=verdicts,
            closing_note=_CAPPED if is_capped else ruling.closing_note,
            going_rate=state["bar"] if state["is_tight"] else 0.0,
            advice="" if goals.target_met(review, review.goal.accuracy) else state["advice"],
            state=state,
        )

    def appraise(self, sheet: Sheet, review: Review, horizon: int) -> FloatArray:
        return self._plan(sheet, review).value_at(sheet.responses, log_odds_of(sheet, review))

    def _plan(self, sheet: Sheet, review: Review, horizon: int | None = None) -> Plan:
        weights = fits_of(review)[sheet.template]["weights"]
        return plan_for(tuple(weights), self.fatigue, horizon or self.horizon(sheet))

    def _look_ahead(self, review: Review) -> dict[str, Any]:
        """`bar` is the value of the last response that the campaign will buy."""
        prospects = self._prospects(review, capped=True)
        least = goals.price_in_errors(review, self.least_value)
        by_limits = prospects.price_spending(goals.responses_allowed(review))
        by_target = prospects.price_reaching(review.goal.accuracy or 1)
        loss = self._prospects(review, capped=False).at(least)[1] - prospects.at(least)[1]
        is_capped = loss >= _NOTABLE_LOSS
        return {
            "bar": max(least, by_limits, by_target),
            "is_tight": by_limits > least,
            "is_capped": is_capped,
            "gold_share": _gold_share(review),
            "advice": advise(prospects, review, least, is_capped=is_capped),
        }

    def _prospects(self, review: Review, *, capped: bool) -> Prospects:
        """Unless `capped`, as if each question could get all the votes that are worth buying."""
        responses, right = np.zeros((2, len(PRICES)))
        total = 0
        for sheet in review.sheets:
            plan = self._plan(sheet, review, None if capped else max(self.max_votes, _AMPLE_VOTES))
            log_odds = log_odds_of(sheet, review)
            # A question that was closed with no response is not one in doubt.
            has_room = (sheet.room > 0) | ((sheet.responses > 0) & (not capped))
            votes = np.where(has_room, sheet.responses, len(plan.values))
            gold = sheet.evidence.gold
            counts = np.ones(len(votes), bool) if gold is None else gold < 0
            blank = unanswered(sheet) & (sheet.room > 0)
            rest = counts & ~blank
            further, errors = plan.totals(votes[rest], log_odds[rest], int(blank.sum()))
            responses += further
            floor, span = range_of_confidence(sheet, review)
            right += counts.sum() * (floor + span) - span * errors
            total += int(counts.sum())
        return Prospects(responses, right / max(total, 1))

    def _hasten(
        self, verdicts: Verdicts, sheet: Sheet, review: Review, state: dict[str, Any]
    ) -> Verdicts:
        """Bring forward responses that would be bought anyway."""
        bar, is_tight = state["bar"], state["is_tight"]
        asks, reasons = verdicts.asks, list(verdicts.reasons)
        is_early = review.progress.overlap < goals.OVERLAP_NEEDED / 2
        due = _due_for_a_check(sheet, review, state.get("gold_share", 0.0))
        checks = due & (asks > 0) & (is_early | (verdicts.values >= bar))
        for row in np.flatnonzero(checks).tolist():
            reasons[row] = _CHECK
        is_short = review.progress.questions <= _FEW_PAGES * review.page_size
        if is_short and not (is_tight or review.price_cents):
            asks = asks * self._surely_needed(sheet, review, bar)
        values = np.where(checks, 1 + verdicts.values, verdicts.values)
        return replace(verdicts, asks=asks, values=values, reasons=reasons)

    def _surely_needed(self, sheet: Sheet, review: Review, bar: float) -> IntArray:
        """The votes that a question will want even if the best workers all back its leader."""
        plan, log_odds = self._plan(sheet, review), log_odds_of(sheet, review)
        best = max(fits_of(review)[sheet.template]["weights"])
        needed, goes_on = np.ones(len(log_odds), np.int64), np.ones(len(log_odds), bool)
        for more in range(1, _MOST_AT_ONCE if goals.is_measured(review) else 2):
            log_odds = log_odds + best
            goes_on &= plan.value_at(sheet.responses + more, log_odds) > bar
            needed += goes_on
        return needed


def _gold_share(review: Review) -> float:
    """Of the responses so far. The loop mixes gold in unasked, and will go on doing so."""
    golden = [it for it in review.sheets if it.evidence.gold is not None]
    on_gold = sum(int(it.responses[np.asarray(it.evidence.gold) >= 0].sum()) for it in golden)
    return on_gold / (review.progress.responses + 1)


def _due_for_a_check(sheet: Sheet, review: Review, gold_share: float) -> BoolArray:
    """Lone votes to check before the first round is over, while it can still gain from that."""
    progress, workers = review.progress, len(review.workers)
    # If the same few keep coming, posted checks would bar them all and hold up the first round.
    is_tiny = workers < _FEWEST_TO_CHECK and progress.responses > workers * review.page_size
    if is_tiny or not progress.unanswered:
        return np.zeros(len(sheet.questions), bool)
    usable = (1 - gold_share) * goals.responses_allowed(review) - gold_share * progress.responses
    spare = usable + progress.overlap - progress.unanswered
    wanted = max(goals.OVERLAP_NEEDED, _CHECKS_PER_WORKER * workers)
    share = min(_MOST_FOR_CHECKS * spare / progress.questions, wanted / max(progress.responses, 1))
    due: BoolArray = (sheet.responses == 1) & (sheet.questions * _GOLDEN % 1 < share)
    return due
