"""Storing what a controller ruled."""

from collections.abc import Mapping, Sequence

import numpy as np

from crowdpilot import sdk
from crowdpilot.loop import additions, crowd, postings
from crowdpilot.loop.runtime import Runtime
from crowdpilot.loop.sheets import Standing
from crowdpilot.loop.tally import BARS
from crowdpilot.store.tables import bars, items, questions, verdicts
from crowdpilot.store.view import Change

#: A refit nudges every value. Rewriting only those that moved by this share saves most writes.
_VALUE_TOLERANCE = 0.05


def apply(
    change: Change,
    runtime: Runtime,
    ruling: sdk.Ruling,
    standing: Standing,
    changed: sdk.IntArray,
    confidence: sdk.FloatArray,
) -> None:
    """`standing` is what the controller saw; `changed`, the questions that were new or answered."""
    _check_references(change, runtime, ruling)
    for each in ruling.verdicts:
        _store_verdicts(change, runtime, each, standing, changed, confidence)
    change.update(
        questions,
        (
            {"number": int(n), "answer": it, "confidence": ruling.confidences.get(n)}
            for n, it in ruling.answers.items()
        ),
    )
    change.update(items, ({"number": int(n), "state": it} for n, it in ruling.item_states.items()))
    made = additions.spawn(change, ruling, runtime.lineup.file_templates)
    store_bars(change, {**ruling.barred, **{n: it.barred for n, it in made.items() if it.barred}})
    first_asks = (
        {"question": number, "asks": int(it.asks), "value": float(it.value), "reason": it.reason}
        for number, it in made.items()
        if it.asks
    )
    change.insert(verdicts, ({**it, "counted": 0, "confidence": 0} for it in first_asks))
    crowd.grant(change, runtime, ruling, "controller_state")
    notes = {
        "hold": ruling.hold,
        "closing_note": ruling.closing_note,
        "advice": ruling.advice,
        "going_rate": float(ruling.going_rate),
        "least_ask_value": float(ruling.least_ask_value),
        "least_page_value": float(ruling.least_page_value),
    }
    if any(getattr(change.stage, name) != it for name, it in notes.items()):
        change.set_stage(**notes)


def _check_references(change: Change, runtime: Runtime, ruling: sdk.Ruling) -> None:
    named_items = [*ruling.item_states, *(new.item for new in ruling.new_questions)]
    if any(not 0 <= number < change.stage.items for number in named_items):
        raise ValueError("it named an item that does not exist")
    if any(
        not 0 <= number < change.stage.questions for number in [*ruling.answers, *ruling.barred]
    ):
        raise ValueError("it named a question that does not exist")
    if not all(
        0 <= it <= 1 for it in [*ruling.confidences.values(), ruling.expected_accuracy or 0]
    ):
        raise ValueError("every confidence must be from 0 to 1")
    if not all(new.asks >= 0 and np.isfinite(new.value) for new in ruling.new_questions):
        raise ValueError("new questions need asks of zero or more, and finite values")
    for name in {new.template for new in ruling.new_questions} - runtime.lineup.templates.keys():
        raise ValueError(f"no question template is called {name!r}")


def _store_verdicts(
    change: Change,
    runtime: Runtime,
    given: sdk.Verdicts,
    standing: Standing,
    changed: sdk.IntArray,
    confidence: sdk.FloatArray,
) -> None:
    numbers, asks = np.asarray(given.questions, np.int64), np.asarray(given.asks, np.int64)
    values = np.asarray(given.values, np.float64)
    if not len(numbers) == len(asks) == len(values) == len(given.reasons):
        raise ValueError("verdicts need one ask, value and reason per question")
    if not np.all((numbers >= 0) & (numbers < len(confidence)) & (asks >= 0) & np.isfinite(values)):
        raise ValueError("verdicts need known questions, asks of zero or more, and finite values")
    if not np.isin(numbers, standing.numbers).all():
        standing = Standing.read(change, numbers)

    at, counted = np.searchsorted(standing.numbers, numbers), runtime.board.counted.values[numbers]
    asks = np.minimum(asks, np.maximum(standing.cap[at] - counted, 0))
    is_new = asks != np.maximum(standing.wanted[at] - counted, 0)
    drift = np.abs(values - standing.values[at]) > _VALUE_TOLERANCE * np.abs(standing.values[at])
    written = is_new | (drift & (asks > 0))
    change.update(
        questions,
        (
            {"number": number, "wanted": wanted, "value": value}
            for number, wanted, value in zip(
                *(each[written].tolist() for each in (numbers, counted + asks, values)), strict=True
            )
        ),
    )
    noted = np.flatnonzero(is_new | np.isin(numbers, changed))
    trail = {
        "question": numbers[noted].tolist(),
        "counted": counted[noted].tolist(),
        "asks": asks[noted].tolist(),
        "value": values[noted].tolist(),
        "confidence": confidence[numbers[noted]].tolist(),
        "reason": [str(given.reasons[row]) for row in noted.tolist()],
    }
    change.insert(
        verdicts, (dict(zip(trail, row, strict=True)) for row in zip(*trail.values(), strict=True))
    )
    if np.any(is_new & (asks == 0) & (standing.pending[at] > 0)):
        postings.withdraw_unwanted(change)


def store_bars(change: Change, barred: Mapping[int, Sequence[str]]) -> None:
    if not barred:
        return
    change.set_stage(has_bars=True)
    known = crowd.enrol(change, {worker for each in barred.values() for worker in each})
    wanted = {
        (int(number), known[worker].number) for number, each in barred.items() for worker in each
    }
    stored = change.rows_among(BARS, {number for number, _ in wanted})
    fresh = wanted.difference(map(tuple, stored))
    change.insert(bars, ({"question": number, "worker": worker} for number, worker in fresh))
