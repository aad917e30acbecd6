"""AgentHunt (Lin, Mausam and Weld, 2012): switching between several ways to ask one question.

An item that is hard one way may be easy another. Each item's votes are pooled over the ways, and
a lookahead on the pooled belief says whether to submit, or through which way to ask next.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import comb
from typing import Any, ClassVar, Literal, Self
from zlib import crc32

import numpy as np
from pydantic import Field, model_validator

from crowdpilot.sdk import (
    Beliefs,
    BoolArray,
    Cells,
    FloatArray,
    IntArray,
    NewQuestion,
    Review,
    Ruling,
    Setting,
    Table,
    Verdicts,
)
from crowdpilot_plugins.controllers.agenthunt.answers import report
from crowdpilot_plugins.controllers.agenthunt.model import WayModel
from crowdpilot_plugins.controllers.agenthunt.pool import Pool
from crowdpilot_plugins.controllers.agenthunt.ways import Way, WayParameters
from crowdpilot_plugins.controllers.appraised import AppraisingController
from crowdpilot_plugins.controllers.selecting import lacks_options
from crowdpilot_plugins.routers.memos import as_table, pack, unpack

#: The most outcomes that a lookahead may weigh for each item.
_MOST_NODES = 5000
#: Ways whose values are this close are taken in turn, so that each is learned about.
_TIE_SHARE = 1e-3
#: Above the value of any first response.
_TRAINING_VALUE = 2.0


class AgentHunt(WayParameters, AppraisingController):
    """Its own `error` and `difficulties` are those of the first way, the file's question."""

    reports_own_questions: ClassVar[bool] = False

    ways: tuple[Way, ...] = Field(min_length=1)
    #: Offline, the parameters stay as given, or as fitted to the training batch.
    learning: Literal["online", "offline"] = "online"
    #: The first items, which get `training_votes` through every way, ahead of the rest.
    training_items: int = Field(default=0, ge=0)
    training_votes: int = Field(default=3, ge=1, le=100)
    #: Online, the share of asks that go through a random way.
    exploration: float = Field(default=0.05, ge=0, le=1)
    #: How many votes it looks ahead.
    depth: int = Field(default=4, ge=1)

    @model_validator(mode="after")
    def _can_be_planned(self) -> Self:
        if len({way.name for way in self.ways}) < len(self.ways):
            raise ValueError("two ways have the same name; rename one")
        if comb(2 * (len(self.ways) + 1) + self.depth, self.depth) > _MOST_NODES:
            raise ValueError("that is too far to look ahead with so many ways; lower 'depth'")
        return self

    @property
    def columns(self) -> Sequence[str]:
        return list(dict.fromkeys(column for way in self.ways for column in way.show))

    def templates(self, given: Mapping[str, Table]) -> Mapping[str, Table]:
        return {way.name: way.table for way in self.ways}

    def right_response(self, template: str, cells: Cells, truths: Mapping[str, str]) -> str | None:
        (way,), (truth,) = [it for it in self.ways if it.name == template], truths.values()
        return way.options[way.meanings.index(truth)]

    def objection(self, setting: Setting) -> str | None:
        if len(setting.kinds) > 1:
            return "it needs a file with one question; give the other ways under 'ways'"
        if objection := lacks_options(setting):
            return objection
        (kind,) = setting.kinds.values()
        options = sorted(map(str, kind.classes))
        for way in self.ways:
            if sorted(way.meanings) != options or len(way.options) != len(options):
                return (
                    f"the way {way.name!r} needs one option for each of {options}; "
                    "if they are worded differently, list what each stands for in 'means'"
                )
        return super().objection(setting)

    def decide(self, review: Review) -> Ruling:
        sheets = {sheet.template: sheet for sheet in review.sheets}
        further = [sheets.pop(way.name, None) for way in self.ways]
        if not sheets:
            return self.weigh(replace(review, sheets=[]), [], as_table(review.state))
        (first,) = sheets.values()
        pool, state = Pool.of(first, further, self.ways), as_table(review.state)
        model = self._model(pool, review, state)
        posterior = model.posterior(pool.evidence)
        beliefs = Beliefs.from_probabilities(posterior.truth, pool.evidence)
        news, totals = report(pool, beliefs, review, state.get("totals"))
        state["totals"] = list(totals)

        room = np.minimum(pool.item_room, self.max_votes - pool.evidence.response_counts)
        by_way = model.next_values(posterior, self.depth, pool.room > 0, room)
        progress = replace(
            review.progress,
            questions=totals.items,
            unanswered=min(totals.waiting, review.progress.unanswered),
            expected_accuracy=totals.expected_accuracy,
        )
        pooled = replace(review, sheets=[pool.sheet(first, model, beliefs)], progress=progress)
        ruling = self.weigh(pooled, [by_way.max(axis=1)], state)
        (verdicts,) = ruling.verdicts
        asks, verdicts = self._by_way(pool, verdicts, by_way, bool(state.get("trained")))
        return replace(
            ruling,
            verdicts=[verdicts],
            barred=pool.voters_elsewhere((asks > 0) & (pool.asked == 0), review.workers),
            new_questions=[
                NewQuestion(item, way.name, "")
                for column, way in enumerate(self.ways, 1)
                for item in pool.items[(pool.questions[:, column] < 0) & ~pool.is_gold].tolist()
            ],
            expected_accuracy=progress.expected_accuracy,
            answers=news.answers,
            confidences=news.confidences,
            item_states=news.item_states,
        )

    def _model(self, pool: Pool, review: Review, state: dict[str, Any]) -> WayModel:
        """The stored model, refitted and stored again if it is time."""
        given = [self, *self.ways]
        start = WayModel(
            options=len(pool.evidence.classes),
            shares=np.array([way.shares for way in given]),
            errors=np.array([[way.error for way in given]]),
        )
        # An edit of the file may change what the stored parameters were about.
        settings = self.model_dump_json(
            exclude={"least_value", "max_votes", "depth", "exploration"}
        )
        if state.get("settings") != (digest := crc32(settings.encode())):
            state.update(settings=digest, errors=None, trained=not self.training_items)
        if review.is_whole and (self.learning == "online" or not state["trained"]):
            fitted = _stored(start, state).fitted(pool.evidence, start)
            state.update(shares=fitted.shares.tolist(), errors=pack(fitted.errors))
            in_play = review.progress.share_of_items == 1 or len(pool.items) >= self.training_items
            is_bought = pool.is_ready.all() and not self._lacking(pool).any()
            state["trained"] |= bool(in_play and is_bought)
        return _stored(start, state)

    def _lacking(self, pool: Pool) -> IntArray:
        """By item and way, the training votes that are still to be bought."""
        lacking = np.minimum(self.training_votes - pool.responses, pool.room).clip(min=0)
        before = lacking.cumsum(axis=1) - lacking
        lacking = np.minimum(lacking, pool.item_room[:, None] - before).clip(min=0)
        return np.where(pool.items[:, None] < self.training_items, lacking, 0)

    def _by_way(
        self, pool: Pool, verdicts: Verdicts, values: FloatArray, is_trained: bool
    ) -> tuple[IntArray, Verdicts]:
        """Put each item's ask to one of its ways. The asks are returned by item and way too."""
        chosen, explores = self._choose(pool, values)
        asks = np.where(np.arange(values.shape[1]) == chosen[:, None], verdicts.asks[:, None], 0)
        training = np.zeros_like(asks) if is_trained else self._lacking(pool)
        asks = np.where(training.any(axis=1, keepdims=True), training, asks)
        # An item waits until there is a choice of ways, which is one tick.
        asks[~pool.is_ready] = 0
        rows, ways = np.nonzero((pool.questions >= 0) & pool.is_ready[:, None])
        cases = np.select(
            [training > 0, verdicts.asks[:, None] == 0, asks == 0, explores[:, None]],
            [
                "it is in the training batch",
                "",
                "another way goes first",
                "this way is being tried",
            ],
            default="",
        )[rows, ways].tolist()
        return asks, Verdicts(
            questions=pool.questions[rows, ways],
            asks=asks[rows, ways],
            values=np.where(training > 0, _TRAINING_VALUE, verdicts.values[:, None])[rows, ways],
            reasons=[
                case or verdicts.reasons[row]
                for case, row in zip(cases, rows.tolist(), strict=True)
            ],
        )

    def _choose(self, pool: Pool, values: FloatArray) -> tuple[IntArray, BoolArray]:
        """Each item's next way, and whether that is at random."""
        # Fixed by the item and its votes, so that a refit does not draw again.
        turns = pool.items * 1009 + pool.evidence.response_counts
        draws = _scrambled(turns[:, None] * 31 + np.arange(values.shape[1] + 1))
        explores = draws[:, 0] < (self.exploration if self.learning == "online" else 0)
        is_best = values >= values.max(axis=1, keepdims=True) * (1 - _TIE_SHARE)
        # An ask that is on the market stays there.
        ranks = draws[:, 1:] + (is_best | explores[:, None]) + 2 * (pool.pending > 0)
        return np.where(pool.room > 0, ranks, -1).argmax(axis=1), explores


def _stored(start: WayModel, state: dict[str, Any]) -> WayModel:
    if not state["errors"]:
        return start
    errors = unpack(state["errors"]).reshape(-1, start.ways)
    return replace(start, shares=np.array(state["shares"]), errors=errors)


def _scrambled(numbers: IntArray) -> FloatArray:
    """Evenly spread from 0 to 1, with no pattern between neighbours."""
    mixed = numbers.astype(np.uint64) + np.uint64(1)
    for _ in range(2):
        mixed *= np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(32)
    return np.asarray(mixed / 2.0**64)
