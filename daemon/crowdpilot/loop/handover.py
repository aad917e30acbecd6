"""Moving between stages. One is at work at a time, so all of its answers are in before they count.

A pass goes from the first stage to the last. After an edit, or with new items, there is another.
"""

from collections import defaultdict

import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot.findings.answers import Answer, as_cell
from crowdpilot.loop import crowd, gold, roster, rulings, shares
from crowdpilot.loop.results import read_answers
from crowdpilot.loop.runtime import Runtime
from crowdpilot.loop.sheets import UNLIMITED
from crowdpilot.loop.tally import ITS_ITEM
from crowdpilot.loop.turn import Turn
from crowdpilot.store.tables import items, questions, responses, workers
from crowdpilot.store.view import THIS_CAMPAIGN, THIS_STAGE, Change, View

_IN_PLAY = sa.select(items.c.key, items.c.cells).where(
    items.c.stage_id == THIS_STAGE, items.c.number < sa.bindparam("below")
)
_ASKED = (
    sa.select(questions.c.number, items.c.key)
    .join(items, ITS_ITEM)
    .where(questions.c.stage_id == THIS_STAGE)
)
_AUTHORS = sa.select(items.c.key, workers.c.key).where(
    responses.c.stage_id == THIS_STAGE,
    responses.c.flag.is_(None),
    (questions.c.stage_id == THIS_STAGE) & (questions.c.number == responses.c.question),
    questions.c.template.in_(sa.bindparam("templates", expanding=True)),
    ITS_ITEM,
    (workers.c.campaign_id == THIS_CAMPAIGN) & (workers.c.number == responses.c.worker),
)


def next_stage(view: View, runtime: Runtime) -> int | None:
    """Which follows this one, once its work is in."""
    campaign, is_last = view.campaign, view.position == len(runtime.lineup.stages) - 1
    if campaign.goes_back or (is_last and campaign.needs_another_pass):
        return 0
    return None if is_last else view.position + 1


def hand_over(turn: Turn) -> None:
    with turn.view() as view:
        position, stored = next_stage(view, turn.runtime) or 0, view.stage.responses
        passed_on = _passed_on(view, turn.runtime) if position else None
    with turn.change() as change:
        # Someone may have come to the work site meanwhile.
        if change.stage.responses != stored or change.campaign.pending:
            return
        shares.close_account(change)
        change.set_campaign(stage=position, exhausted=[], fruitless=0)
        if not position:
            change.set_campaign(goes_back=False, needs_another_pass=False)
        change.move_to(position)
        change.set_stage(reviewed_edits=-1, ending="")
        runtime = turn.runtime.engine.runtime(change)
        if passed_on is not None:
            _receive(change, runtime, passed_on)
        shares.set_aside(change, runtime)
        crowd.update_exclusions(change, runtime)
        change.announce("stage", name=runtime.lineup.stages[position].name)


def _passed_on(view: View, runtime: Runtime) -> dict[str, sdk.Cells]:
    """Each answer becomes a column, under its question's name."""
    if not view.stage.items:
        return {}
    receiver, names = runtime.lineup.stages[view.position + 1], runtime.lineup.kinds.keys()
    by_item: defaultdict[str, list[Answer]] = defaultdict(list)
    for answer in read_answers(view, runtime)[0].values():
        if answer.question in names and answer.answer is not None:
            by_item[answer.item].append(answer)
    in_play, passed = dict(view.rows(_IN_PLAY, below=view.stage.pilot_below or UNLIMITED)), {}
    for key, answers in by_item.items():
        if key in in_play and len(answers) == len(names):
            cells = in_play[key] | {it.question: as_cell(it.answer) for it in answers}
            if receiver.admits(cells, [it.confidence for it in answers]):
                passed[key] = cells
    return passed


def _receive(change: Change, runtime: Runtime, rows: dict[str, sdk.Cells]) -> None:
    stored, shown = roster.Roster(change), runtime.lineup.shown
    for key, row in stored.seen.items():
        if key in rows:
            # Its responses are about what workers saw, though an earlier answer may have changed.
            rows[key] = {**rows[key], **{it: row.cells[it] for it in shown if it in row.cells}}
    counts = stored.sync(runtime.lineup, rows)
    if counts["edited"] or counts["removed"]:
        change.set_stage(item_edits=change.stage.item_edits + 1)
        gold.note_change(change)
    if runtime.lineup.stages[change.position].bar_authors:
        _bar_authors(change, runtime)


def _bar_authors(change: Change, runtime: Runtime) -> None:
    authors: defaultdict[str, list[str]] = defaultdict(list)
    for earlier in runtime.lineup.chain[: change.position]:
        with change.on_stage(earlier.position):
            for item, worker in change.rows(_AUTHORS, templates=earlier.written):
                authors[item].append(worker)
    rulings.store_bars(change, {number: authors[item] for number, item in change.rows(_ASKED)})
