"""A market on the wall clock that misbehaves in ways that the mock does not."""

import time

import pytest

from crowdpilot import InputError, sdk
from crowdpilot.loop.site import WorkSite
from tests.support import item_rows, runtime_of


class Live(sdk.Market):
    """The test plays its workers. `obstacle` may raise, or return an outcome instead of `Done`."""

    def __init__(self, project, *, hosted=False, votes=1, **limits):
        self.done, self.submissions, self.obstacle, self.down = [], [], lambda intent: None, False
        market = self

        class Adapter(sdk.Adapter):
            @property
            def abilities(self):
                return sdk.Abilities(hosted=hosted, batch_size=10)

            def connect(self, context):
                if market.down:
                    raise sdk.MarketUnavailableError("down")
                market.context = context
                return market

        project.install(live=Adapter)
        terms = {"adapter": "live", "workers": None}
        self.campaign = project.start(
            market=terms, controller={"name": "fixed", "votes": votes}, limits=limits
        )
        engine, self.now = runtime_of(self.campaign).engine, time.time()
        engine.wall = lambda: self.now
        self.site = WorkSite(engine, self.campaign.id)

    def perform(self, intents):
        outcomes = {each.key: self.obstacle(each) or sdk.Done() for each in intents}
        self.done += [each for each in intents if outcomes[each.key] == sdk.Done()]
        return {key: outcome for key, outcome in outcomes.items() if outcome != "lost"}

    def find(self, intents):
        return {}

    def repeat_is_harmless(self, intent, age_seconds):
        with self.context.open_books():
            return True

    def poll(self, cursor):
        closed = [
            sdk.Closed(each.posting, sum(work.posting == each.posting for work in self.submissions))
            for each in self.sent(sdk.Withdraw)
        ]
        return sdk.News(submissions=self.submissions, closed=closed)

    def statement(self):
        raise NotImplementedError

    def sent(self, kind):
        return [each for each in self.done if isinstance(each, kind)]

    def tick(self, times=1, seconds=1):
        for _ in range(times):
            self.now += seconds
            status = self.campaign.step()
        return status

    def hand_in(self, post, worker, value="yes"):
        answers = post.page and {each.key: value for each in post.page.questions}
        self.submissions.append(
            sdk.Submission(
                place=post.key,
                worker=worker,
                posting=post.key,
                answers=answers,
                submitted_at=self.now,
            )
        )

    def visit(self, worker, place=None):
        posting = self.sent(sdk.Post)[-1].key
        return self.site.next_page(
            sdk.Visit(place=place or posting, worker=worker, posting=posting, arrived_at=self.now)
        )


def test_one_place_serves_one_page_even_after_it_lapses(project):
    live = Live(project, hosted=True, budget="0.20")
    live.tick()
    assert [isinstance(live.visit(worker), sdk.Page) for worker in "abc"] == [True, False, False]
    live.now += 3601
    assert live.visit("d") == sdk.NoPage.PLACE_USED


def test_skipped_pages_use_up_a_workers_cap(project):
    live = Live(project, hosted=True, responses_per_worker=5)
    live.tick()
    skips = {each.key: None for each in live.visit("a", "first").questions}
    live.site.record(
        sdk.Submission(place="first", worker="a", answers=skips, submitted_at=live.now)
    )
    assert live.visit("a", "second") == sdk.NoPage.LIMIT_REACHED


def test_answers_that_come_after_the_markets_word_count_and_are_paid_once(project):
    project.items(5)
    live = Live(project, hosted=True)
    live.tick()
    page, (post,) = live.visit("a"), live.sent(sdk.Post)
    live.hand_in(post, "a")
    assert (live.tick().pending, len(live.sent(sdk.Post))) == (5, 1)
    answers = {each.key: "no" for each in page.questions}
    live.site.record(
        sdk.Submission(place=post.key, worker="a", answers=answers, submitted_at=live.now)
    )
    status = live.tick(5)
    assert (status.state, status.responses, status.spent_cents) == ("done", 5, 20)


def test_an_item_on_a_lapsed_page_cannot_be_rewritten(project):
    live = Live(project, hosted=True)
    live.tick()
    live.visit("slow")
    assert live.tick(seconds=3601).pending == 0
    header, _, *rest = item_rows(20)
    project.items([header, ["i0", "The opposite", "no"], *rest])
    with pytest.raises(InputError, match="item 'i0' has changed"):
        project.load()


@pytest.mark.parametrize("error", [ValueError, sdk.MarketUnavailableError])
def test_an_intent_that_always_raises_holds_up_no_other(project, error):
    live = Live(project, votes=2)
    live.tick()
    first = live.sent(sdk.Post)[0]

    def obstacle(intent):
        if isinstance(intent, sdk.Withdraw) and intent.posting == first.key:
            raise error

    live.obstacle = obstacle
    live.hand_in(first, "a")
    live.campaign.cancel()
    status = live.tick(30, seconds=300)
    assert (status.spent_cents, len(live.sent(sdk.Withdraw))) == (20, len(live.sent(sdk.Post)) - 1)
    assert [each.state for each in status.stuck] == ["failing"]


def test_a_payment_that_the_market_keeps_putting_off_shows_as_owed_and_is_still_tried(project):
    live = Live(project, budget="0.20")
    live.obstacle = lambda intent: isinstance(intent, sdk.Pay) and sdk.TryLater("Not handed back.")
    live.tick()
    live.hand_in(live.sent(sdk.Post)[0], "a")
    live.campaign.cancel()
    live.tick(20, seconds=600)
    status = live.tick()
    assert (status.busy, status.owed_cents, status.stuck[0].state) == (False, 20, "failing")
    live.obstacle = lambda intent: None
    status = live.tick(2, seconds=600)
    assert (status.state, status.spent_cents) == ("cancelled", 20)


def test_a_posting_lost_and_then_refused_is_held_until_settled_and_then_never_sent(project):
    live = Live(project, budget="0.20")
    live.obstacle = lambda intent: "lost"
    live.tick()
    live.obstacle = lambda intent: sdk.Refused("No funds.")
    status = live.tick(3, seconds=10)
    assert (status.state, status.reserved_cents, status.stuck[0].state) == (
        "paused",
        20,
        "in doubt",
    )
    live.obstacle = lambda intent: None
    live.campaign.settle(status.stuck[0].key, "resend")
    assert (live.tick(2).reserved_cents, live.done) == (0, [])


def test_half_an_emoji_stops_nothing(project):
    live = Live(project)
    live.tick()
    live.hand_in(live.sent(sdk.Post)[0], "a", "ok \ud83d\0")
    assert live.tick().spent_cents == 20
    assert {row["label"] for row in project.export(live.campaign).uncounted} == {"ok ?\0"}


def test_a_campaign_can_be_stopped_and_read_while_its_market_is_down(project):
    live = Live(project)
    live.tick()
    live.down = True
    campaign = project.workspace().campaign("test")
    campaign.set_limits(budget="5.00")
    campaign.cancel()
    assert campaign.summary().status.state == "cancelling"
    assert campaign.step().market_trouble == "down"
