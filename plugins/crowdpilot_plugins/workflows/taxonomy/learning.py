"""Learning Deluge's model by EM, and keeping it between ticks."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel
from scipy.special import softmax

from crowdpilot.sdk import FloatArray
from crowdpilot_plugins.workflows.taxonomy.model import Model, Posterior, Votes, sum_by

FIRST_RATES = (0.2, 0.8)
FIRST_DIFFICULTIES = (0.7, 0.2, 0.1)
#: The values that the table's entries are averaged over, and how common each is at first.
#: In a taxonomy nearly all are "never" or "always", and once that is seen, few votes settle one.
GRID = np.array([0.002, 0.02, 0.06, 0.13, 0.24, 0.37, 0.5, 0.65, 0.82, 0.99])
FIRST_WEIGHTS = (0.3, 0.16, 0.14, 0.11, 0.07, 0.05, 0.04, 0.03, 0.02, 0.08)
#: The chance that an item has its lead label.
SURE = 0.999

#: How many imagined votes, entries or items stand behind each first guess.
_CROWD_VOTES, _WORKER_VOTES, _ENTRIES, _ITEMS = 10, 12, 10, 10
#: All entries move at once, each as if the rest stood still, so full steps would swing.
_STEP = 0.5
_ITERATIONS = 8


class Fit(BaseModel):
    """A model as JSON, by the names of its labels and workers."""

    labels: list[str] = []
    leads: list[float] = []
    table: list[list[float]] = []
    weights: Sequence[float] = FIRST_WEIGHTS
    rates: dict[str, list[float]] = {}
    usual_rates: Sequence[float] = FIRST_RATES
    difficulties: Sequence[float] = FIRST_DIFFICULTIES
    #: How many it was learned from.
    votes: int = 0

    def model(self, labels: Sequence[str], workers: Sequence[str], *, has_leads: bool) -> Model:
        """Labels and workers that it has not seen start from the usual."""
        rows = 1 + len(labels) * has_leads
        table = np.full((rows, len(labels)), max(GRID @ self.weights, GRID @ FIRST_WEIGHTS))
        leads = np.full(rows, 1 / rows)
        places = {label: at for at, label in enumerate(self.labels)}
        new = np.array([at for at, it in enumerate(labels) if it in places], np.int64)
        if len(new) and has_leads == (len(self.leads) > 1):
            old = np.array([places[labels[at]] for at in new])
            new_rows, old_rows = (np.append(0, it + 1)[:rows] for it in (new, old))
            table[np.ix_(new_rows, new)] = np.array(self.table)[np.ix_(old_rows, old)]
            leads[new_rows] = np.array(self.leads)[old_rows]
        np.fill_diagonal(table[1:], SURE)
        rates = np.array([self.rates.get(it, self.usual_rates) for it in workers]).reshape(-1, 2)
        usual, difficulties = np.array(self.usual_rates), np.array(self.difficulties)
        return Model(leads / leads.sum(), table, rates, usual, difficulties)

    def refitted(
        self, votes: Votes, labels: Sequence[str], workers: Sequence[str], *, has_leads: bool
    ) -> Self:
        model, weights = self.model(labels, workers, has_leads=has_leads), np.array(self.weights)
        for _ in range(_ITERATIONS):
            model, weights = _improved(model, weights, votes)
        return type(self)(
            labels=list(labels),
            leads=model.leads.tolist(),
            table=model.table.round(4).tolist(),
            weights=weights.tolist(),
            rates=dict(zip(workers, model.rates.round(3).tolist(), strict=True)),
            usual_rates=model.usual_rates.tolist(),
            difficulties=model.difficulties.tolist(),
            votes=len(votes.rows),
        )


def _improved(model: Model, weights: FloatArray, votes: Votes) -> tuple[Model, FloatArray]:
    parts = (_expected(Posterior(model, it)) for it in votes.blocks(len(model.leads)))
    totals = next(parts)
    for part in parts:
        totals = [total + more for total, more in zip(totals, part, strict=True)]
    states, support, yes, cast = totals

    chances = softmax(support + np.log(weights), axis=-1)
    table = model.table + _STEP * (chances @ GRID - model.table)
    np.fill_diagonal(table[1:], SURE)
    is_free = np.eye(len(table), len(table.T), -1) == 0
    weights = _shares(chances[is_free].sum(0) + _ENTRIES * np.array(FIRST_WEIGHTS))

    usual = (yes.sum(0) + _CROWD_VOTES * np.array(FIRST_RATES)) / (cast.sum(0) + _CROWD_VOTES)
    # Were a yes to count against a label, EM could settle on the mirror image of the truth.
    usual = usual.clip([0.005, 0.5], [0.4, 0.995])
    rates = ((yes + _WORKER_VOTES * usual) / (cast + _WORKER_VOTES)).clip(0.005, 0.995)
    rates[:, 1] = rates.max(1)
    difficulties = _shares(states.sum(1) + _ITEMS * np.array(FIRST_DIFFICULTIES))
    return Model(_shares(states.sum(0) + 1), table, rates, usual, difficulties), weights


def _expected(it: Posterior) -> list[FloatArray]:
    """Counts of states; log-likelihoods of `GRID` for each entry; earnest yeses and votes."""
    votes, table = it.votes, it.model.table
    # An item's likelihood is linear in any one entry, so each value can be tried exactly.
    # Plain EM would crawl, as most pairs have no vote.
    slopes = np.einsum("pdc,pd->pc", it.shares, it.ratios - 1)
    support = [
        sum_by(
            it.labels, np.log1p((slopes * (value - it.priors[:, 0])).clip(-0.999999)), len(table.T)
        )
        for value in GRID
    ]
    applies = it.applies[it.pair_of]
    truths = np.array([it.states.sum(2)[votes.rows] - applies, applies])
    earnest = (truths * it.earnest / it.likelihoods).sum(2).T
    workers = len(it.model.rates)
    return [
        it.states[np.unique(votes.rows)].sum(0),
        np.transpose(support),
        sum_by(votes.workers, earnest * votes.is_yes[:, None], workers),
        sum_by(votes.workers, earnest, workers),
    ]


def _shares(counts: FloatArray) -> FloatArray:
    shares: FloatArray = counts / counts.sum()
    return shares
