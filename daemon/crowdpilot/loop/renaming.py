"""A market under `[markets]`, whose workers' ids carry its name on our side and not on its own."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeVar, cast

from pydantic import JsonValue

from crowdpilot import sdk
from crowdpilot.store import keys

_OfWorker = TypeVar("_OfWorker", sdk.Submission, sdk.Charge, sdk.Arrival, sdk.Visit)


def _ours(name: str, value: _OfWorker) -> _OfWorker:
    return replace(value, worker=keys.worker_key(name, value.worker))


class _RenamedSite:
    def __init__(self, site: sdk.Site, name: str) -> None:
        self._site, self._name = site, name

    def next_page(self, visit: sdk.Visit) -> sdk.Page | sdk.NoPage:
        return self._site.next_page(_ours(self._name, visit))

    def next_pages(self, visits: Sequence[sdk.Visit]) -> Sequence[sdk.Page | sdk.NoPage]:
        return self._site.next_pages([_ours(self._name, it) for it in visits])

    def record(self, submission: sdk.Submission) -> None:
        self._site.record(_ours(self._name, submission))


class Renamed(sdk.SimulatedMarket):
    def __init__(self, market: sdk.Market, name: str) -> None:
        self._market, self._name = market, name
        self._suffix = keys.worker_key(name, "")

    def perform(self, intents: Sequence[sdk.Intent]) -> Mapping[str, sdk.Outcome]:
        return self._market.perform([self._theirs(it) for it in intents])

    def find(self, intents: Sequence[sdk.Intent]) -> Mapping[str, sdk.Outcome]:
        return self._market.find([self._theirs(it) for it in intents])

    def repeat_is_harmless(self, intent: sdk.Intent, age_seconds: float) -> bool:
        return self._market.repeat_is_harmless(self._theirs(intent), age_seconds)

    def poll(self, cursor: JsonValue) -> sdk.News:
        news = self._market.poll(cursor)
        return replace(news, submissions=[_ours(self._name, it) for it in news.submissions])

    def statement(self) -> sdk.Statement:
        statement = self._market.statement()
        return replace(
            statement,
            charges=[_ours(self._name, it) for it in statement.charges],
            submissions=[_ours(self._name, it) for it in statement.submissions],
        )

    def greet(self, query: Mapping[str, str]) -> sdk.Arrival | None:
        arrival = self._market.greet(query)
        return arrival and _ours(self._name, arrival)

    def presumed_cost(self, payment: sdk.Pay) -> int | None:
        return self._market.presumed_cost(cast(sdk.Pay, self._theirs(payment)))

    def clean_up(self) -> bool:
        return self._market.clean_up()

    def now(self) -> float:
        return cast(sdk.SimulatedMarket, self._market).now()

    def advance(self, site: sdk.Site) -> float | None:
        return cast(sdk.SimulatedMarket, self._market).advance(_RenamedSite(site, self._name))

    def _theirs(self, intent: sdk.Intent) -> sdk.Intent:
        match intent:
            case sdk.Post(barred=barred):
                return replace(intent, barred=tuple(it.removesuffix(self._suffix) for it in barred))
            case sdk.Extend() | sdk.Withdraw():
                return intent
            case _:
                return replace(intent, worker=intent.worker.removesuffix(self._suffix))
