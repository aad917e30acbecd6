"""The mock market behind an unreliable network."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count
from random import Random
from typing import Annotated, get_args

from pydantic import BaseModel, ConfigDict, Field, JsonValue, TypeAdapter

from crowdpilot import sdk
from crowdpilot_adapters.mock.crowd import CrowdOptions
from crowdpilot_adapters.mock.market import MockMarket

Rate = Annotated[float, Field(ge=0, le=0.9)]

_CODECS = {kind.__name__: TypeAdapter(kind) for kind in get_args(sdk.Intent)}


class Faults(BaseModel):
    """The chance of each fault, per request."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    #: Turned away, and told so.
    throttle: Rate = 0
    #: Never arrives.
    lose_requests: Rate = 0
    #: Takes effect, but the requester is not told.
    lose_replies: Rate = 0
    #: A request takes effect a round later; a poll or a lookup lags.
    delay: Rate = 0
    #: A poll tells old news again.
    repeat: Rate = 0
    #: A posting ignores its list of barred workers.
    ignore_bars: Rate = 0


class FaultyMarket(MockMarket):
    def __init__(
        self, adapter: sdk.Adapter, context: sdk.MarketContext, crowd: CrowdOptions, faults: Faults
    ) -> None:
        super().__init__(adapter, context, crowd)
        self._faults = faults
        self._calls = count()

    def perform(self, intents: Sequence[sdk.Intent]) -> Mapping[str, sdk.Outcome]:
        faults, rng = self._faults, self._dice()
        outcomes: dict[str, sdk.Outcome] = {}
        arrived = []
        with self.desk() as desk:
            for intent in intents:
                if rng.random() < faults.ignore_bars and isinstance(intent, sdk.Post):
                    intent = replace(intent, barred=())
                if rng.random() < faults.throttle:
                    outcomes[intent.key] = sdk.TryLater("Too many requests.")
                elif rng.random() < faults.delay:
                    kind = type(intent).__name__
                    desk.totals.notes.setdefault("delayed", []).append(
                        [kind, _CODECS[kind].dump_python(intent)]
                    )
                elif rng.random() >= faults.lose_requests:
                    arrived.append(intent)
            outcomes |= self.apply(desk, arrived)
        return {key: each for key, each in outcomes.items() if rng.random() >= faults.lose_replies}

    def find(self, intents: Sequence[sdk.Intent]) -> Mapping[str, sdk.Outcome]:
        rng = self._dice()
        self._maybe_fail(rng)
        return {
            key: each
            for key, each in super().find(intents).items()
            if rng.random() >= self._faults.delay
        }

    def poll(self, cursor: JsonValue) -> sdk.News:
        rng = self._dice()
        self._maybe_fail(rng)
        repeats = rng.random() < self._faults.repeat
        news = super().poll(max(cursor - 3, 0) if repeats and isinstance(cursor, int) else cursor)
        if repeats:
            news = replace(news, submissions=[*news.submissions] * 2, closed=[*news.closed] * 2)
        if rng.random() < self._faults.delay:
            # Closings overtake the submissions before them, which come with a later poll.
            early = [each for each in news.submissions if rng.random() < 0.5]
            news = replace(news, submissions=early, cursor=cursor)
        return news

    def advance(self, site: sdk.Site) -> None:
        super().advance(site)
        if self._faults.delay:
            with self.desk() as desk:
                late = desk.totals.notes.pop("delayed", [])
                self.apply(desk, [_CODECS[kind].validate_python(body) for kind, body in late])

    def _dice(self) -> Random:
        elapsed = round(self.now() - self.context.started_at) if self._faults != Faults() else 0
        return Random(f"faults {self.crowd.seed} {elapsed} {next(self._calls)}")

    def _maybe_fail(self, rng: Random) -> None:
        if rng.random() < self._faults.lose_replies:
            raise sdk.MarketUnavailableError("The market did not reply.")
