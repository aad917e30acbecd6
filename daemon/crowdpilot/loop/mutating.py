"""Fresh gold, made from confident answers by the requester's mutation (Oleson et al., 2011)."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from pydantic import JsonValue

from crowdpilot import sdk
from crowdpilot.campaign import media
from crowdpilot.campaign.lineup import Lineup
from crowdpilot.campaign.trust import GENERATED
from crowdpilot.loop import additions
from crowdpilot.loop.blame import blaming
from crowdpilot.loop.board import encode_value
from crowdpilot.loop.runtime import Runtime
from crowdpilot.loop.sheets import Reader
from crowdpilot.store import tables
from crowdpilot.store.view import Change

LEAST_CONFIDENCE = 0.95
#: Gold that stays the same gets memorised, so more is made as the work goes on.
_AT_FIRST, _RESPONSES_FOR_ANOTHER, _MOST = 10, 50, 1000
#: A mutation may decline most items.
_TRIES_FOR_EACH = 10


@dataclass(frozen=True)
class Mutant:
    source: sdk.Item
    template: str
    cells: sdk.Cells
    #: As JSON text.
    answer: str


def make(runtime: Runtime, reader: Reader, stage: tables.Stage) -> list[Mutant]:
    lineup, board = runtime.lineup, runtime.board
    wanted = min(_AT_FIRST + stage.responses // _RESPONSES_FOR_ANOTHER, _MOST) - stage.generated
    if lineup.mutation is None or wanted <= 0:
        return []
    is_sure = (board.confidence(reader.cells) >= LEAST_CONFIDENCE) & (board.counted.values > 1)
    sure = np.flatnonzero(is_sure & (board.gold.values < 0))
    tried = runtime.rng("mutation", stage.responses).permutation(sure)[: wanted * _TRIES_FOR_EACH]
    mutants: list[Mutant] = []
    for topic, numbers in board.split(tried):
        if topic.name not in lineup.kinds:
            continue
        kind = lineup.kinds[topic.name]
        answers = board.infer(topic, board.evidence(topic, numbers, reader.cells)).answers
        for item, answer in zip(
            reader.items(board.item_of[numbers].tolist()), answers, strict=True
        ):
            if len(mutants) == wanted:
                break
            with blaming("mutation"):
                shown = kind.describe(answer, item.cells)
                if made := lineup.mutation(dict(item.cells), shown, topic.name):
                    mutants.append(_mutant(lineup, item, topic.name, answer, made))
    return mutants


def _mutant(
    lineup: Lineup, item: sdk.Item, template: str, before: JsonValue, made: object
) -> Mutant:
    kind, place = lineup.kinds[template], f"The mutation of item {item.key!r}"
    if not (isinstance(made, tuple | list) and len(made) == 2 and isinstance(made[0], Mapping)):
        raise sdk.InputError(f"{place} is {made!r:.80}. Return (changed cells, answer), or None.")
    texts = {column: "" if it is None else str(it) for column, it in made[0].items()}
    changed = {column: it for column, it in texts.items() if it != item.cells.get(column)}
    # A machine's predictions and features were made for the source, and would be blamed here.
    stale = set(lineup.aggregators[template].columns).difference(kind.show)
    cells = {**item.cells, **dict.fromkeys(stale, ""), **changed}
    media.check({item.key: cells}, kind.media, lineup.media_folder, "The mutation")
    try:
        answer = kind.parse_answer(made[1], cells)
    except sdk.InvalidResponseError as error:
        raise sdk.InputError(f"{place}: {error}") from None
    if changed.keys().isdisjoint(kind.show) and not kind.is_right(before, answer):
        raise sdk.InputError(
            f"{place} changes the answer but nothing that workers see, so they would fail it. "
            f"Change one of the shown columns: {', '.join(kind.show)}."
        )
    # A simulated crowd reads the truth from these, and would otherwise get this gold wrong.
    given = kind.describe(answer, cells)
    truth = sdk.SEPARATOR.join(map(str, given)) if isinstance(given, list) else str(given)
    cells |= dict.fromkeys(lineup.adapter.columns, truth or sdk.NONE_OF_THESE)
    return Mutant(item, template, cells, encode_value(answer))


def store(change: Change, mutants: list[Mutant]) -> None:
    """Each is a child of its source, which has at most one."""
    fresh = {each.source.key + GENERATED: each for each in mutants}
    for key in additions.known_items(change, list(fresh)):
        del fresh[key]
    if not fresh:
        return
    stage = change.stage
    rows: list[dict[str, object]] = [
        {"key": key, "parent": each.source.number, "cells": each.cells}
        for key, each in fresh.items()
    ]
    additions.add_items(change, rows, templates=())
    numbered = enumerate(fresh.items(), stage.items)
    additions.add_questions(
        change, [(sdk.NewQuestion(n, it.template, ""), key) for n, (key, it) in numbered]
    )
    change.update(
        tables.questions,
        (
            {"number": n, "gold": it.answer, "probe": True}
            for n, it in enumerate(fresh.values(), stage.questions)
        ),
    )
    change.set_stage(
        generated=stage.generated + len(fresh), gold_edits=stage.gold_edits + 1, has_probes=True
    )
