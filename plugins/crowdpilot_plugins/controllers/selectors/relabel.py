"""Relabel or label anew (Lin, Mausam and Weld, 2014): buying a classifier's training set.

Items are taken in a random order, and each is finished by the j/k rule before another is begun.
So 1/1 buys the most labels, and 3/5 fewer and cleaner ones. The classifier answers the rest.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import JsonValue

from crowdpilot.sdk import BoolArray, FloatArray, IntArray, Review, Ruling, Setting, Sheet, Verdicts
from crowdpilot_plugins.controllers.goals import target_reached
from crowdpilot_plugins.controllers.j_of_k import JOfK
from crowdpilot_plugins.controllers.selecting import answers_for, lacks_options, too_sure_to_pay_for
from crowdpilot_plugins.controllers.selectors.learner import LEAST_LESSONS, Learner, vote_labels
from crowdpilot_plugins.routers.memos import as_table

#: The classifier may end a campaign only once it has been tested on this many labels.
_LESSONS_TO_TRUST = 100


@dataclass(frozen=True)
class _Guesses:
    """The classifier's answers to the rows of a sheet that have no vote."""

    rows: IntArray
    labels: IntArray
    confidence: FloatArray
    is_trusted: bool = False


_NO_GUESSES = _Guesses(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))


class Relabel(Learner, JOfK):
    def objection(self, setting: Setting) -> str | None:
        return lacks_options(setting)

    def decide(self, review: Review) -> Ruling:
        guesses = [
            self._guess(sheet, review.rng) if review.is_whole else _NO_GUESSES
            for sheet in review.sheets
        ]
        state = _standing(review, guesses) if review.is_whole else as_table(review.state)
        answers: dict[int, JsonValue] = {}
        confidences: dict[int, float] = {}
        verdicts = []
        for sheet, own in zip(review.sheets, guesses, strict=True):
            # A vote or gold takes the place of any earlier guess.
            answers |= dict.fromkeys(sheet.questions[_is_known(sheet)].tolist())
            answers |= answers_for(sheet.evidence, own.rows, own.labels)
            confidences.update(
                zip(sheet.questions[own.rows].tolist(), own.confidence.tolist(), strict=True)
            )
            verdicts.append(self._select(sheet, own, review))
        target = review.goal.accuracy
        return Ruling(
            verdicts=verdicts,
            hold=target_reached(state["accuracy"], target) if state.get("trusted") else None,
            closing_note="Every item has its votes, or the classifier is sure enough of it.",
            answers=answers,
            confidences=confidences,
            expected_accuracy=state.get("accuracy"),
            state=state,
        )

    def _guess(self, sheet: Sheet, rng: np.random.Generator) -> _Guesses:
        labels, rows = vote_labels(sheet.evidence), np.flatnonzero(~_is_known(sheet))
        lessons = int(np.count_nonzero(labels >= 0))
        if lessons < LEAST_LESSONS or not len(rows):
            return _NO_GUESSES
        design = self.design(sheet.evidence)
        guessed, scores = self.predict(design, labels, rows, rng)
        confidence = self.calibrated(design, labels, scores, rng)
        return _Guesses(rows, guessed, confidence, lessons >= _LESSONS_TO_TRUST)

    def _select(self, sheet: Sheet, guesses: _Guesses, review: Review) -> Verdicts:
        lacking, asks = self.shortfall(sheet)
        settled = np.zeros(len(asks), bool)
        if guesses.is_trusted:
            settled[guesses.rows] = too_sure_to_pay_for(guesses.confidence, self.j, review)
        begun = sheet.responses > 0
        reasons = (
            "the classifier is sure enough that votes are not worth their price",
            "it waits its turn to join the training set",
            f"its label has the {self.j} vote(s) that it needs",
            f"it has had {self.k} votes",
            f"no answer has {self.j} votes yet",
        )
        cases = np.select([settled, ~begun, lacking <= 0, asks == 0], [0, 1, 2, 3], default=4)
        # The order must not follow the file's, which may be sorted by class.
        turn = (sheet.items * 2654435761 % 2**32) / 2**32
        return Verdicts(
            questions=sheet.questions,
            asks=np.where(settled, 0, asks),
            values=np.where(begun, 1.0, 0.5 - turn / 4),
            reasons=[reasons[case] for case in cases.tolist()],
        )


def _is_known(sheet: Sheet) -> BoolArray:
    gold = sheet.evidence.gold
    return (sheet.responses > 0) | (False if gold is None else gold >= 0)


def _standing(review: Review, guesses: list[_Guesses]) -> dict[str, Any]:
    """The mean confidence of the crowd's answers and the classifier's, and if it can be trusted."""
    parts, trusted = [np.empty(0)], bool(guesses)
    for sheet, own in zip(review.sheets, guesses, strict=True):
        voted = sheet.responses > 0
        if sheet.evidence.gold is not None:
            voted &= sheet.evidence.gold < 0
        parts += [sheet.beliefs.confidence[voted], own.confidence]
        trusted &= own.is_trusted
    confidence = np.concatenate(parts)
    return {"accuracy": float(confidence.mean()) if len(confidence) else None, "trusted": trusted}
