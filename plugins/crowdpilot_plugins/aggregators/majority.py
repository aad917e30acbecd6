import numpy as np
from pydantic import Field

from crowdpilot.sdk import Evidence, Model, Parameters
from crowdpilot_plugins.aggregators.voting import CoinModel, VotingAggregator, crowd_accuracy


class Majority(VotingAggregator):
    """Every vote weighs the same. Confidence comes from how often the crowd agrees with itself."""

    # Lower than the others': it learns little, so it has little overconfidence to undo.
    correlation: float = Field(default=0.1, ge=0, le=1)

    def fit(
        self, evidence: Evidence, last: Parameters | None, rng: np.random.Generator
    ) -> Parameters:
        accuracy = np.array([crowd_accuracy(evidence)])
        return {"accuracy": accuracy, "classes": np.array(len(evidence.classes))}

    def model(self, parameters: Parameters) -> Model:
        return CoinModel(self, parameters)
