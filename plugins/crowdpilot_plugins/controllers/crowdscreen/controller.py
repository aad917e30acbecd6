"""CrowdScreen (Parameswaran and others, 2012): the cheapest rule that meets an error rate.

A rule says, for each count of yeses and noes, how likely to ask again. "Yes" is the first option.
"""

from dataclasses import astuple, dataclass, replace
from typing import Annotated, Self

import numpy as np
from pydantic import Field, JsonValue, model_validator

from crowdpilot.sdk import (
    Controller,
    FloatArray,
    Goal,
    IntArray,
    Review,
    Ruling,
    Setting,
    Sheet,
    Verdicts,
)
from crowdpilot_plugins.controllers import goals
from crowdpilot_plugins.controllers.crowdscreen.rates import Estimate, Rates
from crowdpilot_plugins.controllers.crowdscreen.rule import (
    Rule,
    best_rule,
    cheapest_rule,
    least_error,
)
from crowdpilot_plugins.controllers.fitted import Fit, fits_of, with_fits
from crowdpilot_plugins.controllers.goals import responses_allowed
from crowdpilot_plugins.controllers.next_vote import chances_of, confusion_of
from crowdpilot_plugins.controllers.selecting import lacks_options
from crowdpilot_plugins.controllers.worth import PRICES

Rate = Annotated[float, Field(gt=0, lt=1)]

#: An estimated prior starts as this many questions, split evenly.
_PRIOR_QUESTIONS = 20
#: The mean difficulty to assume until the votes show it.
_USUAL_DIFFICULTY = 0.1
#: A target must be met even if the estimated rates are too kind by this many standard errors.
_CAUTION = 1.0
#: Under a first vote's value, and over any doubt.
_SAMPLE_VALUE = 0.6
_REASONS = (
    "it has no response yet",
    "it has all the responses it may have",
    "the rule asks again at these counts",
    "the rule draws lots at these counts, and this question drew another vote",
    "a second opinion shows how often the crowd errs",
    "the rule draws lots at these counts, and this question drew a stop",
    "the rule stops at these counts",
)
_ASKING = [0, 2, 3, 4]


@dataclass(frozen=True)
class _Plan:
    rates: Rates
    rule: Rule
    #: What to tell the requester when the rule has run its course.
    note: str
    shortfall: str = ""


class CrowdScreen(Controller):
    #: The share of wrong answers to allow. By default it follows from the goal.
    error: Annotated[float, Field(gt=0, lt=0.5)] | None = None
    max_votes: int = Field(default=15, ge=1, le=50)
    #: With no error to meet, a vote that avoids fewer wrong answers than this is not bought.
    least_value: float = Field(default=0.002, ge=PRICES[0], lt=0.5)
    #: The share of true yeses, and the chances of a wrong yes and of a wrong no. Any that is
    #: left out is estimated.
    prior: Rate | None = None
    false_yes: Rate | None = None
    false_no: Rate | None = None

    @model_validator(mode="after")
    def _votes_tell_something(self) -> Self:
        if (self.false_yes or 0) + (self.false_no or 0) >= 1:
            raise ValueError("false_yes and false_no must add up to less than 1")
        return self

    def objection(self, setting: Setting) -> str | None:
        if objection := lacks_options(setting, just_two=True):
            return objection
        target, rates = self._target(setting.goal), self._given_rates
        if target and rates and (least := least_error(rates, self.max_votes)) > target:
            return (
                f"at these rates no rule of at most {self.max_votes} votes errs under {least:.2%}, "
                f"and the target is {target:.2%}; raise max_votes, or allow more error"
            )
        return None

    def decide(self, review: Review) -> Ruling:
        review = with_fits(review, self._fit)
        plans = {name: self._plan(fit, review) for name, fit in fits_of(review).items()}
        answers, confidences = self._answers(review)
        notes = [f"{name}: {it.note}" if len(plans) > 1 else it.note for name, it in plans.items()]
        target, expected = self._target(review.goal), review.progress.expected_accuracy
        if target and not self._given_rates and expected < 1 - target:
            # The rule sees only counts, and the aggregator may know better.
            notes.append(f"The aggregator expects {1 - expected:.1%} of the answers to be wrong.")
        # Estimated rates may be too gloomy, and a rule built on them would go on buying.
        hold = None if self._given_rates else goals.target_met(review, target and 1 - target)
        return Ruling(
            verdicts=[self._judge(it, plans[it.template]) for it in review.sheets],
            hold=hold,
            advice="" if hold else " ".join(it.shortfall for it in plans.values() if it.shortfall),
            closing_note=" ".join(notes) or "There is nothing to screen.",
            answers=answers,
            confidences=confidences,
            state=review.state,
        )

    @property
    def _given_rates(self) -> Rates | None:
        if self.prior and self.false_yes and self.false_no:
            return Rates(self.prior, self.false_yes, self.false_no)
        return None

    def _target(self, goal: Goal) -> float | None:
        return self.error or (1 - goal.accuracy if goal.accuracy else None)

    def _fit(self, sheet: Sheet, review: Review) -> Fit:
        cap = max(min(self.max_votes, int((sheet.responses + sheet.room).max())), 1)
        return {
            "rates": list(astuple(self._given_rates or self._estimate(sheet, cap, review.goal))),
            "cap": cap,
            "most_votes": min(_affordable_votes(review), cap),
        }

    def _estimate(self, sheet: Sheet, cap: int, goal: Goal) -> Rates:
        """Starting from the aggregator's model, which is for an average question."""
        voted = sheet.responses > 0
        yes = chances_of(sheet)[voted, 0]
        prior = (yes.sum() + _PRIOR_QUESTIONS / 2) / (len(yes) + _PRIOR_QUESTIONS)
        confusion = confusion_of(sheet).clip(0.01, 0.99)
        rates = Rates(
            self.prior or round(float(np.clip(prior, 0.001, 0.999)), 3),
            self.false_yes or float(confusion[1, 0]),
            self.false_no or float(confusion[0, 1]),
        )
        if not (unknown := [it for it in ("false_yes", "false_no") if not getattr(self, it)]):
            return rates
        start = replace(rates, difficulty=_USUAL_DIFFICULTY)
        names = [*unknown, "difficulty", "unevenness"]
        estimate = Estimate(start, names, sheet.evidence.vote_counts[voted])
        if self._target(goal) is None:
            return estimate.likeliest()
        return estimate.cautious(lambda it: least_error(it, cap), _CAUTION)

    def _plan(self, fit: Fit, review: Review) -> _Plan:
        rates, cap, most_votes = Rates(*fit["rates"]), fit["cap"], fit["most_votes"]
        target = self._target(review.goal)
        price, shortfall = goals.price_in_errors(review, self.least_value), ""
        if target is not None:
            rule = cheapest_rule(rates, cap, target)
            if rule and rule.votes <= max(most_votes, 1) + 1e-6:
                return _Plan(rates, rule, self._expectation(rule))
            obstacle = (
                f"it takes {rule.votes:.2f} votes a question, and the limits allow {most_votes:.2f}"
                if rule
                else f"no rule of at most {cap} votes errs under {least_error(rates, cap):.2%}"
            )
            verb = "is" if self._given_rates else "may be"
            shortfall = f"An error of {target:.2%} {verb} out of reach: {obstacle}."
            price = PRICES[0]
        rule = best_rule(rates, cap, float(price), most_votes)
        return _Plan(rates, rule, self._expectation(rule), shortfall)

    def _expectation(self, rule: Rule) -> str:
        return (
            f"At the {'given' if self._given_rates else 'estimated'} rates, the rule errs on "
            f"{rule.error:.2%} of questions with {rule.votes:.2f} votes each."
        )

    def _judge(self, sheet: Sheet, plan: _Plan) -> Verdicts:
        cap = len(plan.rule.go) - 1
        yeses, noes = sheet.evidence.vote_counts.clip(max=cap).T
        go = plan.rule.go[yeses, noes]
        asks, by_lot = lots(sheet.questions, yeses, noes) < go, (go > 0) & (go < 1)
        is_estimating = not (self.false_yes and self.false_no)
        sampled = (sheet.responses == 1) & (sheet.items < goals.OVERLAP_NEEDED) & is_estimating
        full = (sheet.room == 0) | (sheet.responses >= cap)
        first = (sheet.responses == 0) & ~full
        cases = np.select([first, full, asks & ~by_lot, asks, sampled, by_lot], range(6), default=6)
        return Verdicts(
            questions=sheet.questions,
            asks=np.isin(cases, _ASKING).astype(np.int64),
            # Split questions show how hard the hardest are, so they go deep before caution about
            # that buys votes for the rest.
            values=np.select([first, sampled], [1.0, _SAMPLE_VALUE], plan.rule.doubt[yeses, noes]),
            reasons=[_REASONS[case] for case in cases.tolist()],
        )

    def _answers(self, review: Review) -> tuple[dict[int, JsonValue], dict[int, float]]:
        """With given rates the rule's own verdict stands, since that is what it vouches for."""
        answers: dict[int, JsonValue] = {}
        confidences: dict[int, float] = {}
        if (rates := self._given_rates) is None:
            return answers, confidences
        for sheet in review.sheets:
            voted, classes = sheet.responses > 0, sheet.evidence.classes
            numbers = sheet.questions[voted].tolist()
            yes = rates.truth_is_yes(*sheet.evidence.vote_counts[voted].T)
            answers.update(zip(numbers, [classes[it < 0.5] for it in yes.tolist()], strict=True))
            confidences.update(zip(numbers, np.maximum(yes, 1 - yes).tolist(), strict=True))
        return answers, confidences


def lots(questions: IntArray, yeses: IntArray, noes: IntArray) -> FloatArray:
    """An even draw from [0, 1) that is fixed by a question and its counts.

    A fresh draw at each review would in the end wake every question that had drawn a stop.
    """
    mixed = ((questions << 16) + (yeses << 8) + noes).astype(np.uint64)
    for shift in (32, 29, 32):
        mixed *= np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(shift)
    return (mixed >> np.uint64(11)) / 2.0**53


def _affordable_votes(review: Review) -> float:
    """For each question, over the whole campaign. A pilot gets its share."""
    progress = review.progress
    return round((progress.responses + responses_allowed(review)) / max(progress.questions, 1), 2)
