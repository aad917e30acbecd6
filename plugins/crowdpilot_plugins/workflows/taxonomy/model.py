"""Deluge's model: from yes and no votes to the chance of each label, and of the whole set.

An item has one hidden lead label, or none, and given that, its labels are independent. Without
leads that is the independent model. A worker has a sensitivity and a specificity, but tosses a
coin as often as the item is hard. Inference is exact.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import entr, logsumexp

from crowdpilot.sdk import BoolArray, FloatArray, IntArray

#: The chances that an item reduces a worker to guessing.
DIFFICULTIES = np.array([0.0, 0.4, 0.9])
#: Bounds the memory of a block of items, in leads times votes.
_BLOCK = 500_000


@dataclass(frozen=True)
class Votes:
    """One entry for each vote, by rising row."""

    rows: IntArray
    labels: IntArray
    workers: IntArray
    is_yes: BoolArray
    items: int

    def blocks(self, leads: int) -> Iterator["Votes"]:
        cuts = sorted({0, self.items, *self.rows[:: max(_BLOCK // leads, 1)][1:].tolist()})
        for first, end in zip(cuts, cuts[1:] or cuts, strict=False):
            own = slice(*np.searchsorted(self.rows, [first, end]))
            rows = self.rows[own] - first
            yield Votes(rows, self.labels[own], self.workers[own], self.is_yes[own], end - first)


@dataclass(frozen=True)
class Model:
    #: The chance of each lead, and by lead, of each label. The first row is for no lead.
    leads: FloatArray
    table: FloatArray
    #: The chance of a yes, if the label does not apply and if it does: by worker, and usually.
    rates: FloatArray
    usual_rates: FloatArray
    #: The share of items at each of `DIFFICULTIES`.
    difficulties: FloatArray


@dataclass(frozen=True)
class Beliefs:
    """By item, and then by label."""

    chances: FloatArray
    #: H(vote) - H(vote | label) in bits, for one more vote from a usual worker.
    gains: FloatArray
    #: The chance that the item has exactly the labels that are likelier than not.
    confidence: FloatArray

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(it, f.name) for it in parts]) for f in fields(cls)))


def believe(model: Model, votes: Votes) -> Beliefs:
    return Beliefs.joined([Posterior(model, it).beliefs() for it in votes.blocks(len(model.leads))])


class Posterior:
    """Only the pairs of item and label that have votes are worked on.

    Axes are in the order: whether the label applies; item, pair or vote; difficulty; lead.
    """

    def __init__(self, model: Model, votes: Votes) -> None:
        self.model, self.votes = model, votes
        width = model.table.shape[1]
        pairs, self.pair_of = np.unique(votes.rows * width + votes.labels, return_inverse=True)
        self.rows, self.labels = np.divmod(pairs, width)

        rates = model.rates[votes.workers].T
        #: The chance that each vote is cast as it was, and in earnest.
        self.earnest = np.where(votes.is_yes, rates, 1 - rates)[..., None] * (1 - DIFFICULTIES)
        self.likelihoods = self.earnest + DIFFICULTIES / 2
        if_not, if_so = (sum_by(self.pair_of, np.log(it), len(pairs)) for it in self.likelihoods)
        #: The likelihood of a pair's votes if the label applies, over that if it does not.
        self.ratios = np.exp(np.clip(if_so - if_not, -25, 25))
        self.priors = model.table.T[self.labels, None]
        self.factors = 1 + self.priors * (self.ratios[..., None] - 1)

        self._base = sum_by(self.rows, if_not, votes.items) + np.log(model.difficulties)
        joint = sum_by(self.rows, np.log(self.factors), votes.items)
        joint += self._base[..., None] + np.log(model.leads)
        self._evidence = logsumexp(joint, axis=(1, 2)) if votes.items else np.zeros(0)
        #: The chance of each difficulty and lead.
        self.states: FloatArray = np.exp(joint - self._evidence[:, None, None])

    @cached_property
    def shares(self) -> FloatArray:
        shares: FloatArray = self.states[self.rows] / self.factors
        return shares

    @cached_property
    def applies(self) -> FloatArray:
        """By pair and difficulty, the chance that it is that hard and the label applies."""
        applies: FloatArray = np.einsum("pdc,pc->pd", self.shares, self.priors[:, 0]) * self.ratios
        return applies

    def beliefs(self) -> Beliefs:
        model = self.model
        chances = self.states.sum(1) @ model.table
        chances[self.rows, self.labels] = self.applies.sum(1)
        chances = chances.clip(0, 1)

        guessing = (self.states.sum(2) @ DIFFICULTIES)[:, None]
        slip, hit = ((1 - guessing) * it + guessing / 2 for it in model.usual_rates)
        gains = _bits(slip + chances * (hit - slip)) - _bits(slip)
        gains -= chances * (_bits(hit) - _bits(slip))
        return Beliefs(chances, gains, self.chance_of(chances > 0.5))

    def chance_of(self, sets: BoolArray) -> FloatArray:
        table = self.model.table
        prior = np.exp(sets @ np.log(table).T + ~sets @ np.log1p(-table).T) @ self.model.leads
        own = np.log(self.ratios) * sets[self.rows, self.labels, None]
        votes = self._base + sum_by(self.rows, own, self.votes.items) - self._evidence[:, None]
        chance: FloatArray = np.exp(np.logaddexp.reduce(votes, 1) + np.log(prior.clip(1e-300)))
        return chance.clip(max=1)


def sum_by(groups: IntArray, values: FloatArray, size: int) -> FloatArray:
    """Sums along the first axis."""
    count, shape = len(groups), values.shape[1:]
    members = csr_array((np.ones(count), groups, np.arange(count + 1)), shape=(count, size))
    return np.asarray(members.T @ values.reshape(count, int(np.prod(shape)))).reshape(size, *shape)


def _bits(chance: FloatArray) -> FloatArray:
    bits: FloatArray = (entr(chance) + entr(1 - chance)) / np.log(2)
    return bits
