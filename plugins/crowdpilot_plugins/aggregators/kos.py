"""Karger, Oh and Shah (2011), "Iterative learning for reliable crowdsourcing systems"."""

import numpy as np
from pydantic import Field

from crowdpilot.sdk import Evidence, FloatArray, Model, Parameters, QuestionKind
from crowdpilot_plugins.aggregators.messages import MessageModel, stored_messages
from crowdpilot_plugins.aggregators.one_kind import sums
from crowdpilot_plugins.aggregators.voting import VotingAggregator, cross_checked, vote_weight

#: Before any evidence, 2p - 1 for a typical worker, and how many pairs of votes that is worth.
_PRIOR_RELIABILITY = 0.5
_PRIOR_PAIRS = 8
#: However little a crowd agrees, it is taken to be better than chance.
_LEAST_AGREEMENT = 0.05
_MOST_ACCURACY = 0.98


class BinaryAggregator(VotingAggregator):
    def objection(self, kind: QuestionKind) -> str | None:
        is_binary = len(kind.classes) == 2
        return super().objection(kind) or (None if is_binary else "it needs exactly two options")


class Kos(BinaryAggregator):
    """Linear messages between questions and workers, scaled afterwards into log odds.

    A worker's message is a mean where the paper has a sum. That is the same on the paper's
    regular graphs, and elsewhere keeps the busiest workers from deciding everything.
    """

    #: A worker starts with this many responses at the crowd's agreement. Zero is the paper.
    smoothing: float = Field(default=5, ge=0)
    iterations: int = Field(default=20, ge=1)

    def fit(
        self, evidence: Evidence, last: Parameters | None, rng: np.random.Generator
    ) -> Parameters:
        messages, overall = self._pass_messages(evidence)
        reliability = _reliability(evidence, messages)
        accuracy = np.clip((1 + reliability * overall) / 2, 1 - _MOST_ACCURACY, _MOST_ACCURACY)
        # One factor for all, so that the answer remains the sign of the paper's sum.
        counts = np.bincount(evidence.workers, minlength=len(overall)) + 1
        scale = (counts * overall) @ vote_weight(accuracy, 2) / (counts @ overall**2)
        return {
            "accuracy": accuracy,
            "classes": np.array(2),
            "weights": scale * overall,
            **stored_messages(evidence, scale * messages),
        }

    def model(self, parameters: Parameters) -> Model:
        return MessageModel(self, parameters)

    def _pass_messages(self, evidence: Evidence) -> tuple[FloatArray, FloatArray]:
        """Workers' messages by response, and by worker with no question left out."""
        rows, workers, size = evidence.rows, evidence.workers, evidence.worker_count + 1
        signs, checked = 2.0 * evidence.labels - 1, cross_checked(evidence)[rows]
        gold = np.full(len(rows), -1) if evidence.gold is None else evidence.gold[rows]
        counts = sums(workers, checked, size)
        messages, overall = np.ones(len(rows)), np.ones(size)
        for _ in range(self.iterations if checked.any() else 0):
            support = signs * sums(rows, signs * messages, len(evidence.questions))[rows] - messages
            support /= _typical(support[checked])
            support = np.where(gold >= 0, signs * (2 * gold - 1), support)
            totals = sums(workers, support, size)
            crowd = max(support[checked].mean(), _LEAST_AGREEMENT)
            overall = self._mean(totals, counts, crowd)
            messages = self._mean(totals[workers] - support, counts[workers] - checked, crowd)
        unit = _typical(messages)
        return messages / unit, overall / unit

    def _mean(self, totals: FloatArray, counts: FloatArray, crowd: float) -> FloatArray:
        weight = counts + self.smoothing
        means = np.full(len(totals), crowd)
        np.divide(totals + self.smoothing * crowd, weight, out=means, where=weight > 0)
        return means


def _typical(values: FloatArray) -> float:
    return float(np.sqrt(values @ values / max(len(values), 1))) or 1.0


def _reliability(evidence: Evidence, messages: FloatArray) -> float:
    """The c for which c × message is 2p - 1, by least squares on how pairs of votes agree."""

    def over_pairs(values: FloatArray) -> float:
        totals = sums(evidence.rows, values, len(evidence.questions))
        return float(totals @ totals - values @ values) / 2

    agreement = over_pairs((2.0 * evidence.labels - 1) * messages)
    square = (agreement + _PRIOR_PAIRS * _PRIOR_RELIABILITY**2) / (
        over_pairs(messages**2) + _PRIOR_PAIRS
    )
    return float(np.sqrt(max(square, _LEAST_AGREEMENT**2)))
