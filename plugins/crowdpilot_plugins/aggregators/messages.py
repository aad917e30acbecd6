"""What the message-passing models share: a vote's weight leaves out its own question.

A worker's message to a question comes from their other questions only, so a vote cannot vouch
for itself. Those messages are stored; a vote newer than the fit gets its worker's overall weight.
"""

import numpy as np

from crowdpilot.sdk import Evidence, FloatArray, IntArray, Parameters
from crowdpilot_plugins.aggregators.voting import CoinModel, weighted_votes


class MessageModel(CoinModel):
    def log_likelihood(self, evidence: Evidence) -> FloatArray:
        weights = self.parameters["weights"][self.rows_of(evidence.workers)]
        if len(stored := self.parameters.get("edges", np.empty(0))):
            edges = _edges(evidence)
            at = np.minimum(np.searchsorted(stored, edges), len(stored) - 1)
            weights = np.where(stored[at] == edges, self.parameters["messages"][at], weights)
        return weighted_votes(evidence, weights)


def stored_messages(evidence: Evidence, messages: FloatArray) -> Parameters:
    edges, first = np.unique(_edges(evidence), return_index=True)
    return {"edges": edges, "messages": messages[first]}


def _edges(evidence: Evidence) -> IntArray:
    return evidence.questions[evidence.rows] << 32 | evidence.workers
