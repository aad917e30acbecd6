"""The default for choices: a blend of models, since no one model wins on every crowd.

One is simple enough for a vote or two an item (`knowing`). The others are free to differ from it
where the responses allow (`subtypes`). Where they disagree, the blend is unsure, as it should be.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field

from crowdpilot.sdk import Evidence, Model, Parameters
from crowdpilot_plugins.aggregators.auto import calibration, predictions, subtypes
from crowdpilot_plugins.aggregators.auto.blend import Blend
from crowdpilot_plugins.aggregators.auto.knowing import fit_knowing
from crowdpilot_plugins.aggregators.auto.predictions import Machine
from crowdpilot_plugins.aggregators.auto.tastes import Tastes
from crowdpilot_plugins.aggregators.votes import Votes
from crowdpilot_plugins.aggregators.voting import (
    CategoricalAggregator,
    cross_checked,
    with_gold,
)
from crowdpilot_plugins.aggregators.weighted_vote import WeightedVote

#: Passes over the responses for each model. A large set, whose every pass teaches more, gets fewer.
_PASSES, _LEAST_PASSES = np.array([60, 40, 30]), np.array([12, 5, 5])
_FULL_EFFORT_UP_TO = 130_000
#: Free tables are kept only while workers × classes² is under this.
_MOST_TABLE_CELLS, _MOST_TABLE_CLASSES = 1_500_000, 12
_LEAST_FOR_TABLES = 50


class Auto(CategoricalAggregator):
    predictions: Annotated[
        tuple[Machine, ...],
        BeforeValidator(lambda it: it if isinstance(it, list | tuple) else [it]),
    ] = ()
    #: Scales how many responses it takes to tell a worker from the crowd.
    smoothing: float = Field(default=1, gt=0, le=1000)
    #: Where items differ in ease, n votes count for n / (1 + correlation × (n - 1)).
    correlation: float = Field(default=0.1, ge=0, le=1)
    #: The share of questions on which a crowd that never agreed would share a mistake.
    doubt: float = Field(default=0.05, ge=0, lt=1)

    @property
    def columns(self) -> Sequence[str]:
        return [
            it
            for each in self.predictions
            for it in ([each] if isinstance(each, str) else each.values())
        ]

    def fit(
        self, evidence: Evidence, last: Parameters | None, rng: np.random.Generator
    ) -> Parameters:
        if len(evidence.classes) < 2:
            return WeightedVote().fit(evidence, last, rng)
        parameters = self._fit_crowd(evidence, evidence)
        if self.predictions:
            machines = self._weigh_machines(parameters, evidence)
            if machines["machine_is_proven"]:
                parameters = self._fit_crowd(evidence, self._with_machines(evidence))
                machines = self._weigh_machines(parameters, evidence)
            parameters |= machines
        if evidence.gold is not None:
            trials, truth, weights = calibration.gold_trials(evidence)
            chances = self._blend(parameters).chances(trials)[0]
            heat, doubt = calibration.fit_to_gold(
                chances, truth, weights, float(parameters["doubt"])
            )
            parameters |= {"gold_heat": np.array(heat), "doubt": np.array(doubt)}
        return parameters

    def model(self, parameters: Parameters) -> Model:
        return (
            self._blend(parameters) if "ability" in parameters else WeightedVote().model(parameters)
        )

    def _blend(self, parameters: Parameters) -> Blend:
        return Blend(parameters, self.predictions)

    def _fit_crowd(self, evidence: Evidence, with_machines: Evidence) -> dict[str, NDArray[Any]]:
        parameters = self._fit_workers(with_machines)
        disagreement = calibration.disagreement(evidence)
        unevenness = calibration.unevenness(parameters["prior"])
        return parameters | {
            "correlation": np.array(self.correlation * unevenness),
            "workers": np.array(evidence.worker_count),
            # Workers who are barely known are fitted to the very votes that they are judged on.
            "heat": np.array(1 + 0.75 * disagreement * calibration.strangeness(evidence)),
            "doubt": np.array(self.doubt * unevenness * (disagreement + 0.1) / 1.1),
        }

    def _fit_workers(self, crowd: Evidence) -> dict[str, NDArray[Any]]:
        classes = len(crowd.classes)
        voted = crowd.select(crowd.response_counts > 0)
        votes = Votes(voted, newcomer=crowd.worker_count)
        effort = _FULL_EFFORT_UP_TO / max(votes.size + classes * len(voted.questions), 1)
        passes = np.clip(_PASSES * effort, _LEAST_PASSES, _PASSES).astype(int).tolist()
        tastes = Tastes(votes)
        knowing = fit_knowing(votes, tastes, crowd.track_record, self.smoothing, passes[0])
        parameters = dict(vars(knowing))
        is_small = (
            classes <= _MOST_TABLE_CLASSES and votes.worker_rows * classes**2 <= _MOST_TABLE_CELLS
        )
        if is_small and voted.response_counts[cross_checked(voted)].sum() >= _LEAST_FOR_TABLES:
            free = {
                "refined": subtypes.refine(knowing, votes, self.smoothing, passes[1]),
                # Starting from nothing takes more responses per cell than several classes leave.
                "other": subtypes.fit_afresh(votes, tastes.say, self.smoothing, passes[2])
                if classes == 2
                else subtypes.confuse(knowing, votes, self.smoothing, passes[2]),
            }
            for name, each in free.items():
                parameters |= {f"{name}_table": each.table, f"{name}_table_prior": each.prior}
        return parameters

    def _with_machines(self, evidence: Evidence) -> Evidence:
        """Each as one more worker, against whom even a lone vote can be checked."""
        scores = predictions.read_scores(self.predictions, evidence)
        machines, rows = np.nonzero((scores.max(axis=2) > 1e-9) & (evidence.response_counts > 0))
        return replace(
            evidence,
            rows=np.concatenate([evidence.rows, rows]),
            workers=np.concatenate([evidence.workers, evidence.worker_count + machines]),
            labels=np.concatenate([evidence.labels, scores[machines, rows].argmax(axis=1)]),
            worker_count=evidence.worker_count + len(scores),
        )

    def _weigh_machines(self, fit: Parameters, evidence: Evidence) -> dict[str, NDArray[Any]]:
        # Against a tempered crowd, a machine would get the credit for what tempering hides.
        crowd = self._blend({**fit, "heat": np.array(1.0), "correlation": np.array(0.0)})
        tested = evidence.select(cross_checked(evidence) | (evidence.response_counts > 0))
        scores, shares = predictions.read_scores(self.predictions, tested), crowd.shares
        likelihood = (with_gold(crowd.chances(tested)[0], tested) + 1e-6) / shares
        weights, offsets, is_proven = predictions.fit_weights(scores, likelihood, shares)
        return {
            "machine_weights": weights,
            "machine_offsets": offsets,
            "machine_is_proven": np.array(is_proven),
        }
