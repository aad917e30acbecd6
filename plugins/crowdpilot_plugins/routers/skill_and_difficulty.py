"""The model behind parallel routing: skills by EM, and what a vote would reveal.

A worker knows the answer to a question of difficulty d with probability (1 - d)^(1 / skill), and
otherwise guesses. With two options that is the ballot model of Dai, Mausam and Weld (2010).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import comb, entr, softmax

from crowdpilot.sdk import BoolArray, Evidence, FloatArray, IntArray
from crowdpilot_plugins.controllers.selecting import contenders

#: The middles of ten equal bands, so that no vote is certain and none quite useless.
DIFFICULTIES = np.linspace(0.05, 0.95, 10)
#: Log skill is normal beforehand, around a skill of 1.
_LOG_SKILLS, _LOG_SKILL_SPREAD = np.linspace(-3, 3, 25), 1.0
_PASSES = 6
#: Further pending votes change a ranking little, and each adds to the outcomes to sum over.
_MOST_PENDING = 3


def accuracy(skill: FloatArray | float, classes: int = 2) -> FloatArray:
    """The chance of a right vote, with a last axis for difficulty."""
    knows: FloatArray = (1 - DIFFICULTIES) ** (1 / np.asarray(skill)[..., None])
    return knows + (1 - knows) / classes


def difficulty_prior(known: FloatArray) -> FloatArray:
    """By question and band. NaN stands for an unknown difficulty."""
    bands = len(DIFFICULTIES)
    band = np.minimum(np.floor(known * bands), bands - 1)
    return np.where(np.isnan(known)[:, None], 1 / bands, band[:, None] == np.arange(bands))


def posterior(evidence: Evidence, prior: FloatArray, skills: FloatArray) -> FloatArray:
    """By question, truth and difficulty. The last of `skills` is any newcomer's."""
    classes = len(evidence.classes)
    right = accuracy(skills[np.minimum(evidence.workers, len(skills) - 1)], classes)
    scores = np.zeros((len(evidence.questions), classes, len(DIFFICULTIES)))
    log_wrong = np.log((1 - right) / (classes - 1))
    scores += _sums(evidence.rows, log_wrong, len(scores))[:, None]
    cells, backing = evidence.rows * classes + evidence.labels, np.log(right) - log_wrong
    scores += _sums(cells, backing, len(scores) * classes).reshape(scores.shape)
    possible = np.broadcast_to(prior[:, None] > 0, scores.shape)
    if evidence.gold is not None:
        gold = evidence.gold[:, None]
        possible = possible & ((gold < 0) | (gold == np.arange(classes)))[..., None]
    return softmax(np.where(possible, scores, -np.inf), axis=(1, 2))


def fit_skills(parts: Sequence[tuple[Evidence, FloatArray]], workers: int) -> FloatArray:
    """From evidence and its difficulty priors: each worker's skill, and then a newcomer's."""
    skills = np.ones(workers + 1)
    for _ in range(_PASSES):
        scores = np.tile(-((_LOG_SKILLS / _LOG_SKILL_SPREAD) ** 2) / 2, (workers + 1, 1))
        for evidence, prior in parts:
            joint = posterior(evidence, prior, skills)
            right = _sums(evidence.workers, joint[evidence.rows, evidence.labels], workers + 1)
            met = _sums(evidence.workers, joint.sum(axis=1)[evidence.rows], workers + 1)
            chances = accuracy(np.exp(_LOG_SKILLS), len(evidence.classes)).T
            scores += right @ np.log(chances) + (met - right) @ np.log1p(-chances)
        skills = np.exp(softmax(scores, axis=1) @ _LOG_SKILLS)
    return skills


@dataclass(frozen=True)
class Prospects:
    """Questions as ballots between two answers, with votes still to come."""

    #: By outcome of those votes, truth, question and difficulty.
    chances: FloatArray

    @classmethod
    def of(cls, joint: FloatArray, pending: IntArray, skill: float) -> Self:
        """Pending votes are all by workers of one `skill`, so only their tally matters."""
        leaders = contenders(joint.sum(axis=2))
        ballot = np.take_along_axis(joint, leaders[..., None], axis=1).transpose(1, 0, 2)
        ballot /= ballot.sum(axis=(0, 2), keepdims=True)
        votes = np.minimum(pending, _MOST_PENDING)[:, None]
        firsts = np.arange(votes.max(initial=0) + 1)[:, None, None, None]
        for_first = np.stack([accuracy(skill), 1 - accuracy(skill)])[:, None]
        tallies = comb(votes, firsts) * for_first**firsts * (1 - for_first) ** (votes - firsts)
        return cls(ballot * tallies)

    def gains(self, skill: float) -> FloatArray:
        """In nats, what one more vote would say of each truth that the pending ones will not."""
        right = self.chances @ accuracy(skill)
        before = self.chances.sum(axis=3)
        wrong = before - right
        after = _doubt(right[:, 0], wrong[:, 1]) + _doubt(wrong[:, 0], right[:, 1])
        return _doubt(before[:, 0], before[:, 1]) - after

    def with_votes(self, given: BoolArray, skill: float) -> Self:
        """With one more vote pending on the `given` questions. The rest get a coin toss."""
        right = np.where(given[:, None], accuracy(skill), 0.5)
        for_first = np.stack([right, 1 - right])
        return type(self)(
            np.concatenate([self.chances * for_first, self.chances * for_first[::-1]])
        )


def _doubt(first: FloatArray, second: FloatArray) -> FloatArray:
    """The truth's entropy, averaged over outcomes (axis 0), from joint chances."""
    nats: FloatArray = (entr(first) + entr(second) - entr(first + second)).sum(axis=0)
    return nats


def _sums(groups: IntArray, values: FloatArray, size: int) -> FloatArray:
    return np.stack(
        [np.bincount(groups, each, size) for each in values.T], axis=1, dtype=np.float64
    )
