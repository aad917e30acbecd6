"""The decide step: show the controller what changed, and store its ruling."""

from dataclasses import replace

import numpy as np

from crowdpilot import sdk
from crowdpilot.loop import crowd, mutating, rulings, screening
from crowdpilot.loop.blame import blaming
from crowdpilot.loop.board import REFIT_GROWTH, Board, stored_fit_sizes
from crowdpilot.loop.reviews import Snapshot, review_of
from crowdpilot.loop.sheets import Reader, Standing
from crowdpilot.loop.turn import Turn
from crowdpilot.store import outbox, tables
from crowdpilot.store.tables import State
from crowdpilot.store.view import Change, View

#: A milestone each time responses grow by this factor makes a few hundred at most.
_CHART_GROWTH = 1.02


def has_news(view: View) -> bool:
    stage = view.stage
    # An earlier stage may have passed nothing on.
    return stage.items > stage.removed_items and (
        stage.wants_refit
        or stage.reviewed_edits != view.campaign.edits
        or stage.reviewed_responses != stage.responses
        or stage.reviewed_questions != stage.questions
    )


def decide(turn: Turn) -> None:
    with turn.view() as view:
        if view.campaign.state != State.RUNNING or not has_news(view):
            return
        with blaming("controller"):
            board = turn.runtime.board
        board.sync(view)
        campaign, stage = view.campaign, view.stage
        due = [
            each for each in board.topics if each.is_due(1 if stage.wants_refit else REFIT_GROWTH)
        ]
        changed = _changed_questions(board, stage)
        reviews_all = bool(due) or stage.reviewed_edits != campaign.edits
        siblings = board.questions_by_item.members(np.unique(board.item_of[changed]))
        standing = Standing.read(view, None if reviews_all else siblings)
        snapshot = Snapshot.read(view, standing, is_whole=reviews_all)
        paces = (
            screening.read_paces(view, turn.runtime) if _is_time_to_screen(turn, stage) else None
        )

    reader = Reader(turn.runtime)
    board.refit(due, reader.cells)
    review = review_of(turn.runtime, snapshot, turn.now)
    with blaming("controller"):
        ruling = turn.runtime.lineup.controller.decide(review)
    with blaming("router"):
        notes = turn.runtime.lineup.router.study(review, stage.router_notes)
    with blaming("aggregator"):
        suspects = {} if paces is None else screening.suspects(turn.runtime, reader, paces)
    mutants = mutating.make(turn.runtime, reader, stage) if due else []

    with turn.change() as change:
        board.store_fits(change, due)
        if due and any(it.abilities.hosted for it in turn.runtime.lineup.outlets.values()):
            crowd.store_skills(change, board.skills())
        with blaming("controller"):
            rulings.apply(
                change, turn.runtime, ruling, standing, changed, board.confidence(reader.cells)
            )
        if notes != stage.router_notes:
            with blaming("router"):
                change.set_stage(router_notes=notes)
                change.flush()
        # The models say nothing of a workflow's answers, so its last word stands.
        usual = (
            stage.expected_accuracy
            if turn.runtime.lineup.workflow
            else review.progress.expected_accuracy
        )
        accuracy = ruling.expected_accuracy or usual
        change.set_stage(
            reviewed_questions=stage.questions,
            reviewed_responses=stage.responses,
            reviewed_edits=campaign.edits,
            wants_refit=False,
            refitted_at=stage.responses if stage.wants_refit else stage.refitted_at,
            has_closures=change.stage.has_closures and not (reviews_all and stage.has_closures),
            questions_in_play=review.progress.questions,
            expected_accuracy=accuracy or None,
        )
        mutating.store(change, mutants)
        if paces is not None:
            _drop(change, turn, suspects)
            change.set_stage(screened_responses=stage.responses)
        if stage.responses > stage.charted_responses * _CHART_GROWTH and stage.counted and accuracy:
            _chart(change, replace(review.progress, expected_accuracy=accuracy), stage.responses)


def refresh(turn: Turn) -> None:
    """Keep the fit and the expected accuracy true when a requester reviews an idle campaign."""
    with turn.view() as view:
        if view.campaign.state == State.RUNNING or not view.stage.counted or stored_fit_sizes(view):
            return
        with blaming("controller"):
            board, reader = turn.runtime.board, Reader(turn.runtime)
        reader.catch_up(view, growth=1)
    accuracy = board.expected_accuracy(board.topic_of.values >= 0, reader.cells)
    with turn.change() as change:
        board.store_fits(change, board.topics)
        if not turn.runtime.lineup.workflow:
            change.set_stage(expected_accuracy=accuracy or None)


def _is_time_to_screen(turn: Turn, stage: tables.Stage) -> bool:
    lineup = turn.runtime.lineup
    has_grown = stage.responses > stage.screened_responses * screening.GROWTH
    return has_grown and lineup.spec.trust.screen and lineup.abilities.excludes


def _drop(change: Change, turn: Turn, reasons: dict[str, str]) -> None:
    members = crowd.find(change, reasons).values()
    crowd.exclude(
        change,
        turn.runtime,
        {it.key: reasons[it.key] for it in members if not (it.excluded or it.vouched_for)},
    )


def _chart(change: Change, progress: sdk.Progress, stored_responses: int) -> None:
    milestone = {
        "number": stored_responses,
        "at": change.now,
        "responses": progress.responses,
        "cost_cents": change.campaign.spent_cents + outbox.owed_cents(change),
        "expected_accuracy": progress.expected_accuracy,
        "answered_share": 1 - progress.unanswered / (progress.questions or 1),
    }
    change.insert(tables.milestones, [milestone])
    change.set_stage(charted_responses=stored_responses)


def _changed_questions(board: Board, stage: tables.Stage) -> sdk.IntArray:
    answered = board.responses_by_question.group_of.values[stage.reviewed_responses :]
    return np.union1d(answered, np.arange(stage.reviewed_questions, stage.questions))
