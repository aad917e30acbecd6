"""The default for sets of options: `auto` on each option, as a question of yes or no."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import numpy as np
from scipy.special import logit

from crowdpilot.sdk import Beliefs, Evidence, FloatArray, IntArray, Model, Parameters
from crowdpilot_plugins.aggregators.auto.aggregator import Auto
from crowdpilot_plugins.aggregators.labels import LabelModel, conclude, ticks
from crowdpilot_plugins.aggregators.one_kind import known_answers
from crowdpilot_plugins.questions.multi_label import MultiLabel

#: Beyond this, most options are too rare to be learned one by one, and `label-model` takes over.
_MOST_OPTIONS = 30


class LabelAuto(LabelModel):
    def fit(
        self, evidence: Evidence, last: Parameters | None, rng: np.random.Generator
    ) -> Parameters:
        options = list(cast(MultiLabel, evidence.kind).options)
        if len(options) > _MOST_OPTIONS:
            return super().fit(evidence, last, rng)
        # The doubt is about a whole question, so its options share it.
        auto = Auto(correlation=self.correlation / 2, doubt=self.doubt / len(options))
        fits = [auto.fit(each, None, rng) for each in _by_option(evidence, options)]
        named = {f"{at} {name}": it for at, fit in enumerate(fits) for name, it in fit.items()}
        return {"count": np.array(len(fits)), **named}

    def model(self, parameters: Parameters) -> Model:
        return _EachOption(parameters) if "count" in parameters else super().model(parameters)


class _EachOption(Model):
    def __init__(self, parameters: Parameters) -> None:
        self._models = [
            Auto().model(
                {
                    name.removeprefix(prefix): it
                    for name, it in parameters.items()
                    if name.startswith(prefix)
                }
            )
            for prefix in map("{} ".format, range(int(parameters["count"])))
        ]

    def infer(self, evidence: Evidence) -> Beliefs:
        options = list(cast(MultiLabel, evidence.kind).options)
        applies = [
            np.asarray(model.infer(replace(each, gold=None)).probabilities)[:, 1]
            for model, each in zip(self._models, _by_option(evidence, options), strict=True)
        ]
        log_odds = logit(np.transpose(applies))
        return conclude(evidence, options, log_odds, lead=log_odds, doubt=0)

    def skill(self, workers: IntArray) -> FloatArray:
        """The chance of getting every box right."""
        chances: FloatArray = np.prod([each.skill(workers) for each in self._models], axis=0)
        return chances


def _by_option(evidence: Evidence, options: list[str]) -> Iterator[Evidence]:
    given = ticks(evidence, evidence.labels, options).tocsc()
    gold_rows, gold_labels = known_answers(evidence)
    known = ticks(evidence, gold_labels, options).toarray()
    for at in range(len(options)):
        gold = np.full(len(evidence.questions), -1)
        gold[gold_rows] = known[:, at]
        yield replace(
            evidence,
            labels=given[:, [at]].toarray().ravel().astype(np.int64),
            classes=(False, True),
            gold=gold if len(gold_rows) else None,
            kind=None,
            track_record=None,
        )
