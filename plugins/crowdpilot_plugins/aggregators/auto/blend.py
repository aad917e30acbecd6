"""Beliefs from the fitted models, averaged and tempered."""

from collections.abc import Sequence
from dataclasses import fields, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from crowdpilot.sdk import Beliefs, Evidence, FloatArray, IntArray, Model, Parameters
from crowdpilot_plugins.aggregators.auto import calibration, predictions, subtypes
from crowdpilot_plugins.aggregators.auto.knowing import Knowing
from crowdpilot_plugins.aggregators.votes import Votes
from crowdpilot_plugins.aggregators.voting import (
    softmax,
)
from crowdpilot_plugins.aggregators.weighted_vote import WeightedVote


class Blend(Model):
    def __init__(self, parameters: Parameters, machines: Sequence[predictions.Machine]) -> None:
        self._parameters, self._machines = parameters, machines
        self._knowing = Knowing(**{each.name: parameters[each.name] for each in fields(Knowing)})
        self._free = [
            subtypes.Subtypes(parameters[name], parameters[f"{name}_prior"])
            for name in parameters
            if name.endswith("_table")
        ]
        self._newcomer = len(self._knowing.ability) - 1
        self.shares: FloatArray = self._knowing.prior.sum(axis=0)

    def infer(self, evidence: Evidence) -> Beliefs:
        if len(evidence.classes) != len(self.shares):
            # A class has come since the fit, and only workers' accuracies still apply.
            coins = {
                "accuracy": self.skill(np.arange(evidence.worker_count + 1)),
                "classes": np.array(len(evidence.classes)),
            }
            return WeightedVote().model(coins).infer(evidence)
        chances, informed = self.chances(evidence)
        heat, doubt = self._parameters.get("gold_heat", 1), self._parameters["doubt"]
        chances = calibration.temper(chances, float(heat), float(doubt))
        beliefs = Beliefs.from_probabilities(chances, evidence)
        return replace(beliefs, informed=informed).with_gold(evidence)

    def chances(self, evidence: Evidence) -> tuple[FloatArray, NDArray[np.bool_] | None]:
        """Before any doubt, and which questions a machine has a proven view of."""
        chances = self._from_votes(
            replace(evidence, workers=self._rows_of(evidence.workers), gold=None)
        )
        if "machine_weights" not in self._parameters:
            return chances, None
        scores = predictions.read_scores(self._machines, evidence)
        has_one = scores.any(axis=(0, 2))
        shift = np.tensordot(self._parameters["machine_weights"], scores, 1)
        shift[has_one] += self._parameters["machine_offsets"]
        return softmax(np.log(chances + 1e-300) + shift), has_one & self._parameters[
            "machine_is_proven"
        ]

    def skill(self, workers: IntArray) -> FloatArray:
        return self._skills[self._rows_of(workers)]

    def confusion(self, worker: int | None = None) -> FloatArray:
        rows = self._rows_of(np.array([self._newcomer if worker is None else worker]))
        return self._knowing.confusion(rows)[:, 0]

    def _from_votes(self, evidence: Evidence) -> FloatArray:
        votes, start = Votes(evidence, self._newcomer), 0
        chances = np.zeros((len(evidence.questions), votes.classes))
        members = [self._knowing.beliefs(votes), *(each.beliefs(votes) for each in self._free)]
        for block, *beliefs in zip(votes.blocks, *members, strict=True):
            counts = block.response_counts
            heat = np.where(counts > 0, self._parameters["heat"], 1)
            correlated = heat * (1 + self._parameters["correlation"] * np.maximum(counts - 1, 0))
            own = chances[start : (start := start + len(counts))].T
            for position, each in enumerate(beliefs):
                tempered = each.sum(axis=0) ** (1 / (correlated if position else heat))
                own += tempered / (tempered.sum(axis=0) * len(beliefs))
        return chances

    def _rows_of(self, workers: IntArray) -> IntArray:
        return np.where(workers < self._parameters["workers"], workers, self._newcomer)

    @cached_property
    def _skills(self) -> FloatArray:
        return self._knowing.skill().clip(0.001, 0.999)
