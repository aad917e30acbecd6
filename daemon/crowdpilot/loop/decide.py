"""The decide step: show the controller what changed, and store its ruling."""

from dataclasses import replace

import numpy as np
import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot.campaign.lineup import Lineup
from crowdpilot.loop import admit, crowd, mutating, rulings, screening
from crowdpilot.loop.blame import blaming
from crowdpilot.loop.board import REFIT_GROWTH, Board, stored_fit_sizes
from crowdpilot.loop.sheets import UNLIMITED, Reader, Standing
from crowdpilot.loop.turn import Turn
from crowdpilot.store import outbox, tables
from crowdpilot.store.tables import GIVEN_UP_ON, State, questions
from crowdpilot.store.view import THIS_STAGE, Change, View

#: The aim when nothing else would end an unpaid campaign.
DEFAULT_ACCURACY = 0.95
#: A milestone each time responses grow by this factor makes a few hundred at most.
_CHART_GROWTH = 1.02

_GIVEN_UP = sa.select(questions.c.number).where(questions.c.stage_id == THIS_STAGE, GIVEN_UP_ON)


def has_news(view: View) -> bool:
    stage = view.stage
    return (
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
        given_up = list(view.execute(_GIVEN_UP).scalars())
        paces = (
            screening.read_paces(view, turn.runtime) if _is_time_to_screen(turn, stage) else None
        )

    reader = Reader(turn.runtime)
    board.refit(due, reader.cells)
    review = _review(turn, reader, campaign, stage, standing, given_up, reviews_all)
    with blaming("controller"):
        ruling = turn.runtime.lineup.controller.decide(review)
    with blaming("router"):
        notes = turn.runtime.lineup.router.study(review, stage.router_notes)
    with blaming("aggregator"):
        suspects = {} if paces is None else screening.suspects(turn.runtime, reader, paces)
    mutants = mutating.make(turn.runtime, reader, stage) if due else []

    with turn.change() as change:
        board.store_fits(change, due)
        if due and turn.runtime.lineup.abilities.hosted:
            crowd.store_skills(change, board.skills())
        with blaming("controller"):
            rulings.apply(
                change, turn.runtime, ruling, standing, changed, board.confidence(reader.cells)
            )
        if notes != stage.router_notes:
            with blaming("router"):
                change.set_stage(router_notes=notes)
                change.flush()
        accuracy = ruling.expected_accuracy or review.progress.expected_accuracy
        change.set_stage(
            reviewed_questions=stage.questions,
            reviewed_responses=stage.responses,
            reviewed_edits=campaign.edits,
            wants_refit=False,
            questions_in_play=review.progress.questions,
            expected_accuracy=accuracy or None,
        )
        mutating.store(change, mutants)
        if paces is not None:
            _drop(change, turn, suspects)
            change.set_stage(screened_responses=stage.responses)
        if stage.responses > stage.charted_responses * _CHART_GROWTH and campaign.counted:
            _chart(change, replace(review.progress, expected_accuracy=accuracy), stage.responses)


def refresh(turn: Turn) -> None:
    """Keep the fit and the expected accuracy true when a requester reviews an idle campaign."""
    with turn.view() as view:
        if (
            view.campaign.state == State.RUNNING
            or not view.campaign.counted
            or stored_fit_sizes(view)
        ):
            return
        with blaming("controller"):
            board, reader = turn.runtime.board, Reader(turn.runtime)
        reader.catch_up(view, growth=1)
    accuracy = board.expected_accuracy(board.topic_of.values >= 0, reader.cells)
    with turn.change() as change:
        board.store_fits(change, board.topics)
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


def goal_of(lineup: Lineup, campaign: tables.Campaign) -> sdk.Goal:
    goal = sdk.Goal(lineup.spec.goal.accuracy, lineup.spec.goal.error_cost)
    has_limit = lineup.spec.market.reward > 0 or campaign.response_cap is not None
    return goal if has_limit or goal != sdk.Goal() else sdk.Goal(accuracy=DEFAULT_ACCURACY)


def _changed_questions(board: Board, stage: tables.Stage) -> sdk.IntArray:
    answered = board.responses_by_question.group_of.values[stage.reviewed_responses :]
    return np.union1d(answered, np.arange(stage.reviewed_questions, stage.questions))


def _review(
    turn: Turn,
    reader: Reader,
    campaign: tables.Campaign,
    stage: tables.Stage,
    standing: Standing,
    given_up: list[int],
    is_whole: bool,
) -> sdk.Review:
    runtime = turn.runtime
    board, lineup = runtime.board, runtime.lineup
    exists = board.topic_of.values >= 0
    in_play = exists & (board.item_of < (campaign.pilot_below or UNLIMITED))
    sheets = reader.sheets(standing, standing.numbers[in_play[standing.numbers]])

    def read_all() -> list[sdk.Sheet]:
        with turn.view() as view:
            return reader.sheets(Standing.read(view), np.flatnonzero(in_play))

    offer = admit.fitted_offer(lineup.offer, campaign)
    with blaming("market adapter"):
        place_cents = lineup.adapter.quote_place(offer, 1)
    answered = in_play & (board.answered(reader.cells) | (board.gold.values >= 0))
    counted = board.counted.values[in_play]
    total, answered_count = int(in_play.sum()), int(answered.sum())
    progress = sdk.Progress(
        questions=total,
        unanswered=total - answered_count - int((in_play[given_up] & ~answered[given_up]).sum()),
        responses=int(counted.sum()),
        overlap=int(counted.sum()) - int(np.count_nonzero(counted)),
        pending=campaign.pending,
        expected_accuracy=board.expected_accuracy(in_play, reader.cells),
        responses_left=admit.responses_left(campaign, offer, place_cents),
        share_of_items=total / (int(exists.sum()) or 1),
    )
    return sdk.Review(
        sheets=sheets,
        is_whole=is_whole,
        goal=goal_of(lineup, campaign),
        progress=progress,
        price_cents=place_cents / offer.page_size,
        page_size=offer.page_size,
        workers=tuple(board.workers),
        read_items=reader.items,
        read_all=read_all,
        state=stage.controller_state,
        now=turn.now,
        rng=runtime.rng("controller", stage.responses, stage.questions),
    )
