"""Estimating how accurate some responses are, without the truth.

Each is set against gold, or against what the model makes of the earlier responses to its question.
Its own vote would flatter it, and later ones were bought because of what it said. A first response
has none before it, so it is set against the second alone.

If that answer is right with chance c, and a guess with chance g, a response whose lead over
guessing is L agrees with it with chance g + L (c - g). So least squares gives L.
"""

import math
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from pydantic import JsonValue

from crowdpilot import sdk
from crowdpilot.loop.blame import blaming
from crowdpilot.loop.runtime import Runtime
from crowdpilot.loop.sheets import Reader
from crowdpilot.store.view import View

#: A question's number and a worker's.
Pair = tuple[int, int]


class Mark(NamedTuple):
    """Sums of these give an accuracy, `correct / checked`. A check against gold weighs 1."""

    checked: float
    correct: float
    guessable: float


def mark(view: View, runtime: Runtime, pairs: Collection[Pair]) -> dict[Pair, Mark]:
    """For these new responses, and the first ones that they follow, where there is a check."""
    # On a question of opinion, dissent is no sign of anything.
    if not pairs or runtime.lineup.spec.subjective:
        return {}
    board, reader, marks = runtime.board, Reader(runtime), {}
    reader.catch_up(view, growth=math.inf)
    for topic, numbers in board.split(np.unique([question for question, _ in pairs])):
        evidence = board.evidence(topic, numbers, reader.cells)
        kind = runtime.lineup.template(topic.name).kind
        voters = list(zip(numbers[evidence.rows].tolist(), evidence.workers.tolist(), strict=True))
        wanted = np.array([each in pairs for each in voters], bool)
        guess = 1 / len(kind.classes) if len(kind.classes) > 1 else 0.0
        with blaming("aggregator"):
            for at, answer, confidence in _yardsticks(topic.model, evidence, wanted):
                agrees = kind.is_right(
                    kind.answer_in(evidence.classes[evidence.labels[at]]), answer
                )
                edge = max(confidence - guess, 0) / (1 - guess)
                correct = guess * edge**2 + (agrees - guess) * edge
                marks[voters[at]] = Mark(edge**2, correct, guess * edge**2)
    return marks


def _yardsticks(
    model: sdk.Model, evidence: sdk.Evidence, wanted: sdk.BoolArray
) -> Iterator[tuple[int, JsonValue, float]]:
    """A response's index, the answer that it is set against, and that answer's confidence."""
    rows = evidence.rows
    gold = np.full(len(rows), -1) if evidence.gold is None else evidence.gold[rows]
    for at in np.flatnonzero(wanted & (gold >= 0)).tolist():
        yield at, evidence.classes[gold[at]], 1.0
    order, turns = np.argsort(rows, kind="stable"), np.empty_like(rows)
    turns[order] = np.arange(len(rows)) - np.searchsorted(rows[order], rows[order])
    follows = wanted & (gold < 0) & (turns > 0)
    passes = [(follows & (turns == it), turns < it) for it in np.unique(turns[follows])]
    passes.append(((turns == 0) & np.isin(rows, rows[follows & (turns == 1)]), turns == 1))
    for judged, shown in (each for each in passes if each[0].any()):
        others = replace(
            evidence,
            rows=rows[shown],
            workers=evidence.workers[shown],
            labels=evidence.labels[shown],
        ).select(np.isin(np.arange(len(evidence.questions)), rows[judged]))
        beliefs, by_row = model.infer(others).among_offered(others), order[judged[order]]
        found = zip(by_row.tolist(), beliefs.answers, beliefs.confidence.tolist(), strict=True)
        yield from (each for each in found if each[1] is not None)
