"""Lifelong learning (Kamar, Kapoor and Horvitz, 2013): CrowdSynth from a cold start.

It learns linear answer and vote models of its own while it hires. Each sampled path draws its
models from their posteriors, so plans allow for how little is known at first.
"""

from functools import lru_cache, partial

import numpy as np
from pydantic import Field
from scipy.special import expit, logit

from crowdpilot.sdk import Evidence, FloatArray, IntArray, Review, Setting, Sheet
from crowdpilot_plugins.controllers.crowdsynth import mc_voi
from crowdpilot_plugins.controllers.crowdsynth.controller import CrowdSynth
from crowdpilot_plugins.controllers.crowdsynth.linear_models import Posterior, features
from crowdpilot_plugins.controllers.fitted import Fit, fits_of
from crowdpilot_plugins.controllers.next_vote import chances_of, without_responses
from crowdpilot_plugins.controllers.selecting import lacks_options
from crowdpilot_plugins.controllers.vote_grid import value_each_once

#: Weights to start from: the machine means what it says, and voters tend to be right and to agree.
_ANSWER_WEIGHTS, _VOTE_WEIGHTS = (0.0, 1.0, 0.0, 0.0, 2.0), (0.0, 0.0, 0.5, 2.0, 0.0)
#: The machine's log-odds are rounded to this, so that questions share plans.
_MACHINE_STEP, _MACHINE_SUREST = 0.5, 6.0


def planned_value(
    answer: Posterior, vote: Posterior, paths: int, machine: float, yes: int, votes: int, depth: int
) -> float:
    """Of the next vote, on a question that has `yes` yeses among its `votes`."""

    def forecast(models: FloatArray, yeses: IntArray, further: int) -> FloatArray:
        by_node = features(machine, yes + np.arange(further + 1), votes + further)
        chances: FloatArray = expit(np.einsum("pf,pf->p", by_node[yeses], models))
        return chances

    answers, voters = (partial(forecast, it) for it in _drawn_models(answer, vote, paths))
    return mc_voi.first_vote_value(mc_voi.sample_grid(voters, answers, depth, paths))


@lru_cache(maxsize=8)
def _drawn_models(answer: Posterior, vote: Posterior, paths: int) -> tuple[FloatArray, FloatArray]:
    """From a fixed seed, so that a review repeated in any process rules alike."""
    rng = np.random.default_rng(1)
    return answer.draw(paths, rng), vote.draw(paths, rng)


@lru_cache(maxsize=20_000)
def _value_at_step(answer: Posterior, vote: Posterior, paths: int, step: int, *state: int) -> float:
    return planned_value(answer, vote, paths, step * _MACHINE_STEP, *state)


def learn(
    evidence: Evidence, machine: FloatArray, truth_is_yes: FloatArray, spread: float
) -> tuple[Posterior, Posterior]:
    """The answer and vote models, from every state that each question has been in."""
    order, counts = np.argsort(evidence.rows, kind="stable"), evidence.response_counts
    rows, says_yes = evidence.rows[order], evidence.labels[order] == 0
    firsts = (np.cumsum(counts) - counts)[rows]
    earlier_yeses = np.cumsum(says_yes) - says_yes
    before = features(
        machine[rows], earlier_yeses - earlier_yeses[firsts], np.arange(len(rows)) - firsts
    )
    vote = Posterior.around(_VOTE_WEIGHTS, spread).updated(
        before, says_yes.astype(np.float64), np.ones(len(rows))
    )

    voted = np.flatnonzero(counts)
    now = features(machine[voted], evidence.vote_counts[voted, 0], counts[voted])
    states, truths = np.concatenate([before, now]), truth_is_yes[np.concatenate([rows, voted])]
    # A question's states share one truth, so on average they count as one trial between them.
    trials = np.full(len(states), len(voted) / max(len(states), 1))
    return Posterior.around(_ANSWER_WEIGHTS, spread).updated(states, trials * truths, trials), vote


def _machine_log_odds(sheet: Sheet) -> FloatArray:
    """What the aggregator would believe with no votes; zero where it has no machine's word."""
    if sheet.beliefs.informed is None:
        return np.zeros(len(sheet.questions))
    unaided = sheet.model.infer(without_responses(sheet.evidence))
    if unaided.probabilities is None or unaided.informed is None:
        return np.zeros(len(sheet.questions))
    log_odds = logit(unaided.probabilities[:, 0]).clip(-_MACHINE_SUREST, _MACHINE_SUREST)
    return np.where(unaided.informed, log_odds, 0.0)


class Lifelong(CrowdSynth):
    #: The standard deviation of each weight before any vote.
    spread: float = Field(default=1, ge=0.001, le=100)

    def objection(self, setting: Setting) -> str | None:
        return lacks_options(setting, just_two=True)

    def fit(self, sheet: Sheet, review: Review) -> Fit:
        fit = super().fit(sheet, review)
        # No truth is ever revealed, so the aggregator's belief stands in for it.
        truth_is_yes = chances_of(sheet, fit["doubt"])[:, 0]
        models = learn(sheet.evidence, _machine_log_odds(sheet), truth_is_yes, self.spread)
        return fit | {"models": [[list(it.mean), list(it.covariance)] for it in models]}

    def appraise(self, sheet: Sheet, review: Review, horizon: int) -> FloatArray:
        stored = fits_of(review)[sheet.template]["models"]
        answer, vote = (Posterior(tuple(mean), tuple(covariance)) for mean, covariance in stored)
        return value_each_once(
            partial(_value_at_step, answer, vote, self.paths),
            (_machine_log_odds(sheet) / _MACHINE_STEP).round().astype(np.int64),
            sheet.evidence.vote_counts[:, 0],
            sheet.responses,
            self._depths(sheet, horizon),
        )
