"""What a stranger's plugin can do, and what happens when it goes wrong."""

from dataclasses import replace

import numpy as np
import pytest

from crowdpilot import sdk
from crowdpilot_adapters.mock.adapter import Mock
from crowdpilot_adapters.mock.faults import FaultyMarket
from crowdpilot_plugins.aggregators.majority import Majority
from crowdpilot_plugins.controllers.fixed import Fixed
from crowdpilot_plugins.policies.waves import Waves
from crowdpilot_plugins.questions.choice import Choice
from crowdpilot_plugins.routers.most_valuable import MostValuable
from tests.support import PERFECT_CROWD, finish, runtime_of, statement_of, step_until

both_markets = pytest.mark.parametrize("mode", ["posted", "hosted"])


def test_a_simple_controller_sees_its_options_its_item_and_no_secret(project):
    class OddOnesTwice(sdk.SimpleController):
        extra: int = 1

        def judge(self, question, review):
            assert set(question.item.cells) == {"id", "text"}
            wanted = 1 + self.extra * (int(question.item.key[1:]) % 2)
            return sdk.Ask("too few") if len(question.votes) < wanted else sdk.Rest("enough")

    project.install(mine=OddOnesTwice)
    campaign = project.run(controller={"name": "mine", "extra": 2}, market={"truth": "truth"})
    assert [each.responses for each in campaign.results().answers] == [1, 3] * 10


class Review(sdk.Controller):
    """A workflow: someone other than its voter checks each answer, and each root gets a child."""

    def templates(self, given):
        return {
            "check": {"prompt": "Is it right?", "show": ["text", "claim"], "options": ["ok", "bad"]}
        }

    def decide(self, review):
        ruling = Fixed(votes=1).decide(review)
        new, children, barred, states, answers = [], [], {}, {}, {}
        for sheet in review.sheets:
            for row, item in enumerate(review.read_items(sheet.items.tolist())):
                number, voters = (
                    int(sheet.questions[row]),
                    sheet.evidence.workers[sheet.evidence.rows == row],
                )
                if sheet.template == "check":
                    barred[number] = [item.state]
                elif len(voters):
                    states[item.number] = review.workers[voters[0]]
                    answers[number] = {"said": sheet.beliefs.answers[row]}
                    new.append(
                        sdk.NewQuestion(
                            item.number, "check", "first", {"claim": sheet.beliefs.answers[row]}
                        )
                    )
                    if item.parent is None:
                        children.append(
                            sdk.NewItem(item.number, f"{item.key}.child", {"text": "Child"})
                        )
        calls = (review.state or 0) + 1
        return replace(
            ruling,
            new_questions=new,
            new_items=children,
            barred=barred,
            item_states=states,
            answers=answers,
            state=calls,
        )


@both_markets
def test_a_workflow_builds_questions_from_responses_and_survives_restarts(project, mode):
    project.items(6)
    project.install(review=Review)
    project.start(controller="review", market={"mode": mode, "workers": 3, "activity": 1})
    while project.workspace().campaign("test").step().busy:
        project.close()
    campaign = project.workspace().campaign("test")
    files = project.export(campaign)
    voter = {(row["item"], row["question"]): row["worker"] for row in files.responses}
    items = [f"i{n}{suffix}" for n in range(6) for suffix in ("", ".child")]
    assert voter.keys() == {(item, name) for item in items for name in ("answer", "check/first")}
    assert all(voter[item, "answer"] != voter[item, "check/first"] for item in items)
    assert files.answers[0]["answer"].startswith('{"said":')
    assert campaign.explain("i0")[1].shown["claim"] in ("yes", "no")


def with_ruling(**extras):
    class Extra(Fixed):
        def decide(self, review):
            values = {name: make(review) for name, make in extras.items()}
            return replace(super().decide(review), **values)

    return Extra


def test_a_bonus_is_paid_once_and_past_the_budget_is_owed_until_it_is_raised(project):
    project.install(
        tips=with_ruling(
            bonuses=lambda review: [sdk.Bonus(w, 50, "thanks") for w in review.workers[:1]]
        )
    )
    campaign = project.run(
        controller={"name": "tips", "votes": 1}, limits={"budget": "1.00"}, market=PERFECT_CROWD
    )
    status = campaign.status()
    assert (status.state, status.spent_cents, status.owed_cents) == ("paused", 96, 60)
    assert not campaign.audit().ok

    campaign.set_limits(budget="5.00")
    campaign.resume()
    assert (finish(campaign).spent_cents, campaign.audit().ok) == (156, True)
    assert [
        row["spent_cents"] for row in project.export(campaign).ledger if row["kind"] == "bonus"
    ] == ["60"]


@both_markets
def test_an_excluded_worker_gets_no_work(project, mode):
    project.install(
        picky=with_ruling(exclusions=lambda review: [sdk.Exclusion("w001", "too quick")])
    )
    files = project.export(project.run(controller="picky", market={"mode": mode, "workers": 4}))
    assert {row["worker"] for row in files.responses} == {"w000", "w002", "w003"}
    assert {row["worker"]: row["excluded"] for row in files.workers}["w001"] == "too quick"


def test_withdrawing_asks_takes_their_pages_off_the_market(project):
    class ChangesItsMind(Fixed):
        def decide(self, review):
            if not review.progress.responses:
                return super().decide(review)
            everything = np.concatenate([sheet.questions for sheet in review.read_all()])
            none = np.zeros(len(everything))
            return sdk.Ruling(
                verdicts=[
                    sdk.Verdicts(
                        questions=everything, asks=none, values=none, reasons=["no"] * len(none)
                    )
                ]
            )

    project.install(fickle=ChangesItsMind)
    campaign = project.run(controller={"name": "fickle", "votes": 25}, market={"activity": 0.1})
    assert 0 < len(statement_of(campaign).submissions) < 15


@both_markets
def test_a_router_chooses_among_asks_with_the_model_at_hand(project, mode):
    class LastFirst(sdk.Router):
        def order(self, asks):
            (sheet,) = asks.read_sheets()
            return sdk.Ordering(
                questions=sheet.questions[sheet.beliefs.confidence > 0][::-1].tolist()
            )

        def assign(self, asks, visitors):
            return sdk.Assignment(
                pages={v.worker: self.order(asks).questions[: v.room] for v in visitors}
            )

    project.install(backwards=LastFirst)
    campaign = project.run(router="backwards", market={"mode": mode}, limits={"responses": 5})
    assert {row["item"] for row in project.export(campaign).responses} == {
        f"i{n}" for n in range(15, 20)
    }


@both_markets
def test_a_policy_sets_the_terms(project, mode):
    class Haggler(Waves):
        def plan(self, outlook):
            turn = (outlook.state or 0) + 1
            offer = replace(outlook.offer, reward_cents=10 if turn == 1 else 30)
            return replace(super().plan(outlook), offer=offer, state=turn)

    project.install(haggler=Haggler)
    campaign = project.run(policy="haggler", market={"mode": mode})
    assert {charge.cents for charge in statement_of(campaign).charges} == {12, 36}
    assert campaign.audit().ok


@pytest.mark.parametrize(
    ("table", "plugin", "method"),
    [
        ("controller", Fixed, "decide"),
        ("aggregator", Majority, "fit"),
        ("router", MostValuable, "order"),
        ("policy", Waves, "plan"),
        ("question", Choice, "form"),
    ],
)
def test_a_plugin_that_raises_pauses_the_campaign_while_paying_goes_on(
    project, monkeypatch, table, plugin, method
):
    project.items(100)
    project.install(mine=plugin)
    campaign = project.start(
        **{table: {"kind" if table == "question" else "name": "mine"}},
        market={"seconds_per_question": 60},
    )
    before = step_until(campaign, lambda status: status.responses)
    with monkeypatch.context() as patch:
        patch.setattr(plugin, method, lambda *_: 1 / 0)
        status = finish(campaign)
    assert (status.state, status.reserved_cents) == ("paused", 0)
    assert "failed: ZeroDivisionError" in status.reason
    assert status.spent_cents > before.spent_cents
    assert campaign.audit().ok
    campaign.resume()
    assert finish(campaign).state == "done"


def test_a_response_that_crashes_its_parser_is_kept_and_paid(project, monkeypatch):
    campaign = project.start()
    monkeypatch.setattr(Choice, "parse", lambda *_: 1 / 0)
    status = finish(campaign)
    assert (status.state, status.responses) == ("paused", 0)
    assert len(project.export(campaign).uncounted) == 5 * status.spent_cents // 24 > 0


@pytest.mark.parametrize(
    "ruling",
    [
        None,
        sdk.Ruling(verdicts=[sdk.Verdicts(questions=[999], asks=[1], values=[1], reasons=[""])]),
        sdk.Ruling(verdicts=[sdk.Verdicts(questions=[0], asks=[1], values=[np.nan], reasons=[""])]),
        sdk.Ruling(bonuses=[sdk.Bonus("w000", 0.9752, "float money")]),
        sdk.Ruling(state=object()),
    ],
)
def test_a_malformed_ruling_pauses_the_campaign_and_spends_nothing(local, ruling):
    local.install(broken=type("Broken", (sdk.Controller,), {"decide": lambda *_: ruling}))
    status = local.run(controller="broken").status()
    assert (status.state, status.spent_cents, status.reason[:21]) == (
        "paused",
        0,
        "The controller failed",
    )


def test_a_broken_adapter_pauses_the_campaign_instead_of_spinning(project, monkeypatch):
    campaign = project.start()
    campaign.step()
    with monkeypatch.context() as patch:
        patch.setattr(runtime_of(campaign).market, "poll", lambda cursor: {}["field"])
        assert "market adapter failed: KeyError" in finish(campaign).reason
    campaign.resume()
    assert (finish(campaign).state, campaign.audit().ok) == ("done", True)


def test_a_repeat_is_not_risked_once_the_market_has_forgotten_the_key(project):
    sent = []

    class ShortMemory(FaultyMarket):
        def perform(self, intents):
            sent.extend(self.now() for _ in intents)
            return {}

        def repeat_is_harmless(self, intent, age_seconds):
            return age_seconds < 1000

    class Forgetful(Mock):
        def connect(self, context):
            return ShortMemory(self, context, self, self.faults)

    project.install(forgetful=Forgetful)
    status = project.run(market={"adapter": "forgetful"}, limits={"budget": "0.24"}).status()
    assert 0 < sent[-1] - sent[0] < 1000
    assert (status.state, status.reserved_cents, len(status.stuck)) == ("paused", 24, 1)


def test_observers_hear_events_and_cannot_break_a_campaign(project):
    events = []

    class Listener:
        @sdk.hookimpl
        def observe(self, event):
            events.append(event)
            raise RuntimeError

    project.plugins = [Listener()]
    status = project.run(limits={"budget": "0.96"}).status()
    assert [events[0].kind, events[1].kind, events[-1].kind] == ["running", "posted", "done"]
    assert (
        sum(each.details["cents"] for each in events if each.kind == "paid")
        == status.spent_cents
        == 96
    )
