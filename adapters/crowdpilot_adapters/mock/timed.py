"""The mock market on the wall clock, second by second, as retainer pools and deadlines need.

Like Prolific, it pays whoever comes and gives an abandoned place to the next worker.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from crowdpilot import sdk
from crowdpilot_adapters.mock.crowd import Crowd, CrowdOptions
from crowdpilot_adapters.simulation.desk import Desk, as_asked, work_key
from crowdpilot_adapters.simulation.market import BookedMarket

_IDLE_SECONDS = 3600
#: A straggler takes this much longer.
_STRAGGLE_SECONDS = 300
_STILL_WAITING = (sdk.NoPage.WAITING, sdk.NoPage.ALERTED, sdk.NoPage.READY)


class Timing(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    #: The mean time for an open place to be taken. It is exponentially distributed.
    recruit_time: sdk.Duration = 60
    #: The median time to come back to an alert, and to start once precruited.
    reaction_time: sdk.Duration = 2
    ready_reaction_time: sdk.Duration = 0.5
    #: The share of alerts that go unheard.
    missed_alerts: Annotated[float, Field(ge=0, le=0.9)] = 0.05


@dataclass(frozen=True)
class Guest:
    """A worker holding a place. Each step is stored, so that a crash only repeats the last."""

    worker: str
    listing: int
    posting: str
    place: str
    came_at: float
    #: "waiting", "alerted", "ready", "working", "finished" or "gone".
    step: str = "waiting"
    #: When they will answer the alert, or hand the page in.
    acts_at: float | None = None
    answers: dict[str, str | None] | None = None

    def is_due(self, now: float) -> bool:
        return self.acts_at is not None and self.acts_at <= now

    def submission(self, now: float) -> sdk.Submission:
        return sdk.Submission(
            place=self.place,
            worker=self.worker,
            posting=self.posting,
            answers=self.answers,
            submitted_at=now,
        )


class TimedMarket(BookedMarket):
    def __init__(
        self, adapter: sdk.Adapter, context: sdk.MarketContext, crowd: CrowdOptions, timing: Timing
    ) -> None:
        super().__init__(adapter, context)
        self.crowd, self._timing = Crowd(crowd, context), timing

    def now(self) -> float:
        return self.context.wall_clock()

    def crowd_is_gone(self, desk: Desk) -> bool:
        return self.crowd.workers.keys() <= set(desk.totals.excluded)

    def truth(self, questions: Sequence[tuple[str, str]]) -> Mapping[tuple[str, str], JsonValue]:
        return self.crowd.invented_truth(questions) | self.crowd.given_truth(questions)

    def advance(self, site: sdk.Site) -> float:
        now = self.now()
        with self.desk() as desk:
            self._recruit(desk, now)
            before = _guests(desk)
        after = self._play(site, list(before.values()), now)
        with self.desk() as desk:
            guests = _guests(desk)
            # Another runner may have played the same steps meanwhile.
            guests |= {it.place: it for it in after if guests.get(it.place) == before[it.place]}
            has_news = _see_off(desk, guests, now)
            timers = [at for each in desk.totals.notes["coming"].values() for at in each]
        timers += [it.acts_at for it in guests.values() if it.acts_at]
        beat = self.context.heartbeat_seconds if guests else None
        return now if has_news else min([now + (beat or _IDLE_SECONDS), *timers])

    def _recruit(self, desk: Desk, now: float) -> None:
        notes, guests = desk.totals.notes, _guests(desk)
        planned, coming = notes.get("coming", {}), {}
        for listing in desk.open_listings():
            times = planned.get(listing.key, [])[: listing.vacancies]
            while len(times) < listing.vacancies:
                times.append(now + self._dice(desk).expovariate(1 / self._timing.recruit_time))
            coming[listing.key] = [at for at in times if at > now]
            for _ in range(len(times) - len(coming[listing.key])):
                away = {*desk.totals.excluded, *(it.worker for it in guests.values())}
                if free := [name for name in self.crowd.workers if name not in away]:
                    worker, place = (
                        self._dice(desk).choice(free),
                        f"{listing.number}-{notes['draws']}",
                    )
                    guests[place] = Guest(worker, listing.number, listing.key, place, now)
                    # A bonus can be paid on a place from the moment that it is taken.
                    desk.entries[work_key(place, worker)] = listing.place_cents
                    listing.working += 1
                    desk.touch(listing)
        notes.update(coming=coming, guests=[vars(it) for it in guests.values()])

    def _dice(self, desk: Desk) -> Random:
        draws = desk.totals.notes["draws"] = desk.totals.notes.get("draws", 0) + 1
        return Random(f"timed {self.crowd.seed} {draws}")

    def _play(self, site: sdk.Site, guests: Sequence[Guest], now: float) -> list[Guest]:
        played = []
        for guest in guests:
            if guest.step == "working" and guest.is_due(now):
                if guest.answers is not None:
                    site.record(guest.submission(now))
                played.append(replace(guest, step="gone" if guest.answers is None else "finished"))
        watching = [it for it in guests if it.step != "working"]
        visits = [
            sdk.Visit(
                place=it.place,
                worker=it.worker,
                posting=it.posting,
                arrived_at=now,
                answers_alert=it.is_due(now),
            )
            for it in watching
        ]
        pages = site.next_pages(visits) if visits else []
        return played + [self._react(*each, now) for each in zip(watching, pages, strict=True)]

    def _react(self, guest: Guest, page: sdk.Page | sdk.NoPage, now: float) -> Guest:
        rng, timing = Random(f"{self.crowd.seed} {guest.place} {guest.step}"), self._timing
        if isinstance(page, sdk.Page):
            return self._work_on(
                guest, page, now + timing.ready_reaction_time * (guest.step == "ready"), rng
            )
        if page not in _STILL_WAITING:
            return replace(guest, step="finished")
        if page is sdk.NoPage.READY:
            return replace(guest, step="ready", acts_at=None)
        if page is sdk.NoPage.ALERTED and guest.step == "waiting":
            delay = rng.lognormvariate(math.log(timing.reaction_time), 0.5)
            return replace(
                guest,
                step="alerted",
                acts_at=None if rng.random() < timing.missed_alerts else now + delay,
            )
        return guest

    def _work_on(self, guest: Guest, page: sdk.Page, start: float, rng: Random) -> Guest:
        options, worker, asked = (
            self.crowd.options,
            self.crowd.workers[guest.worker],
            as_asked(page.questions),
        )
        seconds = self.crowd.seconds_for(worker, len(asked), rng)
        seconds += _STRAGGLE_SECONDS * (rng.random() < options.stragglers)
        answers = self.crowd.answer(worker, asked, self.crowd.truths(asked), rng)
        gives_up = rng.random() < options.drop_outs
        return replace(
            guest, step="working", acts_at=start + seconds, answers=None if gives_up else answers
        )


def _guests(desk: Desk) -> dict[str, Guest]:
    return {each["place"]: Guest(**each) for each in desk.totals.notes.get("guests", [])}


def _see_off(desk: Desk, guests: dict[str, Guest], now: float) -> bool:
    """Return whether anyone left."""
    leaving = [
        guests.pop(place) for place, it in list(guests.items()) if it.step in ("finished", "gone")
    ]
    listings = desk.listings([it.listing for it in leaving])
    for guest in leaving:
        listing = listings[guest.listing]
        listing.working -= 1
        if guest.step == "finished":
            told = replace(guest.submission(now), answers=None, seconds=now - guest.came_at)
            desk.accept(listing, told)
        desk.touch(listing)
    desk.totals.notes["guests"] = [vars(it) for it in guests.values()]
    return bool(leaving)
