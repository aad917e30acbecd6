"""Answers from recorded responses."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from crowdpilot import host, sdk
from crowdpilot.campaign.track_records import read_track_records, track_record_of
from crowdpilot.findings.answers import (
    Answer,
    Finding,
    Results,
    WorkerRow,
    skill_rows,
)
from crowdpilot.findings.files import FILES, as_share, write_findings
from crowdpilot.offline import sources
from crowdpilot.offline.study import Survey
from crowdpilot.sdk.tables import check_destination, write_table


def aggregate(
    responses: sources.Source,
    *,
    method: str | None = None,
    kind: str | None = None,
    options: Mapping[str, Any] | None = None,
    items: sources.Source | None = None,
    gold: sources.Source | None = None,
    earlier_workers: str | PathLike[str] | None = None,
    subjective: bool = False,
    answer: str | None = None,
    out: str | PathLike[str] | None = None,
    plugins: Iterable[object] = (),
) -> Results:
    """Answers and skills from item, worker and label. `options` are the method's or kind's."""
    installed = host.Host(plugins)
    if earlier_workers is not None and not sources.is_file(earlier_workers):
        raise sdk.InputError("Give the earlier workers as the path of an exported workers.csv.")
    if out is not None:
        inputs = [
            Path(it)
            for it in (responses, items, gold, earlier_workers)
            if it is not None and sources.is_file(it)
        ]
        check_destination(Path(out), [*FILES, "workers.csv"], inputs)
    kind = kind or usual_kind(installed, method)
    kind_class = installed.find(host.QUESTION, kind, "kind")
    method = method or (
        kind_class.plain_aggregator if subjective else kind_class.default_aggregator
    )
    of_kind, of_method = split_options(kind_class, options)
    aggregator = installed.build(
        host.AGGREGATOR, method, of_method, "method", siblings=kind_class.model_fields
    )

    survey = Survey(installed, responses, kind, options=of_kind, answer=answer, items=items)
    known = {} if gold is None else survey.read_truth(gold, "gold")
    workers = survey.recording.workers.names
    records = read_track_records(Path(earlier_workers)) if earlier_workers else {}
    findings = {}
    for study in survey.studies(aggregator.columns, known):
        if objection := aggregator.objection(study.kind):
            raise sdk.InputError(
                f"The method {method!r} does not suit these responses: {objection}."
            )
        track_record = track_record_of(records, map(sources.as_text, workers))
        study = replace(study, evidence=replace(study.evidence, track_record=track_record))
        told = study.answers_from(known, sources.name_of(gold, "gold"))
        findings[study.question] = study.with_gold(told).find(aggregator)
    if gold is not None and all(it.evidence.gold is None for it in findings.values()):
        raise sdk.InputError(
            "No gold item has both a label and responses. Spell the items the same in both."
        )

    parts = [(each.model, each.evidence) for each in findings.values()]
    counted = sum(len(evidence.rows) for _, evidence in parts)
    results = Results(
        lambda: _in_given_order(survey, findings),
        skill_rows(workers, parts),
        findings,
        left_out=len(survey.recording.lines) - counted,
    )
    if out is not None:
        write_findings(results, Path(out))
        rows = ((worker, count, as_share(skill)) for worker, count, skill in results.workers)
        write_table(Path(out) / "workers.csv", WorkerRow._fields, rows)
    return results


def usual_kind(installed: host.Host, method: str | None) -> str:
    return installed.find(host.AGGREGATOR, method, "method").usual_kind if method else "choice"


def split_options(
    kind: type[sdk.QuestionKind], options: Mapping[str, Any] | None
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those of the question kind, and the rest."""
    given = dict(options or {})
    return {name: given.pop(name) for name in kind.model_fields if name in given}, given


def _values_of(survey: Survey, findings: Mapping[str, Finding]) -> dict[str, Any]:
    """Where labels were numbers, so are the options that nobody chose."""
    values = dict(survey.label_values)
    if values.keys() >= set(survey.recording.labels.names) - {""}:
        numbers = float if any(isinstance(it, float) for it in values.values()) else int
        for text in {str(it) for each in findings.values() for it in each.evidence.classes}:
            with suppress(ValueError):
                values.setdefault(text, numbers(text))
    return values


def _in_given_order(survey: Survey, findings: Mapping[str, Finding]) -> list[Answer]:
    recording, answers, firsts = survey.recording, list[Answer](), []
    rows = np.arange(len(recording.lines))
    for code, name in enumerate(recording.templates.names):
        own = recording.templates.codes == code
        first = np.full(len(recording.items.names), len(rows))
        np.minimum.at(first, recording.items.codes[own], rows[own])
        first = first[first < len(rows)]
        answers += findings[name].answers
        firsts += [first, np.full(len(findings[name].answers) - len(first), len(rows))]
    if survey.label_values and survey.kind_class.is_categorical:
        values = _values_of(survey, findings)
        for each in answers:
            each.answer = values.get(str(each.answer), each.answer)
    return [answers[at] for at in np.argsort(np.concatenate(firsts), kind="stable").tolist()]
