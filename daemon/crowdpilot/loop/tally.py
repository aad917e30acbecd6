"""Deciding which responses count, and storing all of them."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import sqlalchemy as sa
from pydantic import JsonValue

from crowdpilot import sdk
from crowdpilot.loop import crowd
from crowdpilot.loop.blame import blame
from crowdpilot.loop.board import encode_value
from crowdpilot.loop.runtime import Runtime
from crowdpilot.loop.sheets import UNLIMITED, cells_of
from crowdpilot.store import bulk
from crowdpilot.store.tables import Closure, bars, items, questions, remarks, responses, workers
from crowdpilot.store.view import THIS_STAGE, Change, View

ITS_ITEM = (items.c.stage_id == questions.c.stage_id) & (items.c.number == questions.c.item)

_QUESTIONS = (
    sa.select(
        *questions.c["key", "number", "template", "counted", "pending", "skips", "flags"],
        *questions.c["probe", "closed", "cells"],
        items.c.cells,
    )
    .join(items, ITS_ITEM)
    .where(questions.c.stage_id == THIS_STAGE, bulk.among(questions.c.key))
)
_ANSWERED = sa.select(responses.c.question, responses.c.worker).where(
    responses.c.stage_id == THIS_STAGE, bulk.among(responses.c.question)
)

BARS = sa.select(bars.c.question, bars.c.worker).where(
    bars.c.stage_id == THIS_STAGE, bulk.among(bars.c.question)
)


class Flag(StrEnum):
    """Why a response is not counted. It is stored and paid all the same."""

    SKIP = "skip"
    REPEAT = "repeat"
    BARRED = "barred from the question"
    INVALID = "invalid"
    WITHDRAWN = "question withdrawn"
    DISCARDED = "discarded by the requester"
    ITEM_CAP = "past the item's cap"
    WORKER_CAP = "past the worker's cap"
    TOTAL_CAP = "past the total cap"


@dataclass(slots=True)
class _Question:
    key: str
    number: int
    template: str
    counted: int
    pending: int
    skips: int
    flags: int
    probe: bool
    closed: str | None
    own_cells: sdk.Cells | None
    item_cells: sdk.Cells


def answered_pairs(view: View, question_numbers: Iterable[int]) -> set[tuple[int, int]]:
    """Each (question, worker) that has a response, counted or not."""
    return {(question, worker) for question, worker in view.rows_among(_ANSWERED, question_numbers)}


class Tally:
    """Counts in memory, then writes in bulk."""

    def __init__(
        self,
        change: Change,
        runtime: Runtime,
        question_keys: Iterable[str],
        worker_keys: Iterable[str],
    ) -> None:
        self._change = change
        self._runtime = runtime
        self.members = crowd.enrol(change, worker_keys)
        self._questions = {
            row[0]: _Question(*row) for row in change.rows_among(_QUESTIONS, set(question_keys))
        }
        numbers = [each.number for each in self._questions.values()]
        self._seen = answered_pairs(change, numbers)
        # A posted market's race may let someone judge their own work.
        self._barred = set(
            map(tuple, change.rows_among(BARS, numbers if change.stage.has_bars else ()))
        )
        self._rows: list[dict[str, Any]] = []
        self._remarks: list[dict[str, Any]] = []
        campaign = change.campaign
        self._counted, self._imported = campaign.counted, campaign.imported
        self._pending = campaign.pending
        self._item_cap = campaign.responses_per_item or UNLIMITED
        self._worker_cap = campaign.responses_per_worker or UNLIMITED
        self._total_cap = campaign.response_cap or UNLIMITED
        self._skip_cap = campaign.skips_per_item or UNLIMITED
        self._flag_cap = campaign.flags_per_item or UNLIMITED

    def has(self, key: str, worker: str) -> bool:
        return (self._questions[key].number, self.members[worker].number) in self._seen

    def free_slot(self, question_keys: Iterable[str]) -> None:
        for key in question_keys:
            self._questions[key].pending -= 1
            self._pending -= 1

    def add(
        self, key: str, worker: str, raw: JsonValue, submission: str, wording: int | None
    ) -> None:
        """Add a bought response. A key that names no question is some other form field."""
        if question := self._questions.get(key):
            member = self.members[worker]
            value, flag = self._read(question, raw)
            flag = self._objection(question, member, flag)
            if flag is Flag.SKIP:
                question.skips += 1
                if question.skips >= self._skip_cap:
                    question.closed = question.closed or Closure.SKIPPED.value
            self._store(question, member, value, flag, submission, wording)

    def add_remark(self, key: str, worker: str, remark: sdk.Remark, submission: str) -> None:
        """Add it before the response that it came with: a repeat's flag does not count again."""
        if question := self._questions.get(key):
            member = self.members[worker]
            is_first = (question.number, member.number) not in self._seen
            if remark.flagged and is_first and not member.discarded:
                question.flags += 1
                if question.flags >= self._flag_cap:
                    question.closed = question.closed or Closure.FLAGGED.value
            comment = remark.comment[: remark.MAX_CHARACTERS].replace("\0", "")
            self._remarks.append(
                {
                    "question": question.number,
                    "submission": submission,
                    "worker": member.number,
                    "at": self._change.now,
                    "flagged": remark.flagged,
                    "comment": comment.encode(errors="replace").decode(),
                }
            )

    def add_earlier(self, key: str, worker: str, raw: JsonValue) -> bool:
        """Add an imported response, which no cap turns away, unless it is already there."""
        question, member = self._questions[key], self.members[worker]
        if (question.number, member.number) in self._seen:
            return False
        value, flag = self._read(question, raw)
        self._store(question, member, value, flag, None, None)
        self._imported += flag is None
        member.seen += 1
        return True

    def write(self) -> None:
        change = self._change
        first = change.stage.responses
        change.insert(responses, ({"number": n, **row} for n, row in enumerate(self._rows, first)))
        change.insert(remarks, self._remarks)
        counted = change.stage.counted + self._counted - change.campaign.counted
        change.set_stage(responses=first + len(self._rows), counted=counted)
        change.set_campaign(counted=self._counted, imported=self._imported, pending=self._pending)
        change.update(
            questions,
            (
                {
                    "number": q.number,
                    "counted": q.counted,
                    "pending": q.pending,
                    "skips": q.skips,
                    "flags": q.flags,
                    "closed": q.closed,
                }
                for q in self._questions.values()
            ),
        )
        members = list(self.members.values())
        change.update(
            workers, ({"number": m.number, "counted": m.counted, "seen": m.seen} for m in members)
        )
        crowd.update_exclusions(change, self._runtime, members)

    def _read(self, question: _Question, raw: JsonValue) -> tuple[JsonValue, Flag | None]:
        if raw is None or raw == "":
            return None, Flag.SKIP
        if question.closed == Closure.REMOVED:
            return raw, Flag.WITHDRAWN
        cells = cells_of(question.item_cells, question.own_cells)
        try:
            return self._runtime.lineup.template(question.template).kind.parse(raw, cells), None
        except sdk.InvalidResponseError:
            return raw, Flag.INVALID
        except Exception as error:
            # Collecting and paying must go on, so the response is kept as it came.
            self._change.pause(str(blame("question kind", error)))
            return raw, Flag.INVALID

    def _objection(
        self, question: _Question, member: crowd.Member, flag: Flag | None
    ) -> Flag | None:
        if (question.number, member.number) in self._seen:
            return Flag.REPEAT
        if member.discarded:
            return Flag.DISCARDED
        if (question.number, member.number) in self._barred:
            return Flag.BARRED
        if flag:
            return flag
        if question.counted >= self._item_cap and not question.probe:
            return Flag.ITEM_CAP
        if member.counted >= self._worker_cap:
            return Flag.WORKER_CAP
        if self._counted - self._imported >= self._total_cap:
            return Flag.TOTAL_CAP
        return None

    def _store(
        self,
        question: _Question,
        member: crowd.Member,
        value: JsonValue,
        flag: Flag | None,
        submission: str | None,
        wording: int | None,
    ) -> None:
        self._seen.add((question.number, member.number))
        if flag is None:
            question.counted += 1
            member.counted += 1
            self._counted += 1
        self._rows.append(
            {
                "question": question.number,
                "worker": member.number,
                "submission": submission,
                "wording": wording,
                "value": encode_value(value),
                "flag": flag and flag.value,
            }
        )
