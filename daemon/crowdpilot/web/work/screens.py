"""The work site's pages, as HTML."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import urlsplit

from jinja2 import Environment, PackageLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup

from crowdpilot import sdk
from crowdpilot.campaign.outlets import Outlet
from crowdpilot.control.links import can_invite, personal_link
from crowdpilot.loop import crowd, entry
from crowdpilot.loop.runtime import Runtime
from crowdpilot.reports.earnings import Earnings
from crowdpilot.store import keys, tables
from crowdpilot.web.work import exhibits
from crowdpilot.web.work.tickets import Ticket

#: With no `frame-ancestors`, as markets show the site in a frame.
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' https: http: data:; "
    "media-src 'self' https: http:; frame-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'self'"
)
#: Those that are the campaign's doing, after which a worker may come back.
_PASSING = (None, sdk.NoPage.NOTHING_LEFT, sdk.NoPage.PAUSED, sdk.NoPage.RELEASED)
#: Those that earn the completion code even with no question done.
_NO_WORK_TO_GIVE = (sdk.NoPage.NOTHING_LEFT, sdk.NoPage.ENDED, sdk.NoPage.RELEASED)

_MARKDOWN = MarkdownIt("js-default", {"breaks": True})


@lru_cache(maxsize=256)
def _markdown(text: str) -> Markup:
    # Raw HTML is off, so every "<a " is the renderer's. Following a link must not lose the page.
    return Markup(_MARKDOWN.render(text).replace("<a ", '<a target="_blank" '))


def _fill(phrase: str, **values: object) -> str:
    for name, value in values.items():
        phrase = phrase.replace(f"{{{name}}}", str(value))
    return phrase


_TEMPLATES = Environment(
    loader=PackageLoader(__package__ or ""),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters.update(markdown=_markdown, fill=_fill, money=sdk.format_money)
_TEMPLATES.globals.update(NONE_OF_THESE=sdk.NONE_OF_THESE)


@dataclass
class Screen:
    html: str
    status: int = 200
    policy: str = POLICY
    #: Remembers a volunteer.
    cookie: str | None = None


def _letting_post(screen: Screen, arrival: sdk.Arrival | None) -> Screen:
    if arrival and arrival.submit_to:
        # The market may redirect the form to another of its hosts.
        target = urlsplit(arrival.submit_to)
        screen.policy += f" https: {target.scheme}://{target.netloc}"
    return screen


@dataclass(frozen=True)
class Screens:
    campaign: tables.Campaign
    runtime: Runtime
    member: crowd.Member | None
    read_progress: Callable[[], float]
    #: Whose door this is.
    market: str = ""
    #: Whose questions a page holds, if a shared pool shows another campaign's.
    caller: "Screens | None" = None

    @property
    def outlet(self) -> Outlet:
        return self.runtime.lineup.outlets[self.market]

    @property
    def terms(self) -> str:
        """Names the consent text, so that a tick agrees to the one that was shown."""
        return keys.terms_key(self.runtime.lineup.spec.site.consent)

    def welcome(self, ticket: Ticket, *, consent: bool) -> Screen:
        terms = self.terms if consent else ""
        return self._render("welcome", ticket, terms=terms, progress=self._progress())

    def quiz(self, ticket: Ticket) -> Screen:
        blocks = exhibits.blocks(self.campaign, self.runtime, entry.quiz_questions(self.runtime))
        return self._render(
            "page", ticket, blocks=blocks, is_quiz=True, market=None, can_stop=False
        )

    def page(self, ticket: Ticket, questions: Sequence[sdk.PageQuestion]) -> Screen:
        arrival, source = ticket.arrival, self.caller or self
        via_market = (
            arrival if arrival and arrival.submit_to and not self.campaign.pool_id else None
        )
        screen = self._render(
            "page",
            ticket,
            blocks=exhibits.blocks(source.campaign, source.runtime, questions),
            is_quiz=False,
            market=via_market,
            can_stop=self._is_volunteer(arrival),
        )
        return _letting_post(screen, via_market)

    def seat(
        self, ticket: Ticket, state: sdk.NoPage, wage_cents: int, shift_seconds: float
    ) -> Screen:
        wage = wage_cents and sdk.format_money(wage_cents)
        return self._render(
            "seat",
            ticket,
            state=state.value,
            can_stop=not self.outlet.abilities.collects_answers,
            wage=wage,
            minutes=f"{shift_seconds / 60:.3g}",
        )

    def finish(
        self,
        arrival: sdk.Arrival | None,
        reason: sdk.NoPage | None,
        *,
        saved: bool = False,
        earnings: Earnings | None = None,
        phrase: str = "",
        is_unearned: bool = False,
    ) -> Screen:
        """With no `reason`, the worker has stopped, or finished their place."""
        member, is_volunteer = self.member, self._is_volunteer(arrival)
        phrase = phrase or (reason.name.lower() if reason else "stopped" if is_volunteer else "")
        if reason is sdk.NoPage.EXCLUDED and member and member.excluded == entry.FAILED_QUIZ:
            phrase = "quiz_failed"
        send_off = None
        is_paid_anyway = self.outlet.abilities.pays_arrivals
        if (
            member
            and not is_unearned
            and (member.seen or is_paid_anyway or reason in _NO_WORK_TO_GIVE)
        ):
            code = keys.personal_code(self.campaign.secret, member.key)
            send_off = self.outlet.adapter.send_off(code)
        may_return = member and is_volunteer and reason in _PASSING
        # A pool's pages come to us, so the worker has yet to tell such a market.
        has_sat = self.campaign.pool_id and reason in (None, sdk.NoPage.RELEASED)
        via_market = (
            arrival if has_sat and not is_unearned and arrival and arrival.submit_to else None
        )
        screen = self._render(
            "finish",
            Ticket(arrival, "welcome"),
            phrase=phrase,
            saved=saved,
            send_off=send_off,
            give_back=bool(arrival and reason and not (is_volunteer or send_off or via_market)),
            market=via_market,
            earnings=earnings,
            is_thanked=not reason or has_sat or (member and member.seen),
            own_link=member and may_return and personal_link(self.campaign, member.key),
            progress=self._progress() if may_return else None,
        )
        return _letting_post(screen, via_market)

    def wait(self, ticket: Ticket, *, saved: bool) -> Screen:
        if self.runtime.lineup.workflow:
            seconds = 2 if saved else 5
            return self._render("wait", ticket, saved=saved, phrase="next_step", seconds=seconds)
        return self._render("wait", ticket, saved=saved, phrase="wait", seconds=8)

    def refusal(self, phrase: str, status: int, detail: str = "") -> Screen:
        screen = self._render("refusal", None, phrase=phrase, detail=detail)
        screen.status = status
        return screen

    def _is_volunteer(self, arrival: sdk.Arrival | None) -> bool:
        return arrival is not None and can_invite(self.outlet)

    def _progress(self) -> int | None:
        has_an_end = can_invite(self.outlet) and not self.campaign.pool_id
        return int(100 * self.read_progress()) if has_an_end else None

    def _render(self, name: str, ticket: Ticket | None, **values: object) -> Screen:
        spec = self.runtime.lineup.spec
        html = _TEMPLATES.get_template(f"{name}.html").render(
            site=spec.site,
            words=spec.site.words,
            title=spec.site.title or spec.name,
            instructions=(self.caller or self).runtime.lineup.spec.instructions,
            ticket=ticket and ticket.sign(self.campaign.secret),
            is_preview=ticket is not None and ticket.arrival is None,
            member=self.member,
            limit=self.campaign.responses_per_worker if self.outlet.abilities.walk_in else None,
            longest_comment=sdk.Remark.MAX_CHARACTERS,
            **values,
        )
        return Screen(html)
