"""What workflows have made, cut to a size that a page can show."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import sqlalchemy as sa
from pydantic import JsonValue

from crowdpilot import sdk
from crowdpilot.api.campaign import Campaign
from crowdpilot.findings.answers import Answer, Results
from crowdpilot.loop.results import begun, read_results
from crowdpilot.loop.runtime import Runtime
from crowdpilot.store import bulk
from crowdpilot.store.tables import items
from crowdpilot.store.view import THIS_STAGE, View

_LONGEST_CAPTION = 80
_CELLS = sa.select(items.c.key, items.c.cells).where(
    items.c.stage_id == THIS_STAGE, bulk.among(items.c.key)
)


@dataclass(frozen=True)
class Twig:
    """A branch of a taxonomy."""

    name: str
    #: How many different items are in it, its branches included.
    size: int
    #: The first of the items that are in none of its branches, and how many there are.
    items: Sequence[str]
    total: int
    branches: Sequence["Twig"]


@dataclass(frozen=True)
class Rows:
    total: int
    rows: Sequence[Mapping[str, JsonValue]]


@dataclass(frozen=True)
class Excerpt:
    headline: str
    tree: Twig | None
    #: By the name that `export` takes.
    tables: Mapping[str, Rows]
    #: The first that there are, in the order of answers.csv, and how many items have one.
    answers: Sequence[Answer]
    answered: int
    #: By item id, the start of what workers read of it.
    captions: Mapping[str, str]
    #: Its question compares items, so the requester cannot answer it for one of them.
    compares_items: bool


class Shelf:
    """Keeps each workflow's results until they may have changed. It is for one thread."""

    def __init__(self) -> None:
        self._kept: dict[int, tuple[object, Results]] = {}

    def excerpts(self, campaign: Campaign, most: int) -> dict[str, Excerpt]:
        with campaign.reading() as (view, runtime):
            if not is_workflow(runtime):
                return {}
            moment = _moment(view)
            kept_at, results = self._kept.get(campaign.id, (None, None))
            if results is None or kept_at != moment:
                results = read_results(view, runtime)
                self._kept[campaign.id] = moment, results
            return {
                name: _excerpt(view, stage, results, name, most)
                for stage in begun(view, runtime)
                for name in results.reports.keys() & stage.lineup.kinds.keys()
            }


def is_workflow(runtime: Runtime) -> bool:
    """A broken controller must not take the campaign's figures and buttons with it."""
    try:
        return any(it.workflow for it in runtime.lineup.chain)
    except sdk.InputError:
        return False


def _moment(view: View) -> object:
    campaign, stage = view.campaign, view.stage
    return (
        (campaign.revision, campaign.edits, campaign.state, campaign.counted, campaign.pending),
        (
            stage.id,
            stage.questions,
            stage.responses,
            stage.reviewed_responses,
            stage.reviewed_edits,
        ),
    )


def _excerpt(view: View, runtime: Runtime, results: Results, name: str, most: int) -> Excerpt:
    report, kind = results.reports[name], runtime.lineup.kinds[name]
    tree = _prune(report.tree, most)[0] if report.tree else None
    answers = [it for it in results.answers if it.question == name and it.answer is not None]
    named = {*(it.item for it in answers[:most]), *(_items_in(tree) if tree else ())}
    return Excerpt(
        headline=report.headline,
        tree=tree,
        tables={it: Rows(len(rows), rows[:most]) for it, rows in report.tables.items() if rows},
        answers=answers[:most],
        answered=len(answers),
        captions={
            key: _caption(kind, cells) or key for key, cells in view.rows_among(_CELLS, named)
        },
        compares_items=kind.needs_workflow,
    )


def _prune(branch: sdk.Branch, most: int) -> tuple[Twig, set[str]]:
    below = [_prune(each, most) for each in branch.branches]
    held = set(branch.items).union(*(each for _, each in below))
    twigs = [twig for twig, _ in below]
    return Twig(branch.name, len(held), branch.items[:most], len(branch.items), twigs), held


def _items_in(twig: Twig) -> Iterator[str]:
    yield from twig.items
    for each in twig.branches:
        yield from _items_in(each)


def _caption(kind: sdk.QuestionKind, cells: sdk.Cells) -> str:
    words = " ".join(cells.get(it, "") for it in kind.columns if it not in kind.media).split()
    text = " ".join(words)
    return text if len(text) <= _LONGEST_CAPTION else text[: _LONGEST_CAPTION - 1] + "…"
