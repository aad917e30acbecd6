"""TurKit and TurKontrol through the real loop."""

from collections import Counter
from random import Random
from statistics import fmean

import pytest

from crowdpilot import InputError, sdk
from crowdpilot_adapters.mock.widgets import Attempt
from crowdpilot_adapters.mock.writing import Writing, quality
from crowdpilot_plugins.workflows.improve.history import NEW, OLD, read_history
from crowdpilot_plugins.workflows.improve.turkit import votes_needed
from tests.support import finish
from tests.workflows.test_improve_planner import history_of

IDEAL = " ".join(f"w{number}" for number in range(40))
QUESTION = {"kind": "transcript", "options": None, "reward": "0.30", "page_size": 1}
MARKET = {
    "truth": "truth",
    "reward": "0.10",
    "page_size": 1,
    "fee_percent": 0,
    "spammers": 0,
    "stragglers": 0,
    "writing": {"first_draft": 0.1},
}
TURKONTROL = {"name": "turkontrol", "rounds": 5, "ballots": 4}
BOTH = pytest.mark.parametrize("policy", [{"name": "turkit"}, TURKONTROL], ids=["kit", "kontrol"])


def prepare(project, items=4):
    project.items([["id", "text", "truth"], *([f"i{n}", "Note", IDEAL] for n in range(items))])
    project.write(question=QUESTION, market=MARKET)
    return project


def revisions(files):
    return [it for it in files.versions if it["version"] != "0"]


def votes(version):
    return int(version["votes_for"]) + int(version["votes_against"])


def test_turkit_expects_2_plus_2pq_ballots():
    chance = {NEW: 0.7, OLD: 0.3}
    expected = sum(
        chance[a] * chance[b] * votes_needed(history_of(("w", [("a", a), ("b", b)], None)).contest)
        for a in chance
        for b in chance
    )
    assert expected == pytest.approx(2 + 2 * 0.7 * 0.3)


@pytest.mark.parametrize("mode", ["posted", "hosted"])
def test_turkit_carries_each_winner_on_and_nobody_judges_their_own_text(local, mode):
    campaign = prepare(local).run(
        controller={"name": "turkit", "rounds": 3}, market={"mode": mode, "workers": 6}
    )
    files = local.export(campaign)
    assert len(revisions(files)) == 12
    for answer in files.answers:
        best, *later = (it for it in files.versions if it["item"] == answer["item"])
        for it in later:
            assert (it["revises"], votes(it) in (2, 3)) == (best["version"], True)
            assert {it["author"], best["author"]}.isdisjoint(
                row["worker"]
                for row in files.responses
                if row["item"] == it["item"]
                and row["question"].startswith(f"ballot/{it['version']}-")
            )
            best = it if it["votes_for"] == "2" else best
        assert (answer["answer"], answer["confidence"], best["best"]) == (best["text"], "", "1")
    assert "That was the last round." in campaign.explain("i0")[0].narrative[-1]
    assert campaign.audit().ok


@pytest.mark.parametrize(("mode", "page"), [("posted", 1), ("posted", 3), ("hosted", 3)])
def test_turkit_spreads_a_budget_evenly_and_judges_every_revision(local, mode, page):
    campaign = prepare(local, 5).run(
        controller={"name": "turkit", "ballot": {"page_size": page}},
        market={"mode": mode, "page_size": 3},
        limits={"budget": "8.00"},
    )
    made = revisions(local.export(campaign))
    rounds = Counter(it["item"] for it in made)
    assert len(rounds) == 5
    assert max(rounds.values()) - min(rounds.values()) <= 1
    assert all("2" in (it["votes_for"], it["votes_against"]) for it in made)
    assert campaign.status().spent_cents > 650


def test_a_round_stands_once_the_next_is_built_on_it():
    def improve(number, start, *texts):
        votes = tuple(sdk.Vote("w", it) for it in texts)
        return sdk.Task(0, "improve", f"{number}-{sdk.digest(start)}", votes, number=number)

    def read(*tasks):
        review = type("Review", (), {"kinds": {"answer": None}})
        draft = sdk.Task(0, "answer", votes=(sdk.Vote("w", "a"),), number=0)
        return read_history(sdk.Workbench(review, [draft, *tasks]), 0)

    assert read(improve(1, "a", "b"), improve(2, "b")).best(OLD).text == "b"
    # The first revision is discarded: once after it lost, and once after it won.
    assert read(improve(1, "a"), improve(2, "a", "c")).contest.new.text == "c"
    assert read(improve(1, "a"), improve(2, "b", "c")).next_number == 1


@BOTH
def test_an_unchanged_text_needs_no_ballot_and_is_soon_left_alone(local, policy):
    campaign = prepare(local, 1).run(controller=policy, market={"writing": {"unchanged": 1}})
    assert [it.responses for it in campaign.results().answers] == [4]
    assert "unchanged 3 times" in campaign.explain("i0")[0].narrative[-1]


@BOTH
@pytest.mark.parametrize(
    "changes",
    [
        {"market": {"workers": 1}},
        {"market": {"skips": 0.6}},
        {"limits": {"budget": "0.70"}},
        {"limits": {"responses_per_item": 1, "budget": "2.00"}},
        {"limits": {"responses": 9}},
        {"question": {"reward": None}, "market": {"reward": None}, "limits": None},
    ],
)
def test_it_ends_with_answers_whatever_runs_out(local, policy, changes):
    prepare(local, 2).write(limits={"budget": "3.00"})
    campaign = local.run(controller=policy, **changes)
    assert campaign.status().state == "done"
    assert any(it.answer for it in campaign.results().answers)
    assert campaign.explain("i0")


@BOTH
def test_a_pilot_spends_only_its_share_and_gold_ends_an_item(local, policy):
    campaign = prepare(local, 6).run(pilot=2, controller=policy, limits={"budget": "12.00"})
    assert 150 < campaign.status().spent_cents <= 430
    campaign.set_answer("i5", "As it should be")
    campaign.resume()
    finish(campaign)
    assert [it.responses > 1 for it in campaign.results().answers] == [True] * 5 + [False]


@pytest.mark.parametrize("mode", ["posted", "hosted"])
def test_turkontrol_spends_a_budget_and_saves_its_ballots_for_late_rounds(local, mode):
    campaign = prepare(local, 12).run(
        controller=TURKONTROL, market={"mode": mode}, limits={"budget": "24.00"}
    )
    files = local.export(campaign)
    early = [votes(it) for it in revisions(files) if it["version"] == "1"]
    late = [votes(it) for it in revisions(files) if int(it["version"]) > 2]
    assert fmean(early) + 0.5 < fmean(late)
    assert campaign.status().spent_cents > 2200
    assert fmean(quality(it["answer"], IDEAL) for it in files.answers) > 0.4
    assert files.contributors


def test_turkontrol_buys_more_for_a_text_that_is_worth_more(project):
    spent = [
        prepare(project, 2).run(name=name, controller=TURKONTROL | {"worth": worth}).status()
        for name, worth in (("cheap", "0.50"), ("dear", "10.00"))
    ]
    assert spent[0].spent_cents == 60
    assert spent[1].spent_cents > 180


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"question": {"kind": "number"}}, "it improves texts"),
        ({"goal": {"accuracy": 0.9}}, r"remove \[goal\]"),
        ({"controller": {"worth": "0.00"}}, "worth"),
    ],
)
def test_what_cannot_work_is_refused(local, changes, complaint):
    prepare(local).write(controller=TURKONTROL)
    with pytest.raises(InputError, match=complaint):
        local.load(**changes)


def test_the_simulated_crowd_follows_the_paper():
    it = Attempt(IDEAL, 0.9, 0, 0.2, Random(0), Random(0))
    texts = [" ".join(IDEAL.split()[:count]) for count in (8, 18)]
    form = sdk.Form("paragraph", "", start=texts[0])
    revised = fmean(quality(Writing().write(form, it), IDEAL) for _ in range(1000))
    assert revised == pytest.approx(0.2 + (1 - 2 * 0.2) / 4, abs=0.015)
    sides = tuple(sdk.Side(str(n), "", {"text": text}) for n, text in enumerate(texts))
    ballot = sdk.Form("ballot", "", ("0", "1"), sides=sides)
    right = fmean(Writing().judge(ballot, it) == "1" for _ in range(2000))
    assert right == pytest.approx((1 + 0.25**0.5) / 2, abs=0.03)
    assert Writing(position_bias=1).judge(ballot, it) == "0"
