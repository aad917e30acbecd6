"""What a controller is shown."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot.campaign.lineup import Lineup
from crowdpilot.loop import admit
from crowdpilot.loop.blame import blaming
from crowdpilot.loop.board import Board
from crowdpilot.loop.fair_pay import lifted
from crowdpilot.loop.runtime import Runtime
from crowdpilot.loop.sheets import UNLIMITED, Reader, Standing
from crowdpilot.store import tables
from crowdpilot.store.tables import GIVEN_UP_ON, questions
from crowdpilot.store.view import THIS_STAGE, View

#: The aim when nothing else would end an unpaid campaign.
DEFAULT_ACCURACY = 0.95

_GIVEN_UP = sa.select(questions.c.number).where(questions.c.stage_id == THIS_STAGE, GIVEN_UP_ON)


@dataclass(frozen=True)
class Snapshot:
    """The part of a review that is read in a transaction. Inference comes after."""

    campaign: tables.Campaign
    stage: tables.Stage
    #: Of the questions under review.
    standing: Standing
    given_up: list[int]
    is_whole: bool

    @classmethod
    def read(cls, view: View, standing: Standing, *, is_whole: bool) -> Self:
        given_up = list(view.execute(_GIVEN_UP).scalars())
        return cls(view.campaign, view.stage, standing, given_up, is_whole)


def goal_of(lineup: Lineup, campaign: tables.Campaign) -> sdk.Goal:
    goal = sdk.Goal(lineup.spec.goal.accuracy, lineup.spec.goal.error_cost)
    has_limit = lineup.is_paid or campaign.response_cap is not None
    return goal if has_limit or goal != sdk.Goal() else sdk.Goal(accuracy=DEFAULT_ACCURACY)


def review_of(runtime: Runtime, snapshot: Snapshot, now: float) -> sdk.Review:
    """From a board that is in sync and fitted."""
    board, lineup, reader = runtime.board, runtime.lineup, Reader(runtime)
    campaign, stage, standing = snapshot.campaign, snapshot.stage, snapshot.standing
    in_play = (board.topic_of.values >= 0) & (board.item_of < (stage.pilot_below or UNLIMITED))
    reviewed = standing, standing.numbers[in_play[standing.numbers]]

    def everything() -> tuple[Standing, sdk.IntArray]:
        if snapshot.is_whole:
            return reviewed
        with runtime.view() as view:
            return Standing.read(view), np.flatnonzero(in_play)

    usual = admit.fitted_offer(lineup.offer, campaign)
    offers = {
        name: lifted(stage, lineup, lineup.pay_group(name), usual) for name in lineup.templates
    }
    with blaming("market adapter"):
        place_cents = {name: lineup.adapter.quote_place(it, 1) for name, it in offers.items()}
    prices = {name: place_cents[name] / it.page_size for name, it in offers.items()}
    dearest = max(lineup.kinds, key=prices.__getitem__)
    left = admit.responses_left(campaign, offers[dearest], place_cents[dearest])
    return sdk.Review(
        sheets=reader.sheets(*reviewed),
        is_whole=snapshot.is_whole,
        goal=goal_of(lineup, campaign),
        progress=_progress(runtime, snapshot, in_play, left),
        kinds=lineup.kinds,
        prices=prices,
        page_sizes={name: it.page_size for name, it in offers.items()},
        price_cents=prices[dearest],
        page_size=offers[dearest].page_size,
        workers=tuple(board.workers),
        read_items=reader.items,
        read_all=lambda: reader.sheets(*everything()),
        read_tasks=lambda whole: reader.tasks(*(everything() if whole else reviewed)),
        state=stage.controller_state,
        now=now,
        rng=runtime.rng("controller", stage.responses, stage.questions),
    )


def _progress(
    runtime: Runtime, snapshot: Snapshot, in_play: sdk.BoolArray, responses_left: int | None
) -> sdk.Progress:
    board, read_cells, given_up = runtime.board, Reader(runtime).cells, snapshot.given_up
    answered = in_play & (board.answered(read_cells) | (board.gold.values >= 0))
    counted = board.counted.values[in_play]
    total, answered_count = int(in_play.sum()), int(answered.sum())
    return sdk.Progress(
        questions=total,
        unanswered=total - answered_count - int((in_play[given_up] & ~answered[given_up]).sum()),
        responses=int(counted.sum()),
        overlap=int(counted.sum()) - int(np.count_nonzero(counted)),
        pending=snapshot.campaign.pending,
        expected_accuracy=board.expected_accuracy(in_play, read_cells),
        responses_left=responses_left,
        cents_left=admit.spendable_cents(snapshot.campaign) if runtime.lineup.is_paid else None,
        room=snapshot.campaign.response_cap and admit.room_under_total_cap(snapshot.campaign),
        share_of_items=_share_in_play(board, snapshot.stage),
    )


def _share_in_play(board: Board, stage: tables.Stage) -> float:
    if stage.pilot_below is None:
        return stage.pilot_share
    items = np.unique(board.item_of[board.topic_of.values >= 0])
    return float(np.mean(items < stage.pilot_below))
