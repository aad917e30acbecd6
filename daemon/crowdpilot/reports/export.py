"""Writing a campaign's files, all from one snapshot."""

from collections.abc import Iterator
from dataclasses import fields
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import pydantic_core
import sqlalchemy as sa

from crowdpilot.loop.runtime import Runtime
from crowdpilot.reports import findings
from crowdpilot.reports.findings import Results, as_cell, as_share
from crowdpilot.reports.results import QUESTIONS, question_name
from crowdpilot.reports.review import REMARKS
from crowdpilot.reports.workers import Worker, read_workers
from crowdpilot.sdk.tables import write_table
from crowdpilot.store.tables import ledger, responses
from crowdpilot.store.view import THIS_CAMPAIGN, THIS_STAGE, View

FILES = (
    *findings.FILES,
    "responses.csv",
    "uncounted.csv",
    "workers.csv",
    "ledger.csv",
    "comments.csv",
)

_RESPONSES = (
    sa.select(*responses.c["question", "worker", "value", "wording", "flag"])
    .where(responses.c.stage_id == THIS_STAGE)
    .order_by(responses.c.number)
    .execution_options(yield_per=10_000)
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


def export(view: View, runtime: Runtime, results: Results, folder: Path) -> None:
    findings.write_findings(results, folder)
    names = {
        row.number: (row.key, question_name(row.template, row.label))
        for row in view.execute(QUESTIONS)
    }
    text_of = cache(lambda encoded: as_cell(pydantic_core.from_json(encoded)))

    def rows(which: sa.ColumnElement[bool], width: int) -> Iterator[tuple[object, ...]]:
        for question, worker, value, wording, flag in view.execute(_RESPONSES.where(which)):
            item, name = names[question]
            yield (item, runtime.board.workers[worker], text_of(value), name, wording, flag)[:width]

    columns = "item", "worker", "label", "question", "wording"
    write_table(folder / "responses.csv", columns, rows(responses.c.flag.is_(None), 5))
    write_table(
        folder / "uncounted.csv", (*columns, "reason"), rows(responses.c.flag.is_not(None), 6)
    )

    write_table(
        folder / "comments.csv",
        ("item", "question", "worker", "flagged", "comment"),
        (
            (*names[question], worker, int(flagged), comment)
            for question, worker, flagged, comment in view.execute(REMARKS)
        ),
    )
    write_table(
        folder / "workers.csv",
        [each.name for each in fields(Worker)],
        map(_worker_cells, read_workers(view, runtime, results.workers)),
    )
    write_table(
        folder / "ledger.csv",
        ("time", *_LEDGER_COLUMNS),
        ((_as_time(at), *rest) for at, *rest in view.execute(_LEDGER)),
    )


def _worker_cells(worker: Worker) -> list[object]:
    pace, consented_at = worker.seconds_per_question, worker.consented_at
    shown = {
        "skill": as_share(worker.skill),
        "seconds_per_question": pace and round(pace, 1),
        "consented_at": consented_at and _as_time(consented_at),
    }
    return list((vars(worker) | shown).values())


def _as_time(at: float) -> str:
    return datetime.fromtimestamp(round(at), UTC).isoformat()
