"""The requester's side of a simulated market: posting, paying, polling and the statement."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from pydantic import JsonValue

from crowdpilot import sdk
from crowdpilot_adapters.simulation.desk import (
    JOURNAL_PAGE,
    Desk,
    JournalPage,
    Listing,
    as_asked,
    journal_key,
    work_key,
)


class BookedMarket(sdk.SimulatedMarket):
    """`effects/KEY` lists what an intent did: more than one entry means that it was doubled."""

    #: Whether the market recognises a repeated post or payment by its key.
    deduplicates = True
    #: The requester's account, if it can run out.
    funds_cents: int | None = None

    def __init__(self, adapter: sdk.Adapter, context: sdk.MarketContext) -> None:
        self._adapter = adapter
        self.context = context

    @abstractmethod
    def crowd_is_gone(self, desk: Desk) -> bool: ...

    @contextmanager
    def desk(self, *, writing: bool = True) -> Iterator[Desk]:
        with self.context.open_books() as books:
            desk = Desk(books, self.context.started_at)
            yield desk
            if writing:
                desk.save()

    def now(self) -> float:
        with self.desk(writing=False) as desk:
            return desk.totals.clock

    def perform(self, intents: Sequence[sdk.Intent]) -> Mapping[str, sdk.Outcome]:
        with self.desk() as desk:
            return self.apply(desk, intents)

    def apply(self, desk: Desk, intents: Sequence[sdk.Intent]) -> dict[str, sdk.Outcome]:
        known = desk.books.get(key for intent in intents for key in _keys_needed(intent))
        outcomes: dict[str, sdk.Outcome] = {}
        for intent in intents:
            key = _effects_key(intent.key)
            effects = known.get(key, [])
            if not effects or not self.repeat_is_ignored(intent):
                effect = self._take_effect(desk, intent, known)
                if not isinstance(effect, dict):
                    outcomes[intent.key] = effect
                    continue
                effects = desk.entries[key] = known[key] = [*effects, effect]
            outcomes[intent.key] = _done(effects)
        return outcomes

    def repeat_is_ignored(self, intent: sdk.Intent) -> bool:
        return self.deduplicates or not isinstance(intent, sdk.Post | sdk.Pay | sdk.Message)

    def repeat_is_harmless(self, intent: sdk.Intent, age_seconds: float) -> bool:
        return self.repeat_is_ignored(intent)

    def find(self, intents: Sequence[sdk.Intent]) -> Mapping[str, sdk.Outcome]:
        with self.context.open_books() as books:
            found = books.get(_effects_key(intent.key) for intent in intents)
        return {key.removeprefix("effects/"): _done(effects) for key, effects in found.items()}

    def poll(self, cursor: JsonValue) -> sdk.News:
        first = cursor if isinstance(cursor, int) else 0
        with self.desk(writing=False) as desk:
            stored = desk.books.get(map(journal_key, range(first, desk.totals.journal_pages)))
            crowd_gone = self.crowd_is_gone(desk)
        news = _join(dict(sorted(stored.items())))
        return sdk.News(
            submissions=news.submissions,
            closed=news.closed,
            cursor=desk.totals.journal_pages,
            crowd_gone=crowd_gone,
        )

    def statement(self) -> sdk.Statement:
        with self.desk(writing=False) as desk:
            journal, stored = desk.books.scan("journal/"), desk.books.scan("effects/")
            open_postings = [listing.key for listing in desk.open_listings()]
        effects = [
            (key.removeprefix("effects/"), one) for key, each in stored.items() for one in each
        ]
        return sdk.Statement(
            charges=[sdk.Charge(key, **effect) for key, effect in effects if "cents" in effect],
            submissions=_join(journal).submissions,
            postings=[key for key, effect in effects if "listing" in effect],
            open_postings=open_postings,
        )

    def _take_effect(
        self, desk: Desk, intent: sdk.Intent, known: Mapping[str, Any]
    ) -> dict[str, Any] | sdk.TryLater | sdk.Refused:
        match intent:
            case sdk.Post():
                return self._post(desk, intent)
            case sdk.Pay():
                return self._pay(desk, intent, known.get(work_key(intent.place, intent.worker)))
            case sdk.Exclude(worker=worker, excluded=excluded):
                others = [each for each in desk.totals.excluded if each != worker]
                desk.totals.excluded = [*others, worker] if excluded else others
            case sdk.Extend() | sdk.Withdraw():
                numbers = [each["listing"] for each in known.get(_effects_key(intent.posting), [])]
                for listing in desk.listings(numbers[:1]).values():
                    if isinstance(intent, sdk.Withdraw):
                        listing.withdrawn = True
                    elif (more := intent.places - listing.places) > 0:
                        if refusal := self._commit(desk, more * listing.place_cents):
                            return refusal
                        listing.places += more
                    desk.touch(listing)
            case sdk.Message(worker=worker, text=text):
                return {"to": worker, "text": text}
        return {}

    def _post(self, desk: Desk, post: sdk.Post) -> dict[str, Any] | sdk.Refused:
        cents = self._adapter.quote_place(post.offer, post.places)
        if refusal := self._commit(desk, cents * post.places):
            return refusal
        questions = as_asked(post.page.questions if post.page else ())
        number = desk.totals.listings
        desk.totals.listings += 1
        desk.touch(
            Listing(
                number,
                post.key,
                post.places,
                cents,
                post.offer.work_seconds,
                questions,
                list(post.barred),
            )
        )
        return {"listing": number}

    def _pay(
        self, desk: Desk, payment: sdk.Pay, place_cents: int | None
    ) -> dict[str, Any] | sdk.TryLater | sdk.Refused:
        if place_cents is None:
            return sdk.TryLater("The market does not show this submission yet.")
        cents = place_cents
        if payment.bonus_for is not None:
            cents = self._adapter.quote_bonus(payment.cents)
            if refusal := self._commit(desk, cents):
                return refusal
        return {"worker": payment.worker, "place": payment.place, "cents": cents}

    def _commit(self, desk: Desk, cents: int) -> sdk.Refused | None:
        if self.funds_cents is not None and desk.totals.committed_cents + cents > self.funds_cents:
            return sdk.Refused("the account has too little money. Add funds, then resume.")
        desk.totals.committed_cents += cents
        return None


def _effects_key(intent_key: str) -> str:
    return f"effects/{intent_key}"


def _keys_needed(intent: sdk.Intent) -> Iterator[str]:
    yield _effects_key(intent.key)
    if isinstance(intent, sdk.Pay):
        yield work_key(intent.place, intent.worker)
    elif isinstance(intent, sdk.Extend | sdk.Withdraw):
        yield _effects_key(intent.posting)


def _done(effects: Sequence[Mapping[str, Any]]) -> sdk.Done:
    return sdk.Done(effects[-1].get("cents", 0))


def _join(stored: Mapping[str, Any]) -> JournalPage:
    whole = JournalPage()
    for page in map(JOURNAL_PAGE.validate_python, stored.values()):
        whole.submissions += page.submissions
        whole.closed += page.closed
    return whole
