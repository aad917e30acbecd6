"""What the ballots say of each version's quality.

An item is a hidden Markov chain with a step for each new text. A step's belief is joint, over the
quality of the old text and the new, and one of the two goes on to the next step.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crowdpilot.sdk import BoolArray, FloatArray, IntArray
from crowdpilot_plugins.workflows.improve.history import NEW, OLD, History
from crowdpilot_plugins.workflows.improve.model import (
    GAINS,
    QUALITIES,
    Model,
    chance_of_new,
    with_wrecks,
)

_SIZE = len(QUALITIES)
#: A vote depends only on the gain, which has far fewer values than there are pairs of qualities.
GAIN_VALUES = np.concatenate([GAINS[:0:-1, 0], GAINS[0]])
GAIN_AT = np.arange(_SIZE)[None, :] - np.arange(_SIZE)[:, None] + _SIZE - 1


@dataclass(frozen=True)
class Chains:
    """Some items' steps, item after item, and their votes."""

    #: By step. An item's draft is at depth 0.
    depths: IntArray
    authors: list[str]
    keeps_new: BoolArray
    #: By item.
    last_steps: IntArray
    #: By vote.
    steps: IntArray
    voters: list[str]
    for_new: BoolArray

    @classmethod
    def of(cls, histories: Sequence[History]) -> "Chains":
        depths, authors, keeps_new, last_steps = [], [], [], []
        steps, voters, for_new = [], [], []
        for history in histories:
            depths.append(0)
            authors.append(history.draft.author)
            keeps_new.append(True)
            for depth, played in enumerate(history.changes, 1):
                for vote in played.ballot.votes:
                    steps.append(len(depths))
                    voters.append(vote.worker)
                    for_new.append(vote.label == NEW)
                depths.append(depth)
                authors.append(played.new.author)
                keeps_new.append(played.kept != OLD)
            last_steps.append(len(depths) - 1)
        return cls(
            np.array(depths, np.int64),
            authors,
            np.array(keeps_new, bool),
            np.array(last_steps, np.int64),
            np.array(steps, np.int64),
            voters,
            np.array(for_new, bool),
        )

    def vote_chances(self, errors: FloatArray) -> FloatArray:
        """By vote and gain, given each vote's error."""
        chances = chance_of_new(errors[:, None], GAIN_VALUES)
        return np.where(self.for_new[:, None], chances, 1 - chances)


class Beliefs:
    def __init__(self, chains: Chains, model: Model) -> None:
        self.chains = chains
        self.vandals = np.array([model.vandals.get(it, model.vandal) for it in chains.authors])
        errors = np.array([model.errors.get(it, model.error) for it in chains.voters])
        self.vote_chances = chains.vote_chances(errors)
        self._by_gain = np.ones((len(chains.depths), len(GAIN_VALUES)))
        np.multiply.at(self._by_gain, chains.steps, self.vote_chances)
        self._layers = [
            np.flatnonzero(chains.depths == it) for it in range(chains.depths.max(initial=-1) + 1)
        ]
        self.filter(model)

    def filter(self, model: Model) -> float:
        """Set `pairs` to each step's belief when its ballot ended. Return the log likelihood."""
        by_step = model.moves()[np.minimum(self.chains.depths, 1)]
        self.moves = with_wrecks(by_step, self.vandals[:, None, None])
        self.pairs = self.moves * self._by_gain[:, GAIN_AT]
        total = 0.0
        for depth, steps in enumerate(self._layers):
            pairs = self.pairs[steps]
            pairs *= self.kept(steps - 1)[:, :, None] if depth else 1 / _SIZE
            masses = pairs.sum((1, 2), keepdims=True)
            self.pairs[steps] = pairs / masses
            total += float(np.log(masses).sum())
        return total

    def kept(self, steps: IntArray) -> FloatArray:
        """The belief about the text that went on from each."""
        pairs = self.pairs[steps]
        keeps_new = self.chains.keeps_new[steps, None]
        return np.asarray(np.where(keeps_new, pairs.sum(1), pairs.sum(2)))

    def in_hindsight(self) -> FloatArray:
        """Each step's belief, given later ballots too."""
        pairs = self.pairs.copy()
        for later in reversed(self._layers[1:]):
            steps = later - 1
            news = pairs[later].sum(2) / self.kept(steps)
            keeps_new = self.chains.keeps_new[steps, None, None]
            pairs[steps] *= np.where(keeps_new, news[:, None, :], news[:, :, None])
        return pairs
