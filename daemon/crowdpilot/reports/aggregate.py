"""Answers from a file of responses, with no campaign."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import numpy as np

from crowdpilot import sdk
from crowdpilot.reports.results import (
    Answer,
    Results,
    SkillTable,
    WorkerRow,
    as_share,
    conclusions,
    write_answers,
)
from crowdpilot.sdk.tables import write_table

MAX_CLASSES = 1000


def aggregate(aggregator: sdk.Aggregator, path: Path, answer_field: str | None) -> Results:
    recorded = sdk.read_responses(path, keep_skips=True, answer=answer_field)
    workers = sorted({each.worker for each in recorded})
    skills, answers = SkillTable(workers), {}
    for template, group in groupby(
        sorted(recorded, key=lambda each: each.template), lambda each: each.template
    ):
        responses = list(group)
        items = sorted({each.item for each in responses})
        evidence = _evidence(path, [each for each in responses if each.label], items, workers)
        model = aggregator.model(aggregator.fit(evidence, None, np.random.default_rng(0)))
        skills.add(model, evidence)
        for item, (answer, confidence, count, tied) in zip(
            items, conclusions(evidence, model.infer(evidence)), strict=True
        ):
            answers[item, template] = Answer(item, answer, confidence, count, template, tied)
    in_file_order = dict.fromkeys((each.item, each.template) for each in recorded)
    return Results([answers[key] for key in in_file_order], skills.rows())


def write_results(results: Results, folder: Path) -> None:
    write_answers(results, folder)
    rows = ((worker, count, as_share(skill)) for worker, count, skill in results.workers)
    write_table(folder / "workers.csv", WorkerRow._fields, rows)


def classes_of(path: Path, responses: Sequence[sdk.RecordedResponse]) -> list[str]:
    classes = sorted({each.label for each in responses})
    if len(classes) > MAX_CLASSES:
        raise sdk.InputError(
            f"{path}: {len(classes):,} different labels, over the limit of {MAX_CLASSES:,}. "
            "Check that the 'label' column holds choices."
        )
    return classes


def _evidence(
    path: Path,
    responses: Sequence[sdk.RecordedResponse],
    items: Sequence[str],
    workers: Sequence[str],
) -> sdk.Evidence:
    classes = classes_of(path, responses) or [""]
    rows = _positions([each.item for each in responses], items)
    voters = _positions([each.worker for each in responses], workers)
    labels = _positions([each.label for each in responses], classes)
    # A file's order is not that of arrival. A fixed shuffle makes results independent of it.
    order = np.random.default_rng(0).permutation(np.lexsort((voters, rows)))
    return sdk.Evidence(
        questions=np.arange(len(items)),
        rows=rows[order],
        workers=voters[order],
        labels=labels[order],
        classes=classes,
        worker_count=len(workers),
    )


def _positions(values: Sequence[str], among: Sequence[str]) -> sdk.IntArray:
    position = {name: number for number, name in enumerate(among)}
    return np.array([position[value] for value in values], np.int64)
