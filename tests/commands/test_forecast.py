"""Forecasts of whole campaigns. Plain plugins keep most of them quick, and their figures known."""

import json
import subprocess
import sys

import pytest

import crowdpilot
from crowdpilot import sdk
from crowdpilot.forecasting import miniature
from crowdpilot.forecasting.files import as_json
from crowdpilot_adapters.mturk.adapter import MTurk
from crowdpilot_adapters.walk_in.volunteer import Volunteer
from tests.servers import free_port
from tests.support import cli, item_rows, read_csv, write_csv

PLAIN = {"controller": {"name": "fixed", "votes": 3}, "aggregator": {"name": "majority"}}
ONE_VOTE = {**PLAIN, "controller": {"name": "fixed", "votes": 1}}
#: Each vote is right four times in five, whoever gives it.
EVEN = {"skill": 0.8, "difficulty": 0, "spammers": 0, "shared_mistakes": 0, "spread": 1}
NO_MOCK = {"workers": None}


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    monkeypatch.setattr(miniature, "_FEWEST_QUESTIONS", 120)
    monkeypatch.setattr(miniature, "_MOST_QUESTIONS", 120)


def budget_row(forecast):
    (row,) = (each for each in forecast.rows if each.is_budget)
    return row


def holds(interval, value):
    return interval.low <= value <= interval.high


def sources(forecast):
    return {each.name: each.source for each in forecast.assumptions}


def test_the_command_prints_and_draws_its_forecast_and_stores_nothing(local, tmp_path):
    local.items(200)
    file = local.write(controller={"name": "fixed", "votes": 1}, aggregator=PLAIN["aggregator"])
    output = cli("forecast", file, "--skill", 0.8, "--target", 0.99, "--out", "plan").stdout
    for part in ("The crowd is simulated", "< budget", "99.0% is not reached", "--skill", "stated"):
        assert part in output
    assert read_csv(tmp_path / "plan/forecast.csv")[-1]["cost_cents"] == str(40 * 24)
    assert (tmp_path / "plan/forecast.png").read_bytes().startswith(b"\x89PNG")
    assert {each.name for each in tmp_path.iterdir()} == {"campaign.toml", "items.csv", "plan"}


def test_help_loads_no_numerics():
    code = "import sys, crowdpilot.cli; assert not {'numpy', 'matplotlib'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_mturk_gives_its_fees_and_is_never_connected_to(local, monkeypatch):
    monkeypatch.setattr(MTurk, "connect", lambda *_: pytest.fail("it connected"))
    local.items(20_000)
    masters = [{"qualification": "2F1QJWKUDD8XADTFD2Q0G6UTO95ALH"}]
    market = {
        "adapter": "mturk",
        "endpoint_url": f"http://127.0.0.1:{free_port()}",
        "requirements": masters,
        "page_size": 100,
    }
    file = local.write(market=market | NO_MOCK, limits={"budget": "100.00"}, **PLAIN)
    forecast = crowdpilot.forecast(file, target=0.85, **EVEN)

    first, *_, last = forecast.rows
    assert (first.cost_cents, first.votes_per_item) == (200 * 25, 1)
    assert budget_row(forecast).votes_per_item == pytest.approx(2)
    assert last.cost_cents == 600 * 25
    assert holds(first.accuracy, 0.8)
    assert holds(last.accuracy, 0.8**3 + 3 * 0.8**2 * 0.2)
    assert first.seconds.middle < last.seconds.middle
    assert not forecast.target.within_budget
    assert forecast.budget < forecast.target.spend < last.cost_cents


def test_a_pilot_foretells_the_rest_of_its_campaign(local):
    local.items(400)
    crowd = {"skill": 0.78, "difficulty": 0.25, "seconds_per_question": 20, "page_size": 10}
    campaign = local.run(pilot=60, market=crowd, limits={"budget": "24.00"})
    before = campaign.status()
    forecast = crowdpilot.forecast(local.file)
    assert campaign.status() == before

    assert forecast.from_pilot
    assert {sources(forecast)[it] for it in ("skill", "seconds_per_question")} == {"pilot"}
    assert budget_row(forecast).cost_cents == 2400
    assert forecast.rows[-1].cost_cents > 2400
    assert holds(budget_row(forecast).accuracy, local.run().summary().true_accuracy)


def test_an_unpaid_campaign_is_in_responses_and_stops_for_its_goal(local):
    local.items(300)
    market = {"adapter": "volunteer", "reward": None, "page_size": 20, **NO_MOCK}
    file = local.write(market=market, limits=None, goal={"accuracy": 0.85})
    forecast = crowdpilot.forecast(file, skill=0.95, difficulty=0.05, spammers=0)

    assert forecast.unit == "responses"
    assert "hosted" in forecast.basis
    assert {each.cost_cents for each in forecast.rows} == {None}
    assert forecast.target.within_budget
    (goal,) = (each for each in forecast.rows if each.is_goal)
    assert goal.responses < forecast.rows[-1].responses
    assert sources(forecast)["shared_mistakes"] == "allowance"


def test_earlier_responses_are_free_and_without_overlap_tell_nothing(local, tmp_path):
    local.items(200)
    votes = ([item, f"w{n % 9}", truth] for n, (item, _, truth) in enumerate(item_rows(200)[1:]))
    write_csv(tmp_path / "old.csv", [["item", "worker", "label"], *votes])
    forecast = crowdpilot.forecast(local.write(earlier_responses="old.csv", **PLAIN), **EVEN)

    assert not forecast.from_pilot
    assert "too little overlap" in forecast.warnings[0]
    first, *_, last = forecast.rows
    assert (first.cost_cents, first.votes_per_item) == (0, 1)
    assert (last.responses, last.votes_per_item) == (400, 3)


def test_a_closed_crowd_runs_out_and_unanswered_questions_count_as_wrong(local):
    local.items(1000)
    limits = {"budget": "500.00", "responses_per_worker": 50, "deadline": "1m"}
    file = local.write(limits=limits, **PLAIN | {"controller": {"name": "fixed", "votes": 1}})
    forecast = crowdpilot.forecast(file, workers=10, **EVEN)

    assert forecast.rows[-1].responses == 500
    assert holds(budget_row(forecast).accuracy, 0.4)
    assert "10 workers have then all given" in forecast.findings[-1]
    assert any("deadline" in each for each in forecast.warnings)


def test_every_kind_of_question_is_forecast_from_a_file_of_responses(local, tmp_path):
    kinds = {
        "choice": {"options": ["${text}", "neither"]},
        "multi-label": {"options": ["a", "b", "c"]},
        "number": {},
        "rating": {},
        "pairwise": {"show": ["text", "truth"], "sides": ["text", "truth"]},
        "text": {},
        "transcript": {},
        "forecast": {"options": ["a", "b"]},
    }
    questions = [
        {"name": kind, "kind": kind, "prompt": "?", "show": ["text"], **own}
        for kind, own in kinds.items()
    ]
    fixed = {"name": "fixed", "votes": 2}
    campaign = local.run(question=None, questions=questions, controller=fixed)
    campaign.export(tmp_path / "out")
    forecast = crowdpilot.forecast(local.write(name="next"), responses="out/responses.csv")

    assert {it.question for it in forecast.assumptions if it.source == "pilot"} == {*kinds, None}
    row = json.loads(json.dumps(as_json(forecast)))["rows"][-1]
    assert row["accuracy"]["low"] < campaign.summary().true_accuracy < row["accuracy"]["high"]


def test_a_live_market_is_asked_only_for_prices_and_a_trial_on_the_mock_is_ignored(local):
    class Costly(Volunteer):
        @property
        def abilities(self):
            return sdk.Abilities()

        @property
        def venue(self):
            return sdk.Venue("a market that pays", live=True)

        def quote_place(self, offer, places):
            return offer.reward_cents + 3 * offer.page_size

        def connect(self, context):
            pytest.fail("it connected")

    local.install(costly=Costly)
    local.run(pilot=5)
    local.items(500)
    once = {"name": "fixed", "votes": 1}
    file = local.write(market={"adapter": "costly", **NO_MOCK}, **PLAIN | {"controller": once})
    assert crowdpilot.forecast(file, plugins=local.plugins).rows[-1].cost_cents == 100 * 35


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"skill": 90}, "skill is 90"),
        ({"spammers": float("nan")}, "spammers"),
        ({"spread": 0.5}, "spread"),
        ({"skil": 0.9}, "skill"),
        ({"target": 95}, "such as 0.95"),
        ({"seed": -1}, "seed"),
        ({"responses": "none.csv"}, "none.csv"),
        ({"responses": "odd.csv"}, "line 2: 'maybe' is not one of the options"),
        ({"out": "items.csv"}, "not a folder"),
    ],
)
def test_bad_input_is_named(local, tmp_path, given, message):
    write_csv(tmp_path / "odd.csv", [["item", "worker", "label"], ["i1", "w", "maybe"]])
    with pytest.raises(crowdpilot.InputError, match=message):
        crowdpilot.forecast(local.write(), **given)


def test_bad_input_exits_2(local):
    assert "difficulty is 2" in cli("forecast", local.write(), "--difficulty", 2, expect=2).stderr


def test_prolific_is_priced_with_fee_tax_and_its_hourly_minimum(local):
    local.items(2000)
    market = {"adapter": "prolific", "page_size": 20, "reward": "0.40", **NO_MOCK}
    file = local.write(market=market, limits={"budget": "500.00"}, **ONE_VOTE)
    forecast = crowdpilot.forecast(file, seconds_per_question=9.4, **EVEN)
    # 188 seconds at 8.00 an hour is 0.42, with a fee of up to 0.19 and tax of 0.04.
    assert forecast.rows[-1].cost_cents == 100 * 65
    assert any("raised to 0.42" in each for each in forecast.warnings)


class Aloof(sdk.Router):
    """Has no work for every other worker."""

    def assign(self, asks, visitors):
        pages = {it.worker: asks.questions[: it.room].tolist() for it in visitors if it.number % 2}
        return sdk.Assignment(pages=pages)


def test_arrivals_that_find_no_work_cost_money_where_they_are_paid(local):
    local.items(120)
    local.install(aloof=Aloof)
    file = local.write(market={"mode": "timed", "page_size": 10}, router="aloof", **ONE_VOTE)
    last = crowdpilot.forecast(file, plugins=local.plugins, **EVEN).rows[-1]
    # A vote on each item fills 12 pages, and about as many arrivals get none.
    assert 16 < last.cost_cents / 24 / last.votes_per_item < 36


def test_other_markets_are_left_out_and_a_retainer_is_refused(local):
    other = {"adapter": "mock", "reward": "0.05"}
    file = local.write(markets={"cheap": other}, policy={"page_sizes": [2, 5]}, **ONE_VOTE)
    forecast = crowdpilot.forecast(file, **EVEN)
    assert forecast.rows[-1].cost_cents == 4 * 24
    assert "This is for [market] alone. It leaves out [markets.cheap]." in forecast.warnings
    with pytest.raises(sdk.InputError, match="does not cover a retainer pool"):
        crowdpilot.forecast(local.write(markets=None, policy=None, retainer={"wage": "9.00"}))
