"""A richer model, for what knowing and guessing cannot express.

Each worker has a free distribution of labels for every level of every class. So it can learn that
someone mixes two classes up, or that a group of workers is taken in by the same questions.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from crowdpilot.sdk import FloatArray
from crowdpilot_plugins.aggregators.auto.knowing import Knowing
from crowdpilot_plugins.aggregators.votes import Votes

#: Priors, as imagined responses: from the simpler model, and of a worker who is right four in five.
_REFINING_WEIGHT = 15
_RIGHT, _WRONG = 10, 2.5
_SUBTYPE_SHARES = np.array([0.0, 0.5, 1.0])[:, None, None]


@dataclass(frozen=True)
class Subtypes:
    #: Logs of the chances, as (level, class, worker × label) and (level, class).
    table: FloatArray
    prior: FloatArray

    def beliefs(self, votes: Votes) -> Iterator[FloatArray]:
        columns = self.table.take(votes.codes, axis=2)
        for block in votes.blocks:
            scores = block.sum_by_question(columns)
            scores += self.prior[:, :, None]
            yield block.beliefs(scores)


def refine(knowing: Knowing, votes: Votes, smoothing: float, passes: int) -> Subtypes:
    """Let each worker's responses outweigh, in time, what the simpler model expects of them."""
    expected = smoothing * _REFINING_WEIGHT * knowing.table(np.arange(votes.worker_rows))
    return _fit(votes, knowing.beliefs(votes), expected, passes)


def confuse(knowing: Knowing, votes: Votes, smoothing: float, passes: int) -> Subtypes:
    """The same with one level, as in Dawid-Skene. Levels can take a confusion for a subtype."""
    expected = smoothing * _REFINING_WEIGHT * knowing.confusion(np.arange(votes.worker_rows))
    beliefs = (each.sum(axis=0, keepdims=True) for each in knowing.beliefs(votes))
    return _fit(votes, beliefs, expected[None], passes)


def fit_afresh(votes: Votes, say: FloatArray, smoothing: float, passes: int) -> Subtypes:
    """A second opinion, after EBCC: subtypes start by how many voted for the class."""
    classes = votes.classes
    expected = smoothing * np.where(np.eye(classes, dtype=bool), _RIGHT, _WRONG)[None, :, None, :]

    def by_agreement(votes_for: FloatArray) -> FloatArray:
        nearness = np.exp(-4.5 * (votes_for - _SUBTYPE_SHARES) ** 2)
        beliefs: FloatArray = nearness * (votes_for / nearness.sum(axis=0))
        return beliefs

    beliefs = (by_agreement(each.shares(say[votes.workers])) for each in votes.blocks)
    return _fit(votes, beliefs, expected.repeat(len(_SUBTYPE_SHARES), axis=0), passes)


def _fit(
    votes: Votes, beliefs: Iterable[FloatArray], expected: FloatArray, passes: int
) -> Subtypes:
    shape = expected.shape[:2]
    for _ in range(passes):
        used, states = np.zeros((*shape, len(votes.codes))), np.full(shape, 2.0)
        for block, each in votes.lessons(beliefs):
            used += block.count_by_column(each)
            states += each.sum(axis=2)
        counts = np.zeros((*shape, votes.worker_rows * votes.classes))
        counts[:, :, votes.codes] = used
        counts = counts.reshape(*shape, votes.worker_rows, votes.classes) + expected
        counts /= np.einsum("hkwl->hkw", counts)[..., None]
        model = Subtypes(
            np.log(counts).reshape(*shape, -1),
            np.log(states),
        )
        beliefs = model.beliefs(votes)
    return model
