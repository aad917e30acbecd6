import numpy as np

from crowdpilot.sdk import Evidence, Model, Parameters
from crowdpilot_plugins.aggregators.voting import CoinModel, VotingAggregator, crowd_accuracy


class Majority(VotingAggregator):
    """Every vote weighs the same. Confidence comes from how often the crowd agrees with itself."""

    def fit(
        self, evidence: Evidence, last: Parameters | None, rng: np.random.Generator
    ) -> Parameters:
        accuracy = np.array([crowd_accuracy(evidence)])
        return {"accuracy": accuracy, "classes": np.array(len(evidence.classes))}

    def model(self, parameters: Parameters) -> Model:
        return CoinModel(self, parameters)
