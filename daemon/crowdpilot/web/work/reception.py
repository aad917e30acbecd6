"""One campaign's visitors: who they are, and which screen comes next."""

import secrets
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from crowdpilot import sdk
from crowdpilot.loop import crowd, entry
from crowdpilot.loop.leasing import HELD_BY_WORKER, closed_door, objection_to
from crowdpilot.loop.runtime import Engine
from crowdpilot.loop.site import Serving, WorkSite
from crowdpilot.reports.earnings import read_earnings
from crowdpilot.reports.progress import share_complete
from crowdpilot.store import keys, signing
from crowdpilot.store.view import View
from crowdpilot.web.guards import RateLimit
from crowdpilot.web.work import previews
from crowdpilot.web.work.screens import Screen, Screens
from crowdpilot.web.work.tickets import Ticket

FORMS_PER_WORKER_MINUTE = 6000
NEWCOMERS_PER_ADDRESS_MINUTE = 600
#: How long a worker is kept waiting before they are told that nothing is left.
WAIT_SECONDS = 180
#: Less where the market's clock is running, as waiting would lower their hourly pay.
PAID_WAIT_SECONDS = 15

#: A form's fields, and the address that it came from.
SentForm = tuple[Mapping[str, str], str]


@dataclass(frozen=True)
class NextPage:
    arrival: sdk.Arrival
    finished: sdk.Submission | None = None
    waiting_since: float | None = None


class Reception:
    def __init__(self, engine: Engine, campaign_id: int, secret: str, market: str = "") -> None:
        self._market = market
        self._engine = engine
        self.campaign_id = campaign_id
        self._secret = secret
        self._site = WorkSite(engine, campaign_id)
        self._forms = RateLimit(FORMS_PER_WORKER_MINUTE)
        self._newcomers = RateLimit(NEWCOMERS_PER_ADDRESS_MINUTE)
        self._progress, self._progress_stale_at = 0.0, -float("inf")

    def identify(self, query: Mapping[str, str]) -> sdk.Arrival | Screen | None:
        """Ask the market who has come, if it names them. That may take a call over the network."""
        with self._engine.view(self.campaign_id) as view:
            screens = self._screens(view)
        door = screens.outlet.adapter.door
        if not door or door.admits != "named" or self._is_preview(query):
            return None
        try:
            return screens.runtime.market_named(self._market).greet(query)
        except sdk.InputError as error:
            return screens.refusal("bad_link", 400, str(error))
        except sdk.MarketUnavailableError:
            return screens.refusal("market_away", 503)

    def arrive(self, query: Mapping[str, str], cookie: str, named: sdk.Arrival | None) -> Screen:
        """Answer the link. A newcomer leaves no record until they press Start."""
        with self._engine.view(self.campaign_id) as view:
            screens = self._screens(view)
        runtime, door = screens.runtime, screens.outlet.adapter.door
        if self._is_preview(query):
            return screens.welcome(Ticket(None, "welcome"), consent=True)
        if door is None:
            return screens.refusal("bad_link", 404)
        if door.admits == "named":
            return self._greet(named) if named else self._preview_page(query.get("posting", ""))

        worker = signing.verify(self._secret, "person", query.get("me", cookie))
        if "me" in query and not worker:
            return screens.refusal("bad_link", 400)
        worker = worker or keys.worker_key(self._market, entry.ANONYMOUS + secrets.token_hex(6))
        if entry.is_uninvited(runtime, worker):
            return screens.refusal("needs_invitation", 403)
        screen = self._greet(sdk.Arrival(worker=worker))
        screen.cookie = signing.sign(self._secret, "person", worker)
        return screen

    def proceed(self, forms: Sequence[SentForm]) -> list[Screen]:
        """Answer forms. Those that came together share one commit, and most of its statements."""
        steps = [self._take(*each) for each in forms]
        served = iter(self._serve([each for each in steps if isinstance(each, NextPage)]))
        return [next(served) if isinstance(each, NextPage) else each for each in steps]

    def _take(self, form: Mapping[str, str], address: str) -> Screen | NextPage:
        ticket = Ticket.read(self._secret, form.get("ticket", ""))
        if ticket is None:
            return self.refuse("bad_link", 403)
        if ticket.arrival is None:
            return self._go_through_preview(ticket)
        if not self._forms.allows(ticket.arrival.worker):
            return self.refuse("too_fast", 429)
        if ticket.step in ("welcome", "quiz"):
            return self._enter(ticket.arrival, ticket, form, address) or NextPage(ticket.arrival)
        return self._carry_on(ticket.arrival, ticket, form)

    def _carry_on(
        self, arrival: sdk.Arrival, ticket: Ticket, form: Mapping[str, str]
    ) -> Screen | NextPage:
        if ticket.step == "wait":
            return NextPage(arrival, waiting_since=float(ticket.turn))
        return self._hand_in(arrival, ticket.turn, form)

    def refuse(self, phrase: str, status: int) -> Screen:
        with self._engine.view(self.campaign_id) as view:
            return self._screens(view).refusal(phrase, status)

    def _is_preview(self, query: Mapping[str, str]) -> bool:
        return bool(signing.verify(self._secret, "preview", query.get("preview", "")))

    def _greet(self, arrival: sdk.Arrival) -> Screen:
        with self._engine.view(self.campaign_id) as view:
            stored = crowd.find(view, [arrival.worker]).get(arrival.worker)
            member = stored or crowd.Member(-1, arrival.worker)
            screens = self._screens(view, member)
            needs_consent = entry.needs_consent(screens.runtime, member)
            is_ready = stored and not (needs_consent or entry.needs_quiz(screens.runtime, member))
            if not (
                is_ready and (arrival.place or view.rows(HELD_BY_WORKER, worker=member.number))
            ):
                reason = closed_door(view) or objection_to(view, screens.runtime, member)
                # A completion code must match a worker in the export, whom pressing Start enrols.
                has_code = stored or screens.outlet.abilities.pays_arrivals
                if reason and (has_code or not screens.outlet.adapter.send_off("")):
                    return screens.finish(arrival, reason)
                return screens.welcome(Ticket(arrival, "welcome"), consent=needs_consent)
        return self._serve([NextPage(arrival)])[0]

    def _enter(
        self, arrival: sdk.Arrival, ticket: Ticket, form: Mapping[str, str], address: str
    ) -> Screen | None:
        """Take consent or a quiz. Return the screen that still bars the way, if one does."""
        with self._engine.change(self.campaign_id, self._engine.wall()) as change:
            if not (crowd.find(change, [arrival.worker]) or self._newcomers.allows(address)):
                return self._screens(change).refusal("too_fast", 429)
            runtime = self._engine.runtime(change)
            member = crowd.enrol(change, [arrival.worker])[arrival.worker]
            screens = self._screens(change, member)
            if entry.needs_consent(runtime, member):
                if form.get("agree") != screens.terms:
                    return screens.welcome(Ticket(arrival, "welcome"), consent=True)
                entry.record_consent(change, runtime, member)
            is_new_attempt = ticket.step == "quiz" and ticket.turn == str(member.quiz_attempts)
            if is_new_attempt and entry.needs_quiz(runtime, member):
                entry.mark_quiz(change, runtime, member, form)
            if entry.needs_quiz(runtime, member):
                return screens.quiz(Ticket(arrival, "quiz", str(member.quiz_attempts)))
        return None

    def _hand_in(
        self, arrival: sdk.Arrival, place: str, form: Mapping[str, str]
    ) -> Screen | NextPage:
        if arrival.submit_to:
            return self.refuse("bad_link", 400)
        finished = self._submission(arrival, place, form)
        if "stop" not in form and arrival.place is None:
            return NextPage(arrival, finished)
        self._site.record(finished)
        return self._see_off(arrival, None, saved=True)

    def _see_off(
        self,
        arrival: sdk.Arrival,
        reason: sdk.NoPage | None,
        *,
        saved: bool = False,
        phrase: str = "",
        is_unearned: bool = False,
    ) -> Screen:
        with self._engine.view(self.campaign_id) as view:
            screens = self._screens(view, crowd.find(view, [arrival.worker])[arrival.worker])
            earnings = read_earnings(view, screens.runtime, arrival)
        return screens.finish(
            arrival, reason, saved=saved, earnings=earnings, phrase=phrase, is_unearned=is_unearned
        )

    def _submission(
        self, arrival: sdk.Arrival, place: str, form: Mapping[str, str]
    ) -> sdk.Submission:
        return sdk.Submission(
            place=place,
            worker=arrival.worker,
            answers=form,
            remarks=sdk.Remark.from_form(form),
            submitted_at=self._engine.wall(),
        )

    def _serve(self, wishes: Sequence[NextPage]) -> list[Screen]:
        now = self._engine.wall()
        visits = [
            sdk.Visit(place=it.place, worker=it.worker, posting=it.posting, arrived_at=now)
            for it in (each.arrival for each in wishes)
        ]
        finished = [each.finished for each in wishes if each.finished]
        return list(map(self._show, wishes, self._site.serve(visits, finished))) if wishes else []

    def _show(self, wish: NextPage, served: Serving) -> Screen:
        screens = Screens(
            served.campaign, served.runtime, served.member, self._read_progress, self._market
        )
        saved, now = wish.finished is not None, self._engine.wall()
        since = wish.waiting_since or now
        patience = PAID_WAIT_SECONDS if screens.outlet.abilities.pays_arrivals else WAIT_SECONDS
        # The pages that are out will bring follow-ups, or come back.
        if (
            served.page is sdk.NoPage.NOTHING_LEFT
            and _may_get_work(served, saved=saved)
            and now < since + patience
        ):
            return screens.wait(Ticket(wish.arrival, "wait", str(since)), saved=saved)
        if isinstance(served.page, sdk.NoPage):
            return screens.finish(wish.arrival, served.page, saved=saved)
        return screens.page(Ticket(wish.arrival, "page", served.place), served.page.questions)

    def _go_through_preview(self, ticket: Ticket) -> Screen:
        with self._engine.view(self.campaign_id) as view:
            screens = self._screens(view)
        if ticket.step == "welcome" and "quiz" in screens.runtime.attachments:
            return screens.quiz(Ticket(None, "quiz"))
        return self._preview_page(turn=int(ticket.turn or 0) + 1 if ticket.step == "page" else 0)

    def _preview_page(self, posting: str = "", turn: int = 0) -> Screen:
        with self._engine.view(self.campaign_id) as view:
            screens = self._screens(view)
            turn = previews.turn_of(view, screens.runtime, posting) if posting else turn
            page = previews.page(view, screens.runtime, turn)
        if page is None:
            return screens.finish(None, None)
        return screens.page(Ticket(None, "page", str(turn)), page)

    def _screens(self, view: View, member: crowd.Member | None = None) -> Screens:
        return Screens(
            view.campaign, self._engine.runtime(view), member, self._read_progress, self._market
        )

    def _read_progress(self) -> float:
        if (started := time.monotonic()) > self._progress_stale_at:
            with self._engine.view(self.campaign_id) as view:
                self._progress = share_complete(view)
            # It reads every open ask, so a large campaign's is read seldom.
            self._progress_stale_at = started + 500 * (time.monotonic() - started)
        return self._progress


def _may_get_work(served: Serving, *, saved: bool) -> bool:
    if served.runtime.lineup.workflow or served.runtime.lineup.spec.stages:
        # The next ticks make questions from the page that has just come in.
        return saved or served.campaign.pending > 0
    return served.campaign.pending > 0 and served.member.seen < served.questions
