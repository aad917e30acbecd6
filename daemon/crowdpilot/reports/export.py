"""Writing a campaign's files, all from one snapshot."""

from collections.abc import Iterator, Mapping
from dataclasses import fields
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

import numpy as np
import pydantic_core
import sqlalchemy as sa

from crowdpilot.findings import files
from crowdpilot.findings.answers import Results, as_cell
from crowdpilot.findings.files import as_share
from crowdpilot.loop import history
from crowdpilot.loop.results import QUESTIONS, begun, question_name
from crowdpilot.loop.runtime import Runtime
from crowdpilot.loop.sheets import Reader
from crowdpilot.reports.review import REMARKS
from crowdpilot.reports.workers import Worker, read_workers
from crowdpilot.sdk.tables import check_destination, write_table
from crowdpilot.store.tables import ledger, responses, submissions
from crowdpilot.store.view import THIS_CAMPAIGN, THIS_STAGE, View

FILES = (
    *files.FILES,
    "responses.csv",
    "uncounted.csv",
    "workers.csv",
    "ledger.csv",
    "comments.csv",
    "batches.csv",
    "policy.csv",
)

_RESPONSES = (
    sa.select(*responses.c["question", "worker", "value", "wording", "flag", "submission"])
    .where(responses.c.stage_id == THIS_STAGE)
    .order_by(responses.c.number)
    .execution_options(yield_per=10_000)
)
_PAGE_SIZES = (
    sa.select(responses.c.submission, sa.func.count())
    .where(responses.c.stage_id == THIS_STAGE)
    .group_by(responses.c.submission)
)
_TIMES = sa.select(*submissions.c["key", "seconds", "submitted_at"]).where(
    submissions.c.campaign_id == THIS_CAMPAIGN
)
_LEDGER_COLUMNS = (
    "kind",
    "reference",
    "worker",
    "place",
    "reserved_cents",
    "spent_cents",
    "fee_cents",
)
_LEDGER = (
    sa.select(ledger.c.at, *ledger.c[_LEDGER_COLUMNS])
    .where(ledger.c.campaign_id == THIS_CAMPAIGN)
    .order_by(ledger.c.id)
    .execution_options(yield_per=10_000)
)

#: By question number: its item, its name and its template.
_Names = Mapping[int, tuple[str, str, str]]


def export(view: View, runtime: Runtime, results: Results, folder: Path) -> None:
    check_destination(folder, files.further_files(results), runtime.lineup.input_files())
    files.write_findings(results, folder)
    names = [
        {
            number: (item, question_name(template, label), template)
            for item, number, template, label, *_ in view.execute(QUESTIONS)
        }
        for _ in runtime.engine.each_stage(view)
    ]
    columns = "item", "worker", "label", "question", "wording"
    for file, header, rows_of in (
        ("responses.csv", (*columns, "seconds", "submitted_at"), _counted),
        ("uncounted.csv", (*columns, "reason"), _uncounted),
        ("comments.csv", ("item", "question", "worker", "flagged", "comment"), _comments),
    ):
        rows = (
            row for it in begun(view, runtime) for row in rows_of(view, it, names[view.position])
        )
        write_table(folder / file, header, rows)
    write_table(
        folder / "workers.csv",
        [
            *(each.name for each in fields(Worker)),
            "trust_low",
            "trust_high",
            "trust_band",
            "trust_plain_mean",
        ],
        map(_worker_cells, read_workers(view, runtime, results.workers)),
    )
    write_table(
        folder / "ledger.csv",
        ("time", *_LEDGER_COLUMNS),
        ((_as_time(at), *rest) for at, *rest in view.execute(_LEDGER)),
    )
    for file, table in history.read_tables(view, runtime).items():
        write_table(folder / file, list(table[0]), (list(row.values()) for row in table))


def _counted(view: View, runtime: Runtime, asked: _Names) -> Iterator[tuple[object, ...]]:
    """A page's time is split evenly among its responses."""
    sizes = dict(view.rows(_PAGE_SIZES))
    timing: dict[str | None, tuple[float | None, str]] = {
        key: (seconds and round(seconds / sizes.get(key, 1), 2), _as_time(at))
        for key, seconds, at in view.execute(_TIMES)
    }
    varied = {name for name, it in runtime.lineup.templates.items() if it.kind.form_columns}
    numbers = [number for number, (*_, template) in asked.items() if template in varied]
    cells = dict(zip(numbers, Reader(runtime).cells(np.array(numbers, np.int64)), strict=True))

    @lru_cache(maxsize=10_000)
    def text_of(encoded: str, template: str, question: int | None) -> str:
        kind, own = (
            runtime.lineup.templates.get(template),
            {} if question is None else cells[question],
        )
        value = pydantic_core.from_json(encoded)
        return as_cell(kind.kind.describe(value, own) if kind else value)

    for question, worker, value, wording, _, page in view.execute(
        _RESPONSES.where(responses.c.flag.is_(None))
    ):
        item, name, template = asked[question]
        text = text_of(value, template, question if template in varied else None)
        yield (
            item,
            runtime.board.workers[worker],
            text,
            name,
            wording,
            *timing.get(page, (None, None)),
        )


def _uncounted(view: View, runtime: Runtime, asked: _Names) -> Iterator[tuple[object, ...]]:
    for question, worker, value, wording, flag, _ in view.execute(
        _RESPONSES.where(responses.c.flag.is_not(None))
    ):
        item, name, _ = asked[question]
        text = as_cell(pydantic_core.from_json(value))
        yield item, runtime.board.workers[worker], text, name, wording, flag


def _comments(view: View, runtime: Runtime, asked: _Names) -> Iterator[tuple[object, ...]]:
    for question, worker, flagged, comment in view.execute(REMARKS):
        yield *asked[question][:2], worker, int(flagged), comment


def _worker_cells(worker: Worker) -> list[object]:
    pace, consented_at = worker.seconds_per_question, worker.consented_at
    shown = {
        "skill": as_share(worker.skill),
        "seconds_per_question": pace and round(pace, 1),
        "consented_at": consented_at and _as_time(consented_at),
    }
    if not (trust := worker.trust):
        return [*(vars(worker) | shown).values(), *[None] * 4]
    shown["trust"] = as_share(trust.mean)
    rated = as_share(trust.low), as_share(trust.high), trust.band, as_share(trust.plain_mean)
    return [*(vars(worker) | shown).values(), *rated]


def _as_time(at: float) -> str:
    return datetime.fromtimestamp(round(at), UTC).isoformat()
