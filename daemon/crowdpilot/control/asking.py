"""Asking about one item, and waiting for the answer until a deadline."""

import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass

from pydantic import JsonValue

from crowdpilot import sdk
from crowdpilot.control import adding, steering
from crowdpilot.loop import results, urgent
from crowdpilot.loop.pool import dispatch
from crowdpilot.loop.runtime import Engine
from crowdpilot.loop.sheets import Reader
from crowdpilot.sdk.values import parse_duration
from crowdpilot.store import bulk, keys, tables
from crowdpilot.store.tables import Closure, State, questions
from crowdpilot.store.view import Change

LONGEST_WAIT_SECONDS = 3600
#: In case a ring is lost.
RECHECK_SECONDS = 1.0

_ROWS = results.QUESTIONS.where(bulk.among(questions.c.key))


@dataclass(frozen=True)
class Belief:
    question: str
    #: None if nobody has answered.
    answer: JsonValue
    confidence: float | None
    responses: int


@dataclass(frozen=True)
class Reply:
    item: str
    #: The controller wanted no more responses. If not, these are the best beliefs so far.
    settled: bool
    seconds: float
    answers: list[Belief]


@dataclass(frozen=True)
class Inquiry:
    """An item that has been asked about."""

    engine: Engine
    campaign_id: int
    item: str
    question_keys: list[str]
    #: On the bell.
    topic: str
    #: By the monotonic clock.
    began_at: float
    ends_at: float

    @property
    def seconds_left(self) -> float:
        return max(self.ends_at - time.monotonic(), 0)

    def is_over(self) -> bool:
        with self.engine.view(self.campaign_id) as view:
            found = urgent.read(view, self.question_keys)
        return not self.seconds_left or all(each.due_at is None for each in found)

    def wait(self) -> Reply:
        with self.engine.bell.alarm(self.topic) as sleep:
            while not self.is_over():
                sleep(min(self.seconds_left, RECHECK_SECONDS))
        return self.reply()

    def reply(self) -> Reply:
        with self.engine.view(self.campaign_id) as view:
            runtime, found = self.engine.runtime(view), urgent.read(view, self.question_keys)
            Reader(runtime).catch_up(view, growth=math.inf)
            rows = {row.number: row for row in view.rows_among(_ROWS, self.question_keys)}
            answers = results.conclude(runtime, rows)[0].values()
        return Reply(
            self.item,
            all(each.closed == Closure.ANSWERED or each.gold is not None for each in found),
            round(time.monotonic() - self.began_at, 3),
            [Belief(it.question, it.answer, it.confidence, it.responses) for it in answers],
        )


def ask(engine: Engine, campaign_id: int, item: Mapping[str, object], within: object) -> Inquiry:
    """Store the item and alert a waiting worker, in one commit. Repeating it adds nothing."""
    began_at, seconds = time.monotonic(), _seconds(within)
    lineup, ((key, cells),) = adding.read_rows(engine, campaign_id, [item])
    if lineup.workflow or lineup.spec.stages:
        raise sdk.InputError("A workflow or stages cannot keep a deadline. Add the item instead.")
    question_keys = [keys.question_key(key, name) for name in lineup.file_templates]
    with steering.steer(engine, campaign_id) as change:
        _refuse_if_stopped(change)
        adding.store(change, lineup, {key: cells})
        if any(each.closed == Closure.BLANK for each in urgent.read(change, question_keys)):
            raise sdk.InputError("The item has nothing to show. Fill in its shown columns.")
        if is_new := urgent.mark(change, question_keys, change.now + seconds):
            adding.wake(engine, change)
        if is_new and change.campaign.pool_id:
            with dispatch.paired(change, engine.runtime(change)) as pair:
                dispatch.dispatch(pair)
                is_taken = any(each.pending for each in urgent.read(change, question_keys))
                pair.pool.insert(tables.requests, [{"at": change.now, "missed": not is_taken}])
                pair.nudge()
    topic = urgent.topic(change.campaign)
    return Inquiry(engine, campaign_id, key, question_keys, topic, began_at, began_at + seconds)


def _refuse_if_stopped(change: Change) -> None:
    """Without a pool, a finished campaign just starts again."""
    with change.along_with(change.campaign.pool_id or change.campaign.id) as pool:
        for each in change.campaign, pool.campaign:
            if each.state == State.PAUSED or (each.pool_id and each.state != State.RUNNING):
                raise sdk.InputError(
                    f"{each.name!r} is {each.state}, so nobody can answer. {each.reason}"
                )


def _seconds(within: object) -> float:
    try:
        seconds = parse_duration(f"{within}s" if re.fullmatch(r"[\d.]+", str(within)) else within)
    except ValueError as error:
        raise sdk.InputError(f"within: {error}.") from None
    if seconds > LONGEST_WAIT_SECONDS:
        raise sdk.InputError("within: the longest wait is an hour. For longer, add the item.")
    return seconds
