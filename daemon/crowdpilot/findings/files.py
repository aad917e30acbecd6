"""The files that hold findings."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import cast

import numpy as np
import pydantic_core
from pydantic import JsonValue

from crowdpilot import sdk
from crowdpilot.findings.answers import Answer, Finding, Results, as_cell, described
from crowdpilot.sdk.tables import write_table

FILES = ("answers.csv", "distribution.csv", "agreement.csv")

#: With more classes than this, an option with no vote and next to no chance gets no row.
_FEW_CLASSES = 20
_LEAST_CHANCE = 0.001


def as_share(value: float | None) -> str:
    return "" if value is None else f"{value:.4f}"


def write_findings(results: Results, folder: Path) -> None:
    answers = (
        (
            it.item,
            as_cell(it.answer),
            as_share(it.confidence),
            it.responses,
            it.question,
            int(it.tied),
            int(it.gold),
        )
        for it in results.answers
    )
    write_table(folder / "answers.csv", [each.name for each in fields(Answer)], answers)
    findings = results.findings.values()
    write_table(
        folder / "distribution.csv",
        ("item", "question", "label", "votes", "probability"),
        (row for each in findings for row in _distribution(each)),
    )
    write_table(
        folder / "agreement.csv",
        ("question", "alpha", "scale"),
        (
            (
                it.question,
                as_share(it.alpha),
                it.evidence.kind.scale if it.evidence.kind else "nominal",
            )
            for it in findings
        ),
    )
    for name, tree in _trees(results).items():
        (folder / name).write_bytes(pydantic_core.to_json(tree, indent=2) + b"\n")
    for name, rows in _further_tables(results).items():
        # Stages may fill one table, each with columns of its own.
        header = list(dict.fromkeys(column for row in rows for column in row)) or ["question"]
        write_table(
            folder / name, header, ([as_cell(row.get(it)) for it in header] for row in rows)
        )


def further_files(results: Results) -> list[str]:
    """Those that `write_findings` adds to `FILES`."""
    return [*_further_tables(results), *_trees(results)]


def _trees(results: Results) -> dict[str, sdk.Branch]:
    trees = enumerate((it.tree for it in results.reports.values() if it.tree), 1)
    return {f"taxonomy-{n}.json" if n > 1 else "taxonomy.json": tree for n, tree in trees}


def _further_tables(results: Results) -> dict[str, list[dict[str, JsonValue]]]:
    tables: dict[str, list[dict[str, JsonValue]]] = {}
    sources: dict[str, Finding | sdk.Report] = {**results.findings, **results.reports}
    for question, source in sources.items():
        for name, rows in source.tables.items():
            if question in results.reports:
                # Even with no rows, it must replace what an earlier export left.
                tables.setdefault(f"{name}.csv", [])
            for row in rows:
                worker = row.get("worker")
                named = (
                    {"worker": results.workers[worker].worker} if isinstance(worker, int) else {}
                )
                tables.setdefault(f"{name}.csv", []).append({**row, **named, "question": question})
    return tables


def _distribution(finding: Finding) -> Iterator[tuple[object, ...]]:
    evidence, chances = finding.evidence, finding.beliefs.probabilities
    if chances is None and evidence.kind:
        yield from _votes_by_answer(finding, evidence.kind)
        return
    width = max(len(evidence.classes), 1)
    cells, votes = np.unique(evidence.rows * width + evidence.labels, return_counts=True)
    if chances is not None:
        likely = np.flatnonzero(chances.ravel() >= (_LEAST_CHANCE if width > _FEW_CLASSES else 0))
        voted, cells = cells, np.union1d(cells, likely)
        votes = np.bincount(np.searchsorted(cells, voted), votes, len(cells)).astype(np.int64)
    rows, labels = (each.tolist() for each in np.divmod(cells, width))
    values = described(evidence, rows, [evidence.classes[label] for label in labels])
    shares = [None] * len(cells) if chances is None else chances.ravel()[cells].tolist()
    for row, value, count, share in zip(rows, values, votes.tolist(), shares, strict=True):
        answer = finding.answers[row]
        # An item may have fewer options than others.
        if value != "" and answer.answer is not None:
            yield answer.item, answer.question, as_cell(value), count, as_share(share)


def _votes_by_answer(finding: Finding, kind: sdk.QuestionKind) -> Iterator[tuple[object, ...]]:
    """A set counts for each of its options, and a forecast for its pick alone."""
    evidence, votes = finding.evidence, Counter[tuple[int, str]]()
    order = np.argsort(evidence.rows, kind="stable")
    rows, labels = evidence.rows[order].tolist(), evidence.labels[order].tolist()
    said = described(evidence, rows, [kind.answer_in(evidence.classes[it]) for it in labels])
    for row, value in zip(rows, said, strict=True):
        is_set = kind.scale == "sets" and isinstance(value, list)
        for part in (cast(list[JsonValue], value) or [sdk.NONE_OF_THESE]) if is_set else [value]:
            votes[row, as_cell(part)] += 1
    for (row, label), count in votes.items():
        yield finding.items[row], finding.names[row], label, count, ""
