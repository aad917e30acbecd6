"""Responses that tell of the crowd: a campaign's own, or a file's."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple, Self

import pydantic_core
import sqlalchemy as sa
from pydantic import JsonValue

from crowdpilot import sdk
from crowdpilot.campaign.draft import Draft
from crowdpilot.loop.tally import ITS_ITEM
from crowdpilot.sdk.recordings import read_item_table
from crowdpilot.sdk.tables import as_name
from crowdpilot.store.tables import items, postings, questions, responses, submissions, workers
from crowdpilot.store.view import THIS_CAMPAIGN, THIS_STAGE, View

_RESPONSES = (
    sa.select(items.c.key, questions.c.template, workers.c.key, responses.c.value)
    .select_from(responses)
    .join(questions, questions.c.number == responses.c.question)
    .join(items, ITS_ITEM)
    .join(workers, workers.c.number == responses.c.worker)
    .where(responses.c.stage_id == THIS_STAGE, responses.c.flag.is_(None))
    .where(questions.c.stage_id == THIS_STAGE, questions.c.label == "")
    .where(workers.c.campaign_id == THIS_CAMPAIGN)
    .order_by(responses.c.number)
)
_PAGES = (
    sa.select(
        *submissions.c["worker", "seconds", "submitted_at"], postings.c.opened_at, sa.func.count()
    )
    .select_from(responses)
    .join(submissions, submissions.c.key == responses.c.submission)
    .outerjoin(postings, postings.c.key == submissions.c.posting)
    .where(responses.c.stage_id == THIS_STAGE, submissions.c.seconds > 0)
    .group_by(submissions.c.key, postings.c.opened_at)
)


class Vote(NamedTuple):
    item: str
    template: str
    worker: str
    #: As it was written or stored. The question's kind can parse either.
    response: JsonValue


class TimedPage(NamedTuple):
    worker: str
    seconds: float
    #: When it was handed in, and since when it had been on offer, where those are known.
    submitted_at: float | None
    opened_at: float | None
    questions: int


@dataclass(frozen=True)
class Pilot:
    #: Oldest first.
    votes: Sequence[Vote] = ()
    pages: Sequence[TimedPage] = ()

    @classmethod
    def of(cls, recorded: Iterable[sdk.RecordedResponse]) -> Self:
        return cls([Vote(it.item, it.template, it.worker, it.label) for it in recorded])

    def joined(self, other: "Pilot") -> Self:
        known = {vote[:3] for vote in self.votes}
        new = [vote for vote in other.votes if vote[:3] not in known]
        return replace(self, votes=[*self.votes, *new])

    def about(self, draft: Draft) -> Self:
        """Without the votes on items and questions that the campaign no longer has."""
        kinds = draft.lineup.kinds
        kept = [it for it in self.votes if it.item in draft.items and it.template in kinds]
        return replace(self, votes=kept)


def read_stored(view: View) -> Pilot:
    votes = [
        Vote(item, template, worker, pydantic_core.from_json(value))
        for item, template, worker, value in view.execute(_RESPONSES)
    ]
    return Pilot(votes, [TimedPage(str(worker), *rest) for worker, *rest in view.execute(_PAGES)])


def read_file(path: Path, draft: Draft) -> Pilot:
    """Its items need not be the campaign's, unless the options differ by item."""
    kinds, votes = draft.lineup.kinds, []
    for each in sdk.read_responses(
        path, next(iter(kinds)) if len(kinds) == 1 else "", keep_skips=True
    ):
        place, kind = f"{path}, line {each.line}", kinds.get(each.template)
        if kind is None:
            raise sdk.InputError(
                f"{place}: a 'question' column must name one of the campaign's questions. "
                f"{sdk.suggest(each.template, kinds)}"
            )
        if kind.form_columns and each.item not in draft.items:
            raise sdk.InputError(
                f"{place}: item {each.item!r} is not the campaign's, so its options are unknown. "
                "Add it to the items, or remove its responses."
            )
        if each.label or kind.empty_is_response:
            try:
                value = kind.parse(each.label or sdk.NONE_OF_THESE, draft.items.get(each.item, {}))
            except sdk.InvalidResponseError as error:
                raise sdk.InputError(f"{place}: {error}") from None
            votes.append(Vote(each.item, each.template, each.worker, value))
    return Pilot(votes, read_times(path))


def read_times(path: Path) -> list[TimedPage]:
    """From the `seconds` and `submitted_at` of an export. A row without them tells nothing."""
    try:
        table = read_item_table(path, ["worker", "seconds"])
    except sdk.InputError:
        return []
    pages: defaultdict[tuple[str, float | None], list[float]] = defaultdict(list)
    for _, row in table.rows:
        cells = dict(zip(table.columns, row, strict=True))
        with suppress(ValueError):
            if 0 < (seconds := float(cells["seconds"].replace(",", "."))) < 86400:
                moment = _moment(cells.get("submitted_at", ""))
                pages[as_name(cells["worker"]), moment].append(seconds)
    return [TimedPage(worker, sum(it), at, None, len(it)) for (worker, at), it in pages.items()]


def _moment(text: str) -> float | None:
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
