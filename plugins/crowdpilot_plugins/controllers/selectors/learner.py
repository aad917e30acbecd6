"""A scikit-learn classifier on the items' own columns, for the selectors that train one."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from pydantic import model_validator
from scipy.sparse import csr_array
from scipy.special import logit
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from crowdpilot.sdk import Controller, Evidence, FloatArray, IntArray
from crowdpilot_plugins.aggregators.features.design import Items

Family = Literal["logistic", "tree", "forest", "neighbours"]
#: Dense unless there are words.
Design = FloatArray | csr_array

#: With fewer labelled items than this, nothing is learned.
LEAST_LESSONS = 20
#: Beyond this many, a sample trains a forest or a tree, so that a refit stays brief.
_MOST_LESSONS = 5000
_FOLDS = 4
_TREES = 30
_NEIGHBOURS = 5


class Learner(Controller):
    #: The items' columns that hold numbers, and those that hold words.
    features: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    classifier: Family = "logistic"

    @model_validator(mode="after")
    def _can_learn(self) -> Self:
        if self.trains and not self.columns:
            raise ValueError("its classifier needs columns: name them in 'features' or 'text'")
        return self

    @property
    def trains(self) -> bool:
        return True

    @property
    def columns(self) -> Sequence[str]:
        return list(dict.fromkeys(self.features + self.text))

    def design(self, evidence: Evidence) -> Design:
        items = Items(evidence.cells, self.features, self.text)
        design = items.design(items.encoding())
        if not self.text:
            return design.toarray()
        # scikit-learn's trees refuse wider indices.
        narrow = design.indices.astype(np.int32), design.indptr.astype(np.int32)
        return csr_array((design.data, *narrow), shape=design.shape)

    def predict(
        self, design: Design, labels: IntArray, rows: IntArray, rng: np.random.Generator
    ) -> tuple[IntArray, FloatArray]:
        """Train on the labels that are not -1. For `rows`, the likeliest class and its score."""
        taught = np.flatnonzero(labels >= 0)
        if self.classifier != "logistic" and len(taught) > _MOST_LESSONS:
            taught = rng.choice(taught, _MOST_LESSONS, replace=False)
        if np.ptp(labels[taught]) == 0:
            return np.full(len(rows), labels[taught[0]]), np.ones(len(rows))
        fitted = self._untrained(int(rng.integers(2**31))).fit(design[taught], labels[taught])
        chances = fitted.predict_proba(design[rows])
        return fitted.classes_[chances.argmax(axis=1)], chances.max(axis=1)

    def calibrated(
        self, design: Design, labels: IntArray, scores: FloatArray, rng: np.random.Generator
    ) -> FloatArray:
        """How often a prediction with each of these scores matches the label of an unseen item."""
        taught = rng.permutation(np.flatnonzero(labels >= 0))
        hits, seen = [], []
        for fold in np.array_split(taught, _FOLDS):
            others = labels.copy()
            others[fold] = -1
            predicted, score = self.predict(design, others, fold, rng)
            hits.append(predicted == labels[fold])
            seen.append(score)
        # One more hit and one more miss at a usual score keep a lucky run from meaning certainty.
        usual = np.full(2, np.median(np.concatenate(seen)))
        curve = LogisticRegression().fit(
            _log_odds(np.concatenate([*seen, usual])), np.concatenate([*hits, [False, True]])
        )
        return np.asarray(curve.predict_proba(_log_odds(scores))[:, 1])

    def _untrained(self, seed: int) -> Any:
        match self.classifier:
            case "logistic":
                return LogisticRegression(max_iter=500)
            case "tree":
                return DecisionTreeClassifier(random_state=seed)
            case "forest":
                return RandomForestClassifier(_TREES, random_state=seed)
            case "neighbours":
                return KNeighborsClassifier(_NEIGHBOURS)


def vote_labels(evidence: Evidence) -> IntArray:
    """Each question's gold, or else its majority. It is -1 with no vote, and with a tie."""
    counts = evidence.vote_counts
    leaders = counts == counts.max(axis=1, keepdims=True)
    labels = np.where(leaders.sum(axis=1) == 1, counts.argmax(axis=1), -1)
    return labels if evidence.gold is None else np.where(evidence.gold >= 0, evidence.gold, labels)


def _log_odds(scores: FloatArray) -> FloatArray:
    return np.asarray(logit(scores.clip(0.01, 0.99))[:, None])
