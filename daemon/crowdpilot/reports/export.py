"""Writing a campaign's files, all from one snapshot."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import pydantic_core
import sqlalchemy as sa

from crowdpilot.loop.runtime import Runtime
from crowdpilot.reports.results import (
    QUESTIONS,
    Results,
    WorkerRow,
    as_cell,
    as_share,
    question_name,
    write_answers,
)
from crowdpilot.sdk.tables import write_table
from crowdpilot.store.tables import ledger, responses, workers
from crowdpilot.store.view import THIS_CAMPAIGN, THIS_STAGE, View

FILES = ("answers.csv", "responses.csv", "uncounted.csv", "workers.csv", "ledger.csv")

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
_PAID = (
    sa.select(ledger.c.worker, sa.func.sum(ledger.c.spent_cents - ledger.c.fee_cents))
    .where(ledger.c.campaign_id == THIS_CAMPAIGN)
    .group_by(ledger.c.worker)
)
_EXCLUDED = sa.select(workers.c.key, workers.c.excluded).where(
    workers.c.campaign_id == THIS_CAMPAIGN
)


def export(view: View, runtime: Runtime, results: Results, folder: Path) -> None:
    write_answers(results, folder)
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

    paid, excluded = dict(view.rows(_PAID)), dict(view.rows(_EXCLUDED))
    write_table(
        folder / "workers.csv",
        (*WorkerRow._fields, "paid_cents", "excluded"),
        (
            (key, count, as_share(skill), paid.get(key, 0), excluded[key])
            for key, count, skill in results.workers
        ),
    )
    write_table(
        folder / "ledger.csv",
        ("time", *_LEDGER_COLUMNS),
        (
            (datetime.fromtimestamp(round(at), UTC).isoformat(), *rest)
            for at, *rest in view.execute(_LEDGER)
        ),
    )
