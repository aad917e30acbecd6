"""What every adapter must do, as tests to inherit. See docs/plugins.md."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import pytest

from crowdpilot import sdk, settings
from crowdpilot.api.workspace import Workspace
from crowdpilot.store import keys
from crowdpilot.testing.rig import MOST_ROUNDS, OPTIONS, Rig


class AdapterContract:
    """Subclass as `TestSomething`, and give it a `market` fixture that returns a `[market]` table.

    Unless the market is simulated, also override `work`. Its crowd needs at least eight workers.
    On a hosted market, they call `rig.runtime.market.greet` and then `rig.site`.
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

    def test_each_place_is_filled_once_and_any_text_survives(self, rig: Rig) -> None:
        post = rig.post(places=3)
        work = rig.fill(post)
        assert len(work) == 3
        # A hosted market gives each visit a page of its own, so a worker may come again.
        assert rig.abilities.hosted or len({each.worker for each in work}) == 3
        for each in work:
            assert rig.answers(each)[keys.question_key("1", sdk.DEFAULT_TEMPLATE)] in OPTIONS

    def test_a_lost_reply_does_not_double_a_posting(self, rig: Rig) -> None:
        post = rig.post()
        assert rig.runtime.market.find([post]) == {}
        rig.send(post)
        rig.repeat(post)
        assert rig.runtime.market.find([post]).keys() == {post.key}
        assert rig.runtime.market.statement().postings == [post.key]
        assert len(rig.close_when_full(post)) == 1

    def test_news_is_told_again_until_its_cursor_comes_back(self, rig: Rig) -> None:
        rig.send(post := rig.post())
        if rig.abilities.hosted:
            rig.send(rig.reward(post, *rig.work_until(post, 1)))
            rig.send(sdk.Withdraw(rig.key(), post.key))
        for _ in range(MOST_ROUNDS):
            if (news := rig.runtime.market.poll(None)).closed:
                break
            rig.work()
        again = rig.runtime.market.poll(None)
        assert again.closed == news.closed == [sdk.Closed(post.key, 1)]
        assert again.submissions == news.submissions != []

    @pytest.mark.parametrize("bonus_for", [None, "Good work 👍"])
    def test_a_lost_reply_does_not_double_a_payment(self, rig: Rig, bonus_for: str | None) -> None:
        rig.send(post := rig.post())
        (work,) = rig.work_until(post, 1)
        adapter = rig.runtime.lineup.adapter
        if bonus_for:
            payment, quote = (
                sdk.Pay(rig.key(), work.worker, work.place, 7, bonus_for),
                adapter.quote_bonus(7),
            )
        else:
            payment, quote = rig.reward(post, work), adapter.quote_place(post.offer, 1)
        charged = rig.send(payment).charged_cents or quote
        rig.repeat(payment)
        assert charged <= quote
        assert rig.runtime.market.statement().charges == [
            sdk.Charge(payment.key, work.worker, work.place, charged)
        ]

    def test_two_equal_bonuses_on_one_place_are_told_apart(self, rig: Rig) -> None:
        rig.send(post := rig.post())
        (work,) = rig.work_until(post, 1)
        first, second = (sdk.Pay(rig.key(), work.worker, work.place, 7, "Thanks") for _ in "12")
        rig.send(first)
        assert rig.runtime.market.find([second]) == {}
        rig.send(second)
        rig.repeat(first)
        rig.repeat(second)
        charges = rig.runtime.market.statement().charges
        assert sorted(each.key for each in charges) == sorted([first.key, second.key])

    def test_a_message_is_not_taken_for_sent_before_it_is(self, rig: Rig) -> None:
        rig.require(rig.abilities.messages, "messages")
        rig.send(post := rig.post())
        (work,) = rig.work_until(post, 1)
        rig.send(rig.reward(post, work))
        first, second = (sdk.Message(rig.key(), work.worker, work.place, "A & B") for _ in "12")
        rig.send(first)
        assert rig.runtime.market.find([second]) == {}

    def test_a_lost_reply_does_not_double_an_extension(self, rig: Rig) -> None:
        rig.require(rig.abilities.extends, "extensions")
        rig.send(post := rig.post())
        rig.work_until(post, 1)
        rig.send(extension := sdk.Extend(rig.key(), post.key, 3))
        rig.repeat(extension)
        rig.work_until(post, 3)
        for _ in range(5):
            rig.work()
        assert len(rig.close_when_full(post)) == 3

    def test_extending_does_not_reopen_a_closed_posting(self, rig: Rig) -> None:
        rig.require(rig.abilities.extends, "extensions")
        rig.fill(post := rig.post())
        rig.send(sdk.Extend(rig.key(), post.key, 3))
        for _ in range(5):
            rig.work()
        statement = rig.runtime.market.statement()
        assert (len(statement.submissions), statement.open_postings) == (1, [])

    def test_a_link_that_names_nobody_is_refused(self, rig: Rig) -> None:
        door = rig.runtime.lineup.adapter.door
        rig.require(door is not None and door.admits == "named", "links that name a worker")
        with pytest.raises(sdk.InputError):
            rig.runtime.market.greet({})

    def test_withdrawing_closes_one_posting_and_keeps_its_work_in_flight(self, rig: Rig) -> None:
        post, bystander = rig.post(places=8), rig.post(item="2")
        rig.send(post)
        rig.work()
        rig.send(bystander)
        rig.send(withdrawal := sdk.Withdraw(rig.key(), post.key))
        rig.repeat(withdrawal)
        assert bystander.key in rig.runtime.market.statement().open_postings
        work = rig.work_until_closed(post)
        assert len(rig.close_when_full(bystander)) == 1
        statement = rig.runtime.market.statement()
        assert (len(statement.submissions), statement.open_postings) == (len(work) + 1, [])

    def test_a_follow_up_goes_to_workers_who_have_not_seen_the_page(self, rig: Rig) -> None:
        rig.require(not rig.abilities.hosted, "pages that are fixed when posted")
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
