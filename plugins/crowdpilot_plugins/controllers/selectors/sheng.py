"""Selective repeated labelling (Sheng, Provost and Ipeirotis, 2008).

An item is relabelled for the uncertainty of its votes (LU), for that of a classifier trained on
all the items' majorities (MU), or for the geometric mean of the two (LMU). The classifier has seen
the item's own label, on purpose: a label at odds with its neighbours then shows as doubt.
"""

from collections import defaultdict
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from scipy.special import betainc

from crowdpilot.sdk import FloatArray, IntArray, Review, Ruling, Setting, Sheet
from crowdpilot_plugins.controllers.appraised import AppraisingController
from crowdpilot_plugins.controllers.selecting import lacks_options, top_two
from crowdpilot_plugins.controllers.selectors.learner import (
    LEAST_LESSONS,
    Family,
    Learner,
    vote_labels,
)
from crowdpilot_plugins.routers.memos import as_table

#: The uncertainty of a classifier that has not been trained, or has not met the item.
_UNKNOWN = 0.5
#: A few trees can all agree and be wrong, which must not end an item's chance of a second look.
_LEAST_UNCERTAINTY = 0.01


def label_uncertainty(counts: IntArray) -> FloatArray:
    """The smaller tail of the Beta posterior over the leader's share against the runner-up."""
    leader, runner_up = top_two(counts)
    return np.asarray(betainc(leader + 1, runner_up + 1, 0.5))


class Sheng(Learner, AppraisingController):
    #: By default LMU if there are columns to learn from, and LU if not.
    rule: Literal["LU", "MU", "LMU"] | None = None
    classifier: Family = "forest"

    @property
    def trains(self) -> bool:
        return self.rule != "LU" if self.rule else bool(self.columns)

    def objection(self, setting: Setting) -> str | None:
        return lacks_options(setting) or super().objection(setting)

    def decide(self, review: Review) -> Ruling:
        values = [label_uncertainty(sheet.evidence.vote_counts) for sheet in review.sheets]
        if not self.trains:
            return self.weigh(review, values, {})
        doubts, item_states = self._model_uncertainty(review)
        if self.rule != "MU":
            doubts = [np.sqrt(votes * model) for votes, model in zip(values, doubts, strict=True)]
        return replace(self.weigh(review, doubts, {}), item_states=item_states)

    def _model_uncertainty(self, review: Review) -> tuple[list[FloatArray], dict[int, Any]]:
        """For each sheet, and as the items' new states, where they keep it between refits."""
        progress = review.progress
        # First votes come first, so there will be another refit before any of this is needed.
        if progress.unanswered > progress.responses:
            return [np.full(len(sheet.items), _UNKNOWN) for sheet in review.sheets], {}
        if not review.is_whole:
            return [_recall(sheet, review) for sheet in review.sheets], {}
        doubts = [self._train(sheet, review.rng) for sheet in review.sheets]
        states: defaultdict[int, dict[str, float]] = defaultdict(dict)
        for sheet, own in zip(review.sheets, doubts, strict=True):
            for item, doubt in zip(sheet.items.tolist(), own.tolist(), strict=True):
                states[item][sheet.template] = doubt
        return doubts, states

    def _train(self, sheet: Sheet, rng: np.random.Generator) -> FloatArray:
        labels = vote_labels(sheet.evidence)
        # A classifier that has met one class is sure of everything, and knows nothing.
        if np.count_nonzero(labels >= 0) < LEAST_LESSONS or np.ptp(labels[labels >= 0]) == 0:
            return np.full(len(labels), _UNKNOWN)
        _, scores = self.predict(self.design(sheet.evidence), labels, np.arange(len(labels)), rng)
        return np.maximum(1 - scores, _LEAST_UNCERTAINTY).round(3)


def _recall(sheet: Sheet, review: Review) -> FloatArray:
    items = review.read_items(sheet.items.tolist())
    return np.array([as_table(item.state).get(sheet.template, _UNKNOWN) for item in items])
