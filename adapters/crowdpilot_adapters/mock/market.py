"""The workers' side of the mock market. Time moves in rounds, with a tick between them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from random import Random
from typing import Any

from pydantic import JsonValue

from crowdpilot import sdk
from crowdpilot_adapters.mock.crowd import Crowd, CrowdOptions, Worker
from crowdpilot_adapters.mock.drift import Mood
from crowdpilot_adapters.simulation.desk import Asked, Desk, Listing, as_asked
from crowdpilot_adapters.simulation.market import BookedMarket

ROUND_SECONDS = 300
_AMPLE_CENTS = 1e6


@dataclass
class Turn:
    """A worker holding a place. Each step is stored, so that a crash only repeats the last."""

    worker: str
    listing: int
    posting: str
    place: str
    started_at: float
    time_allowed: float
    #: Set once the worker has a page.
    ends_at: float | None = None
    #: None if the worker will abandon it.
    answers: dict[str, str | None] | None = None
    #: Known only where the crowd drifts.
    cents_per_question: float = 0

    def submission(self) -> sdk.Submission:
        ends_at = self.ends_at or self.started_at
        return sdk.Submission(
            place=self.place,
            worker=self.worker,
            posting=self.posting,
            answers=self.answers,
            submitted_at=ends_at,
            seconds=ends_at - self.started_at,
        )


class MockMarket(BookedMarket):
    def __init__(
        self, adapter: sdk.Adapter, context: sdk.MarketContext, crowd: CrowdOptions
    ) -> None:
        super().__init__(adapter, context)
        self.crowd = Crowd(crowd, context)
        self._mood = crowd.drift and Mood(crowd.drift, self.crowd.seed, context.started_at)
        self._hosted = adapter.abilities.hosted
        # Whoever one stage had no work for may find some in the next.
        self._refusals = f"turned away from {next(iter(context.templates))}"

    def advance(self, site: sdk.Site) -> None:
        with self.desk() as desk:
            turns = _turns(desk)
            self._seat_arrivals(desk, turns)
            desk.totals.clock += ROUND_SECONDS
            _keep(desk, turns.values())
            listings = desk.listings(
                [turn.listing for turn in turns.values() if turn.ends_at is None]
            )

        pages = {
            worker: self._page_for(turn, listings, site)
            for worker, turn in turns.items()
            if turn.ends_at is None
        }
        given = self.crowd.truths([asked for page in pages.values() for asked in page])
        for worker, page in pages.items():
            self._work_on(turns[worker], page, given)
        with self.desk() as desk:
            ended = _store_work(desk, turns)
        # The site hears only what the books hold, so the two agree whoever runs this.
        for turn in ended if self._hosted else ():
            if turn.answers is not None:
                site.record(turn.submission())
        with self.desk() as desk:
            self._end_turns(desk, ended)

    def crowd_is_gone(self, desk: Desk) -> bool:
        first = next(desk.open_listings(), None) if desk.totals.excluded or self._hosted else None
        if first is None:
            return False
        # A lapsed page returns its questions, so only refusals after that time are final.
        quiet_from = desk.totals.notes.get("last_work", 0) + first.work_seconds + 2 * ROUND_SECONDS
        spent = {
            name
            for name, at in desk.totals.notes.get(self._refusals, {}).items()
            if at > quiet_from
        }
        return not _turns(desk) and self.crowd.workers.keys() <= spent.union(desk.totals.excluded)

    def truth(self, questions: Sequence[tuple[str, str]]) -> Mapping[tuple[str, str], JsonValue]:
        return self.crowd.invented_truth(questions) | self.crowd.given_truth(questions)

    def _post(self, desk: Desk, post: sdk.Post) -> dict[str, Any] | sdk.Refused:
        effect = super()._post(desk, post)
        if self._mood and isinstance(effect, dict):
            questions = len(post.page.questions) if post.page else post.offer.page_size
            desk.entries[f"pay/{effect['listing']}"] = post.offer.reward_cents / questions
        return effect

    def _seat_arrivals(self, desk: Desk, turns: dict[str, Turn]) -> None:
        clock, excluded = desk.totals.clock, set(desk.totals.excluded)
        queue = _Queue(self._takeable(desk, self.crowd.workers.keys() - excluded))
        rng = Random(f"{self.crowd.seed} {round(clock - self.context.started_at)}")

        @cache
        def pay_of(number: int) -> float:
            key = f"pay/{number}"
            # A posting from before the crowd was made to drift keeps its takers.
            return float(desk.books.get([key]).get(key, _AMPLE_CENTS)) if self._mood else 0

        def tempts(fussiness: float, each: Listing) -> bool:
            return not self._mood or fussiness < self._mood.turnout(clock, pay_of(each.number))

        for share, worker in self.crowd.arrivals(rng):
            is_tempted = partial(tempts, rng.random() if self._mood else 0)
            if (
                worker.name in turns
                or worker.name in excluded
                or not (listing := queue.first_for(worker, is_tempted))
            ):
                continue
            # Like real markets, this one gives an abandoned place's id to the next taker.
            place = f"{listing.number}-{listing.submitted + listing.working}"
            if self._hosted:
                place += f"-{round(clock - self.context.started_at)}"
            else:
                listing.barred.append(worker.name)
            listing.working += 1
            desk.touch(listing)
            started_at = clock + share * ROUND_SECONDS
            turns[worker.name] = Turn(
                worker.name, listing.number, listing.key, place, started_at, listing.work_seconds
            )
            turns[worker.name].cents_per_question = pay_of(listing.number)

    def _takeable(self, desk: Desk, allowed: set[str]) -> Iterator[Listing]:
        for listing in desk.open_listings():
            if (
                not listing.working
                and 0 < len(allowed) <= len(listing.barred)
                and allowed.issubset(listing.barred)
            ):
                desk.close(listing, unfillable=True)
            elif listing.vacancies > 0:
                yield listing

    def _page_for(
        self, turn: Turn, listings: Mapping[int, Listing], site: sdk.Site
    ) -> Sequence[Asked]:
        if not self._hosted:
            return listings[turn.listing].questions
        visit = sdk.Visit(
            place=turn.place, worker=turn.worker, posting=turn.posting, arrived_at=turn.started_at
        )
        page = site.next_page(visit)
        if isinstance(page, sdk.NoPage):
            return []
        return as_asked(page.questions)

    def _work_on(self, turn: Turn, page: Sequence[Asked], given: Mapping[str, str]) -> None:
        options, worker = self.crowd.options, self.crowd.workers[turn.worker]
        rng = Random(f"{self.crowd.seed} {turn.place} {turn.worker}")
        seconds = self.crowd.seconds_for(worker, len(page), rng)
        if page and rng.random() < options.stragglers:
            seconds += turn.time_allowed
        # A posted market takes an overdue place back; the work site accepts late work.
        if page and (
            rng.random() < options.drop_outs or (seconds > turn.time_allowed and not self._hosted)
        ):
            seconds = turn.time_allowed
        elif page:
            turn.answers = self.crowd.answer(worker, page, given, rng)
            if (mood := self._mood) and not worker.habit:
                care = partial(mood.care, turn.started_at, turn.cents_per_question)
                unread = [each for at, each in enumerate(page) if rng.random() >= care(at)]
                turn.answers |= self.crowd.answer(
                    replace(worker, habit="guesses"), unread, given, rng
                )
        turn.ends_at = turn.started_at + seconds

    def _end_turns(self, desk: Desk, ended: Sequence[Turn]) -> None:
        turns = _turns(desk)
        finished = [turns.pop(turn.worker) for turn in ended if turns.get(turn.worker) == turn]
        listings, notes = desk.listings([turn.listing for turn in finished]), desk.totals.notes
        for turn in sorted(finished, key=lambda each: each.ends_at or 0):
            listing = listings[turn.listing]
            listing.working -= 1
            if turn.answers is not None:
                # A hosted market learns that a place was finished, but not what was said.
                heard = replace(turn, answers=None) if self._hosted else turn
                desk.accept(listing, heard.submission())
            elif not self._hosted:
                listing.barred.remove(turn.worker)
            if turn.ends_at == turn.started_at:
                notes.setdefault(self._refusals, {})[turn.worker] = turn.started_at
            else:
                notes["last_work"] = desk.totals.clock
            desk.touch(listing)
        _keep(desk, turns.values())


class _Queue:
    """The postings that a worker sees, oldest first, read only as far as needed."""

    def __init__(self, listings: Iterator[Listing]) -> None:
        self._unread = listings
        self._read: list[Listing] = []

    def first_for(self, worker: Worker, is_tempted: Callable[[Listing], bool]) -> Listing | None:
        self._read = [each for each in self._read if each.vacancies > 0]
        for listing in self._read:
            if worker.name not in listing.barred and is_tempted(listing):
                return listing
        for listing in self._unread:
            self._read.append(listing)
            if worker.name not in listing.barred and is_tempted(listing):
                return listing
        return None


def _store_work(desk: Desk, worked: Mapping[str, Turn]) -> list[Turn]:
    """Store what workers did, unless another runner already has. Return the turns now over."""
    turns = _turns(desk)
    for name, turn in turns.items():
        if turn.ends_at is None and name in worked and worked[name].started_at == turn.started_at:
            turns[name] = worked[name]
    _keep(desk, turns.values())
    return [t for t in turns.values() if t.ends_at is not None and t.ends_at <= desk.totals.clock]


def _turns(desk: Desk) -> dict[str, Turn]:
    return {each["worker"]: Turn(**each) for each in desk.totals.notes.get("turns", [])}


def _keep(desk: Desk, turns: Iterable[Turn]) -> None:
    desk.totals.notes["turns"] = [vars(turn) for turn in turns]
