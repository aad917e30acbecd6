"""A retainer pool's visitors, who wait between the welcome and their page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import cast

from crowdpilot import sdk
from crowdpilot.loop import collect
from crowdpilot.loop.pool import seats
from crowdpilot.loop.pool.lobby import Attendance, Lobby, told
from crowdpilot.loop.runtime import Engine, Runtime
from crowdpilot.store.tables import SeatState
from crowdpilot.web.work.reception import NextPage, Reception
from crowdpilot.web.work.screens import Screen
from crowdpilot.web.work.tickets import Ticket

#: Tells the waiting page to fetch the next screen.
OVER = "over"
#: Proxies cut a request that is silent for much longer.
_LONGEST_HOLD_SECONDS = 25


def as_heard(state: str) -> str:
    """A seat's state, for the waiting page."""
    return told(state) or OVER


@dataclass(frozen=True)
class Heartbeat:
    arrival: sdk.Arrival
    #: The seat's topic on the bell.
    seat_key: str


class WaitingRoom(Reception):
    def __init__(self, engine: Engine, campaign_id: int, secret: str, market: str = "") -> None:
        super().__init__(engine, campaign_id, secret, market)
        self._lobby = Lobby(engine, campaign_id)
        with engine.view(campaign_id) as view:
            self._runtime = engine.runtime(view)
        engine.bell.start()

    @property
    def hold_seconds(self) -> float:
        return min(seats.terms(self._runtime).heartbeat, _LONGEST_HOLD_SECONDS)

    def heartbeat_in(self, token: str) -> Heartbeat | None:
        """Reads nothing from the store. None if the ticket is not a seat's, or comes too often."""
        ticket = Ticket.read(self._secret, token)
        if not (ticket and ticket.arrival and ticket.step == "seat"):
            return None
        worker = ticket.arrival.worker
        key = collect.submission_key(self._runtime, ticket.turn, worker)
        return (
            Heartbeat(replace(ticket.arrival, place=ticket.turn), key)
            if self._forms.allows(worker)
            else None
        )

    def hear(self, beats: Sequence[Heartbeat]) -> list[str]:
        found = self._lobby.attend([self._visit(each.arrival) for each in beats])
        self._runtime = found[0].runtime
        return [
            OVER if isinstance(it.seat, sdk.NoPage) else as_heard(it.seat.state) for it in found
        ]

    def _carry_on(
        self, arrival: sdk.Arrival, ticket: Ticket, form: Mapping[str, str]
    ) -> Screen | NextPage:
        is_staying = arrival.place is None and "stop" not in form
        if ticket.step == "page":
            self._lobby.record(self._submission(arrival, ticket.turn, form))
            return NextPage(arrival) if is_staying else self._see_off(arrival, None, saved=True)
        visit = self._visit(replace(arrival, place=ticket.turn))
        (found,) = self._lobby.attend(
            [replace(visit, answers_alert="back" in form)], leaving="stop" in form
        )
        return self._screen_for(arrival, found)

    def _serve(self, wishes: Sequence[NextPage]) -> list[Screen]:
        arrivals = [each.arrival for each in wishes]
        found = self._lobby.attend(list(map(self._visit, arrivals))) if arrivals else []
        return list(map(self._screen_for, arrivals, found))

    def _visit(self, arrival: sdk.Arrival) -> sdk.Visit:
        return sdk.Visit(
            place=arrival.place,
            worker=arrival.worker,
            posting=arrival.posting,
            arrived_at=self._engine.wall(),
        )

    def _screen_for(self, arrival: sdk.Arrival, found: Attendance) -> Screen:
        if isinstance(seat := found.seat, sdk.NoPage):
            return self._see_off(arrival, seat)
        if seat.state == SeatState.LEFT:
            return self._end_shift(arrival, seat.ending, found.runtime)
        with self._engine.view(self.campaign_id) as view:
            screens = self._screens(view, found.member)
        if isinstance(page := self._lobby.page_of(seat), sdk.NoPage):
            shift = seats.terms(found.runtime).shift
            return screens.seat(Ticket(arrival, "seat", seat.place), page, seat.wage_cents, shift)
        with self._engine.view(cast(int, seat.caller_id)) as view:
            screens = replace(screens, caller=self._screens(view))
        return screens.page(Ticket(arrival, "page", seat.place), page.questions)

    def _end_shift(self, arrival: sdk.Arrival, ending: str, runtime: Runtime) -> Screen:
        if ending == seats.Ending.DONE:
            return self._see_off(arrival, None, saved=True)
        is_missed = ending == seats.Ending.MISSED
        # Or sitting down and getting up again would earn the code.
        is_unearned = ending == seats.Ending.STOPPED or (
            is_missed and runtime.lineup.abilities.walk_in
        )
        return self._see_off(
            arrival, sdk.NoPage.RELEASED, phrase="missed_alert" * is_missed, is_unearned=is_unearned
        )
