"""What every adapter must do, as tests to inherit. See docs/plugins.md."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import pytest
from pydantic import JsonValue

from crowdpilot import sdk, settings
from crowdpilot.api.workspace import Workspace
from crowdpilot.campaign.draft import draft_from
from crowdpilot.loop.runtime import Runtime
from crowdpilot.loop.site import WorkSite
from crowdpilot.sdk.tables import write_table
from crowdpilot.store import keys

OPTIONS = ("Größe ✓", "👩‍👧 a|b <&> ]]> 100%")
_MOST_ROUNDS = 300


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
        self.cursor: JsonValue = None
        self.submissions: dict[tuple[str, str], sdk.Submission] = {}
        self.closed: dict[str, sdk.Closed] = {}

    @property
    def runtime(self) -> Runtime:
        """A new one each time, as after a restart."""
        with self._workspace.engine.view(self.campaign.id) as view:
            return Runtime(self._workspace.engine, view)

    @property
    def site(self) -> sdk.Site:
        return WorkSite(self._workspace.engine, self.campaign.id)

    def key(self) -> str:
        return keys.random_key(self.runtime.uuid)

    def post(self, places: int = 1, barred: Sequence[str] = (), item: str = "1") -> sdk.Post:
        lineup, key = self.runtime.lineup, self.key()
        if lineup.abilities.hosted:
            pytest.skip("a hosted market is tested through whole campaigns")
        ((name, kind),) = lineup.kinds.items()
        question = sdk.PageQuestion(
            keys.question_key(item, name), item, name, {"text": OPTIONS[1]}, kind.form({})
        )
        return sdk.Post(
            key, lineup.offer, places, sdk.Page(key, "Take care.", (question,)), tuple(barred)
        )

    def send(self, intent: sdk.Intent) -> sdk.Done:
        for _ in range(_MOST_ROUNDS):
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

    def work_until_closed(self, post: sdk.Post) -> list[sdk.Submission]:
        for _ in range(_MOST_ROUNDS):
            news = self.runtime.market.poll(self.cursor)
            self.cursor = news.cursor
            self.submissions |= {(each.place, each.worker): each for each in news.submissions}
            self.closed |= {each.posting: each for each in news.closed}
            work = [each for each in self.submissions.values() if each.posting == post.key]
            if post.key in self.closed and len(work) >= self.closed[post.key].submissions:
                assert len(work) == self.closed[post.key].submissions
                return work
            self.work()
        raise AssertionError("the posting was never reported closed")

    def fill(self, post: sdk.Post) -> list[sdk.Submission]:
        self.send(post)
        return self.work_until_closed(post)

    def finish(self) -> None:
        for _ in range(_MOST_ROUNDS):
            if not self.campaign.step().busy:
                return
            self.work()
        raise AssertionError(f"the campaign never ended: {self.campaign.status()}")


class AdapterContract:
    """Subclass as `TestSomething`, and give it a `market` fixture that returns a `[market]` table.

    Unless the market is simulated, also override `work`. Its crowd needs at least eight workers.
    """

    #: Modules or objects with hooks, if the adapter is not installed.
    plugins: ClassVar[Sequence[object]] = ()

    def work(self, rig: Rig) -> None:
        """Have a few workers accept and submit whatever is open to them."""
        simulator = rig.runtime.simulator
        assert simulator, "override work() to play this market's workers"
        simulator.advance(rig.site)

    @pytest.fixture
    def rig(self, market: Mapping[str, Any], tmp_path: Path) -> Iterator[Rig]:
        with Workspace(
            settings.sqlite_url(tmp_path / "contract.db"), plugins=self.plugins
        ) as workspace:
            yield Rig(workspace, tmp_path, market, self.work)

    def test_each_place_is_filled_by_another_worker_and_any_text_survives(self, rig: Rig) -> None:
        post = rig.post(places=3)
        work = rig.fill(post)
        assert len({each.worker for each in work}) == 3
        for each in work:
            assert (each.answers or {})[keys.question_key("1", sdk.DEFAULT_TEMPLATE)] in OPTIONS

    def test_a_lost_reply_does_not_double_a_posting(self, rig: Rig) -> None:
        post = rig.post()
        assert rig.runtime.market.find([post]) == {}
        rig.send(post)
        rig.repeat(post)
        assert rig.runtime.market.find([post]).keys() == {post.key}
        assert rig.runtime.market.statement().postings == [post.key]
        assert len(rig.work_until_closed(post)) == 1

    def test_news_is_told_again_until_its_cursor_comes_back(self, rig: Rig) -> None:
        rig.send(post := rig.post())
        for _ in range(_MOST_ROUNDS):
            if (news := rig.runtime.market.poll(None)).closed:
                break
            rig.work()
        again = rig.runtime.market.poll(None)
        assert again.closed == news.closed == [sdk.Closed(post.key, 1)]
        assert again.submissions == news.submissions != []

    @pytest.mark.parametrize("bonus_for", [None, "Good work 👍"])
    def test_a_lost_reply_does_not_double_a_payment(self, rig: Rig, bonus_for: str | None) -> None:
        (work,) = rig.fill(post := rig.post())
        adapter = rig.runtime.lineup.adapter
        if bonus_for:
            payment, quote = (
                sdk.Pay(rig.key(), work.worker, work.place, 7, bonus_for),
                adapter.quote_bonus(7),
            )
        else:
            key = rig.runtime.reward_key(work.place, work.worker)
            payment = sdk.Pay(key, work.worker, work.place, post.offer.reward_cents)
            quote = adapter.quote_place(post.offer, 1)
        charged = rig.send(payment).charged_cents or quote
        rig.repeat(payment)
        assert charged <= quote
        assert rig.runtime.market.statement().charges == [
            sdk.Charge(payment.key, work.worker, work.place, charged)
        ]

    def test_withdrawing_closes_one_posting_and_keeps_its_work_in_flight(self, rig: Rig) -> None:
        post, bystander = rig.post(places=8), rig.post(item="2")
        rig.send(post)
        rig.work()
        rig.send(bystander)
        rig.send(withdrawal := sdk.Withdraw(rig.key(), post.key))
        rig.repeat(withdrawal)
        assert bystander.key in rig.runtime.market.statement().open_postings
        work = rig.work_until_closed(post)
        assert len(rig.work_until_closed(bystander)) == 1
        statement = rig.runtime.market.statement()
        assert (len(statement.submissions), statement.open_postings) == (len(work) + 1, [])

    def test_a_follow_up_goes_to_workers_who_have_not_seen_the_page(self, rig: Rig) -> None:
        voters = [each.worker for each in rig.fill(rig.post(places=3))]
        for item in "12":
            later = [each.worker for each in rig.fill(rig.post(places=2, barred=voters, item=item))]
            assert len(later) == 2
            assert set(later).isdisjoint(voters)

    def test_excluded_workers_get_no_work_until_they_are_let_back(self, rig: Rig) -> None:
        busiest = {each.worker for each in rig.fill(rig.post(places=3))}
        for excluded in (True, False):
            for worker in busiest:
                rig.send(change := sdk.Exclude(rig.key(), worker, excluded))
                rig.repeat(change)
            later = {
                each.worker
                for n in range(6)
                for each in rig.fill(rig.post(places=4, item=f"{excluded} {n}"))
            }
            assert later.isdisjoint(busiest) == excluded

    def test_a_whole_campaign_passes_its_audit(self, rig: Rig) -> None:
        rig.campaign.start()
        rig.finish()
        status = rig.campaign.status()
        assert (status.state, status.responses, status.reserved_cents) == ("done", 24, 0)
        assert rig.campaign.audit().problems == []

    def test_a_cancelled_campaign_leaves_nothing_open_or_unpaid(self, rig: Rig) -> None:
        rig.campaign.start()
        rig.campaign.step()
        rig.work()
        rig.campaign.cancel()
        rig.finish()
        statement = rig.runtime.market.statement()
        assert (statement.open_postings, len(statement.charges)) == ([], len(statement.submissions))
        assert (rig.campaign.status().state, rig.campaign.audit().problems) == ("cancelled", [])
