"""The work site's calls. They serve any process, and never wait for a tick or a refit."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace

import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot.loop import asks, collect, crowd, leasing, postings
from crowdpilot.loop.blame import PluginError, blaming
from crowdpilot.loop.runtime import Engine, Runtime
from crowdpilot.store import lease, tables
from crowdpilot.store.tables import (
    pages,
    submissions,
)
from crowdpilot.store.view import Change

#: One tick serves all the submissions of this long, so a busy site is not crowded by ticks.
_GATHER_SECONDS = 0.3

_PAGE = sa.select(pages).where(pages.c.key == sa.bindparam("page"))
_SUBMITTED = sa.select(submissions.c.key).where(submissions.c.key == sa.bindparam("page"))


#: A page or the reason for none, and the place.
_Found = tuple[sdk.Page | sdk.NoPage, str]


@dataclass(frozen=True)
class Serving:
    """What a visit came to, with what the site needs to show it."""

    page: sdk.Page | sdk.NoPage
    place: str
    member: crowd.Member
    campaign: tables.Campaign
    #: How many the campaign has.
    questions: int
    runtime: Runtime


class WorkSite:
    def __init__(self, engine: Engine, campaign_id: int) -> None:
        self._engine = engine
        self._campaign_id = campaign_id

    def next_page(self, visit: sdk.Visit) -> sdk.Page | sdk.NoPage:
        return self.next_pages([visit])[0]

    def next_pages(self, visits: Sequence[sdk.Visit]) -> list[sdk.Page | sdk.NoPage]:
        return [each.page for each in self.serve(visits)]

    def record(self, submission: sdk.Submission) -> None:
        """Store a finished page durably, however late it is and whatever the campaign's state."""
        with self._engine.change(self._campaign_id, submission.submitted_at) as change:
            take_in(change, self._engine.runtime(change), [submission])

    def serve(
        self, visits: Sequence[sdk.Visit], finished: Sequence[sdk.Submission] = ()
    ) -> list[Serving]:
        """`record` and `next_page` for everyone who is waiting, in one commit."""
        try:
            return self._serve(visits, finished)
        except PluginError as error:
            return self._serve(visits, finished, failure=str(error))

    def _serve(
        self, visits: Sequence[sdk.Visit], finished: Sequence[sdk.Submission], failure: str = ""
    ) -> list[Serving]:
        with self._engine.change(self._campaign_id, visits[-1].arrived_at) as change:
            runtime = self._engine.runtime(change)
            if finished:
                take_in(change, runtime, finished)
            members = crowd.enrol(change, [each.worker for each in visits])
            if failure:
                change.pause(failure)
                lease.nudge(change, self._engine.wall())
                found: list[_Found] = [(sdk.NoPage.PAUSED, "")] * len(visits)
            else:
                found = _pages_for(change, runtime, visits, members)
        return [
            Serving(
                page, place, members[visit.worker], change.campaign, change.stage.questions, runtime
            )
            for visit, (page, place) in zip(visits, found, strict=True)
        ]


def take_in(change: Change, runtime: Runtime, finished: Sequence[sdk.Submission]) -> None:
    page_keys = [collect.submission_key(runtime, each.place, each.worker) for each in finished]
    served = {page.key: page for page in change.rows_among(postings.PAGES_BY_KEY, page_keys)}
    if not served.keys() >= set(page_keys):
        raise sdk.InputError("No page was served for this place and worker.")
    completed = [
        replace(
            each,
            posting=served[key].posting,
            seconds=each.seconds or each.submitted_at - served[key].served_at,
        )
        for each, key in zip(finished, page_keys, strict=True)
    ]
    collect.record(change, runtime, completed)
    postings.close_complete(change, {each.posting for each in completed if each.posting})
    lease.nudge(change, runtime.engine.wall() + _GATHER_SECONDS * (not lease.is_in_a_hurry(change)))


def _pages_for(
    change: Change, runtime: Runtime, visits: Sequence[sdk.Visit], members: dict[str, crowd.Member]
) -> list[_Found]:
    postings.lapse_pages(change)
    turns = [_turn_of(change, runtime, each, members[each.worker]) for each in visits]
    with blaming("question kind"):
        built = asks.build_pages(
            change,
            runtime,
            {key: it for _, key, it in turns if not isinstance(it, sdk.NoPage)},
            {key: visit.worker for visit, (_, key, _) in zip(visits, turns, strict=True)},
        )
    return [(it if isinstance(it, sdk.NoPage) else built[key], place) for place, key, it in turns]


def _turn_of(
    change: Change, runtime: Runtime, visit: sdk.Visit, member: crowd.Member
) -> tuple[str, str, list[str] | sdk.NoPage]:
    """The visit's place, its page's key, and the keys of the questions on it."""
    in_hand = change.rows(leasing.HELD_BY_WORKER, worker=member.number)
    # Reloading, or opening another tab, must not lease ever more pages.
    place = visit.place or (in_hand[0].place if in_hand else secrets.token_hex(8))
    key = collect.submission_key(runtime, place, visit.worker)
    served = change.execute(_PAGE, page=key).first() if visit.place or in_hand else None
    if served is None:
        held = {question for page in in_hand for question in page.question_keys}
        return (
            place,
            key,
            leasing.lease(change, runtime, replace(visit, place=place), key, member, held),
        )
    is_used = served.stage_id != change.stage.id or (
        not served.slots and change.rows(_SUBMITTED, page=key)
    )
    return place, key, sdk.NoPage.PLACE_USED if is_used else served.question_keys
