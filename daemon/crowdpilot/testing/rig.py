"""A campaign and its market, for the tests of the adapter contract."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pytest
from pydantic import JsonValue

from crowdpilot import sdk
from crowdpilot.api.workspace import Workspace
from crowdpilot.campaign.draft import draft_from
from crowdpilot.control import steering
from crowdpilot.loop.runtime import Runtime
from crowdpilot.loop.site import WorkSite
from crowdpilot.sdk.tables import write_table
from crowdpilot.store import keys

OPTIONS = ("Größe ✓", "👩‍👧 a|b <&> ]]> 100%")
MOST_ROUNDS = 300
#: Where a hosted market is told that the work site is. Nothing serves it.
SITE_ADDRESS = "https://work.example.org"


class _Site:
    """The work site, and a fixed page for each posting that a test made behind the loop's back."""

    def __init__(self, real: sdk.Site) -> None:
        self._real = real
        self.pages: dict[str | None, sdk.Page] = {}
        #: The places and workers that were given one of those, and what they handed in.
        self.work: dict[tuple[str | None, str], sdk.Submission | None] = {}

    def next_page(self, visit: sdk.Visit) -> sdk.Page | sdk.NoPage:
        if visit.posting not in self.pages:
            return self._real.next_page(visit)
        self.work.setdefault((visit.place, visit.worker), None)
        return self.pages[visit.posting]

    def next_pages(self, visits: Sequence[sdk.Visit]) -> list[sdk.Page | sdk.NoPage]:
        return list(map(self.next_page, visits))

    def record(self, submission: sdk.Submission) -> None:
        if (submission.place, submission.worker) in self.work:
            self.work[submission.place, submission.worker] = submission
        else:
            self._real.record(submission)


class Rig:
    """A stored campaign of 12 items, and direct access to its market."""

    def __init__(
        self,
        workspace: Workspace,
        folder: Path,
        table: Mapping[str, Any],
        work: Callable[["Rig"], None],
    ) -> None:
        self._workspace, self._work = workspace, work
        write_table(folder / "items.csv", ["text"], ([f"{OPTIONS[1]} {n}"] for n in range(12)))
        document = {
            "name": "contract",
            "items": "items.csv",
            "question": {"prompt": "Which? 🤔", "show": ["text"], "options": list(OPTIONS)},
            "market": {"reward": "0.25", "page_size": 4, **table},
            "limits": {"budget": "20.00"},
            "controller": {"name": "fixed", "votes": 2},
        }
        self.campaign = workspace.load(draft_from(workspace.plugins, document, folder, "contract"))
        self.abilities = self.runtime.lineup.abilities
        if self.campaign.needs_site:
            steering.move_site(workspace.engine, self.campaign.id, SITE_ADDRESS)
        self.site = _Site(WorkSite(workspace.engine, self.campaign.id))
        self.cursor: JsonValue = None
        self.submissions: dict[tuple[str, str], sdk.Submission] = {}
        self.closed: dict[str, sdk.Closed] = {}

    @property
    def runtime(self) -> Runtime:
        """A new one each time, as after a restart."""
        with self._workspace.engine.view(self.campaign.id) as view:
            return Runtime(self._workspace.engine, view)

    def key(self) -> str:
        return keys.random_key(self.runtime.uuid)

    def post(self, places: int = 1, barred: Sequence[str] = (), item: str = "1") -> sdk.Post:
        lineup, key = self.runtime.lineup, self.key()
        self.require(not self.abilities.walk_in, "postings")
        ((name, kind),) = lineup.kinds.items()
        question = sdk.PageQuestion(
            keys.question_key(item, name), item, name, {"text": OPTIONS[1]}, kind.form({})
        )
        page = self.site.pages[key] = sdk.Page(key, "Take care.", (question,))
        if self.abilities.hosted:
            return sdk.Post(key, lineup.offer, places)
        return sdk.Post(key, lineup.offer, places, page, tuple(barred))

    def require(self, is_able: bool, what: str) -> None:
        if not is_able:
            pytest.skip(f"this market has no {what}")

    def reward(self, post: sdk.Post, work: sdk.Submission) -> sdk.Pay:
        key = self.runtime.reward_key(work.place, work.worker)
        return sdk.Pay(key, work.worker, work.place, post.offer.reward_cents)

    def answers(self, work: sdk.Submission) -> Mapping[str, JsonValue]:
        """As the market reports them, or else as the site was given them."""
        return (self.site.work.get((work.place, work.worker)) or work).answers or {}

    def send(self, intent: sdk.Intent) -> sdk.Done:
        for _ in range(MOST_ROUNDS):
            outcome = self.runtime.market.perform([intent]).get(intent.key)
            if not isinstance(outcome, sdk.TryLater):
                break
        assert isinstance(outcome, sdk.Done), outcome
        return outcome

    def repeat(self, intent: sdk.Intent) -> None:
        """Do what the loop does when a reply is lost."""
        if self.runtime.market.repeat_is_harmless(intent, 0):
            self.send(intent)
        else:
            assert isinstance(self.runtime.market.find([intent]).get(intent.key), sdk.Done)

    def work(self) -> None:
        self._work(self)

    def poll(self, post: sdk.Post) -> list[sdk.Submission]:
        """All of the posting's work that has been reported so far."""
        news = self.runtime.market.poll(self.cursor)
        self.cursor = news.cursor
        self.submissions |= {(each.place, each.worker): each for each in news.submissions}
        self.closed |= {each.posting: each for each in news.closed}
        return [each for each in self.submissions.values() if each.posting == post.key]

    def work_until(self, post: sdk.Post, submissions: int) -> list[sdk.Submission]:
        for _ in range(MOST_ROUNDS):
            if len(work := self.poll(post)) >= submissions:
                return work
            self.work()
        raise AssertionError(f"the posting never got {submissions} submission(s)")

    def work_until_closed(self, post: sdk.Post) -> list[sdk.Submission]:
        """A hosted market may keep a posting open until its work is paid for."""
        paid: set[str] = set()
        for _ in range(MOST_ROUNDS):
            work = self.poll(post)
            for each in work if self.abilities.hosted else ():
                if (reward := self.reward(post, each)).key not in paid:
                    paid.add(reward.key)
                    self.send(reward)
            if post.key in self.closed and len(work) >= self.closed[post.key].submissions:
                assert len(work) == self.closed[post.key].submissions
                return work
            self.work()
        raise AssertionError("the posting was never reported closed")

    def fill(self, post: sdk.Post) -> list[sdk.Submission]:
        self.send(post)
        return self.close_when_full(post)

    def close_when_full(self, post: sdk.Post) -> list[sdk.Submission]:
        # One that can be extended need not close by itself.
        if self.abilities.extends:
            self.work_until(post, post.places)
            self.send(sdk.Withdraw(self.key(), post.key))
        return self.work_until_closed(post)

    def finish(self) -> None:
        for _ in range(MOST_ROUNDS):
            if not self.campaign.step().busy:
                return
            self.work()
        raise AssertionError(f"the campaign never ended: {self.campaign.status()}")
